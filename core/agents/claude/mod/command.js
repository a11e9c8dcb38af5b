// `/turntree`. The answer is always `{}` and all output is `$.ui.log`, so the model sees none of it.

import { awaitSwitch, expectPing } from './follow.js'
import { ENV } from './installation.js'
import { say, turntree } from './turntree.js'

const SLOW_MS = 2000
// turntree knows its own question by this header, and records none of the hooks that it fires.
const YES_OR_NO = { header: '/turntree', options: ['Yes', 'No'] }
const DISMISSED = /The user doesn't want to proceed/
// What fits in a terminal of 80 by 24.
const DIALOG_COLUMNS = 76
const DIALOG_ROWS = 14
// A release that cannot lend the terminal may still run the program, on pipes.
const NO_TERMINAL = 97
const ONLY_ON_A_TERMINAL = ['/bin/sh', '-c', `test -t 1 || exit ${NO_TERMINAL}; exec "$@"`, 'sh']

export function registerCommand(on) {
  // Claude Code adds the plugin's name unless `setup` has put the plugin among the skills.
  on('command.run', { command: ['turntree', 'turntree:turntree'] }, async ($, e, next) => {
    // With nobody at this terminal, as under `-p`, the prompt hook answers.
    if (e.origin.kind !== 'composer') return next(e)
    const words = e.args.split(/\s+/).filter(Boolean)
    // The conversation cannot be switched while this hook runs, so the work is a later event.
    $.clock.after(1, () => run($, words, ['--can-ask']).catch((error) => say($, error.message)))
    return {}
  })
}

/** Without `--can-ask`, turntree answers as it does through the prompt hook. */
async function run($, words, flags) {
  expectPing($)
  const asker = ['--agent', 'claude', '--conversation', await $.session.id(), ...flags]
  const command = ['agent-command', ...asker, '--', ...words]
  const slow = $.clock.after(SLOW_MS, () => say($, 'Working…'))
  const reply = await turntree($, command).finally(() => slow.cancel())
  if (reply.question) {
    const answer = await ask($, reply)
    if (answer === null) await run($, words, [])
    else if (/^y(es)?$/i.test(answer.trim())) await run($, reply.confirm, flags)
    else await decline($, answer)
    return
  }
  await awaitSwitch($) // which clears the screen
  say($, reply.lines.join('\n'))
  if (reply.terminal.length && !(await lendTerminal($, reply.terminal))) await run($, words, [])
}

/** Whether the program got the terminal. */
async function lendTerminal($, program) {
  const { exitCode } = await $.process
    .run(ONLY_ON_A_TERMINAL.concat(program), { env: ENV, terminal: true })
    .catch(() => ({ exitCode: NO_TERMINAL }))
  if (exitCode === NO_TERMINAL) return false
  if (exitCode) say($, `The app ended with status ${exitCode}. Run \`turntree\` to see why.`)
  return true
}

/** The user's answer. Null if there can be no dialog, as in the `dontAsk` mode. */
async function ask($, { lines, question }) {
  // A dialog does not scroll, so a long preview goes above it.
  const rows = lines.reduce((sum, line) => sum + Math.ceil(line.length / DIALOG_COLUMNS), 0)
  if (rows > DIALOG_ROWS) say($, lines.join('\n'))
  const preview = rows > DIALOG_ROWS ? 'The preview is above.' : lines.join('\n')
  return $.ui
    .ask(`${preview}\n\n${question}`, YES_OR_NO)
    .catch((error) => (DISMISSED.test(error.message) ? 'No' : null))
}

async function decline($, answer) {
  say($, 'Nothing was changed.')
  // Whatever else was typed into the dialog may have been meant as a prompt.
  if (!/^no?$/i.test(answer.trim())) await $.prompt.fill({ text: answer, mode: 'append' })
}
