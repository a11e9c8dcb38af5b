// `/turntree`. The answer is always `{}` and all output is `$.ui.log`, so the model sees none of it.

import { ENV } from './installation.js'
import { say, turntree } from './turntree.js'

async function run($, words) {
  const conversation = await $.session.id()
  const asker = ['--agent', 'claude', '--conversation', conversation, '--can-ask']
  const reply = await turntree($, ['agent-command', ...asker, '--', ...words])
  for (const line of reply.lines) $.ui.log(line)
  if (reply.terminal.length) await $.process.run(reply.terminal, { env: ENV, terminal: true })
  if (reply.question && (await $.ui.ask(reply.question, ['Yes', 'No'])) === 'Yes') {
    await run($, reply.confirm)
  }
}

export function registerCommand(on) {
  // Claude Code adds the plugin's name unless `setup` has put the plugin among the skills.
  on('command.run', { command: ['turntree', 'turntree:turntree'] }, async ($, e) => {
    await run($, e.args.split(/\s+/).filter(Boolean)).catch((error) => say($, error.message))
    return {}
  })
}
