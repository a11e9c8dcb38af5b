// This end of the link to turntree's daemon, which `core/engine/links.py` describes.

import { ENV } from './installation.js'
import { showStatus } from './status.js'
import { say } from './turntree.js'

const USUAL_MS = 250
// After a minute with no turn and no ping, the folder is listed less often, to save CPU.
const QUIET_MS = 1000
const USUAL_LISTINGS = 240
// An order tends to follow a ping, so for a while after one the folder is listed more often.
const ALERT_MS = 25
const ALERT_LISTINGS = 80
const SWITCH_LISTINGS = 400
const REFUSALS_WHILE_IDLE = 10
// What the box shows in place of the middle of a long text.
const FOLDED = /\[\.\.\.Truncated text #[^\]]*\]/

const link = { alert: 0, usual: USUAL_LISTINGS, refusals: 0, followed: [] }

async function start($) {
  const links = `${ENV.TURNTREE_HOME}/links`
  const script = 'umask 077 && mkdir -p "$0/$PPID" && echo $PPID'
  const { stdout, stderr, exitCode } = await $.process.run(['/bin/sh', '-c', script, links])
  if (exitCode !== 0) throw new Error(stderr)
  link.folder = `${links}/${stdout.trim()}`
  await answer($)
  await poll($)
}

async function answer($) {
  const isShort = (await $.session.turns()) < 10 // commands such as /clear count as turns
  const empty = isShort && (await $.session.messages()).every((each) => each.role !== 'assistant')
  const state = { conversation: await $.session.id(), empty, transcript: (await info($)).transcriptPath }
  await $.fs.write(`${link.folder}/agent.json`, JSON.stringify(state))
}

async function poll($) {
  link.timer = null
  try {
    const files = await $.fs.list(link.folder).catch(() => [])
    const names = files.sort((a, b) => a.mtimeMs - b.mtimeMs).map((file) => file.name)
    const named = (kind) => names.filter((name) => name.startsWith(`${kind}-`))
    for (const ping of named('ping')) {
      await answer($)
      await remove($, ping)
      link.alert = ALERT_LISTINGS
    }
    for (const name of named('line')) {
      const line = await read($, name)
      await remove($, name)
      if (line) say($, line.text)
    }
    const [status] = named('status')
    if (status !== link.status) {
      link.status = status
      showStatus($, status && (await read($, status))?.text)
    }
    // Not awaited: a switch runs hooks, which may wait for a daemon that waits for a ping.
    const [order] = named('switch').concat(named('prompt'))
    if (order && !link.working && (await isBetweenTurns($))) {
      link.working = carryOut($, order)
        .catch((error) => say($, error.message))
        .finally(() => (link.working = null))
    }
  } finally {
    if (link.alert > 0 || link.inTurn) link.usual = USUAL_LISTINGS
    const pause = link.alert-- > 0 ? ALERT_MS : link.usual-- > 0 ? USUAL_MS : QUIET_MS
    link.timer = $.clock.after(pause, () => poll($))
  }
}

/** For a typed command, which should not wait for the next listing. */
export function expectPing($) {
  link.alert = ALERT_LISTINGS
  if (!link.timer) return
  link.timer.cancel()
  link.timer = $.clock.after(ALERT_MS, () => poll($))
}

// The daemon may have withdrawn the file, and a power cut can leave one empty.
async function read($, name) {
  return $.fs.read(`${link.folder}/${name}`).then(JSON.parse).catch(() => null)
}

// The first releases with mods lack some calls, and say so with a TypeError.
async function remove($, name) {
  const path = `${link.folder}/${name}`
  try {
    await $.fs.remove(path)
  } catch (error) {
    if (error instanceof TypeError) await $.process.run(['/bin/rm', '-f', path])
  }
}

async function rename($, name, newName) {
  const [from, to] = [`${link.folder}/${name}`, `${link.folder}/${newName}`]
  try {
    await $.fs.rename(from, to)
    return true
  } catch (error) {
    return error instanceof TypeError && (await $.process.run(['/bin/mv', from, to])).exitCode === 0
  }
}

async function info($) {
  try {
    return await $.session.info()
  } catch {
    return {}
  }
}

async function load($, id) {
  try {
    return await $.session.load(id ? { id } : { messages: [] })
  } catch (error) {
    if (!(error instanceof TypeError)) throw error
  }
  return loadByCommand($, id)
}

/** The command empties the box, and only plain text can be put back. */
async function loadByCommand($, id) {
  const [before, draft] = [await $.session.id(), (await $.prompt.read()).text]
  if (/\[[^\]]* #\d+/.test(draft)) return { skip: 'What you have pasted in the box would be lost.' }
  const { text } = await $.command.run({ command: id ? 'resume' : 'clear', args: id ?? '' })
  const [after, typed] = [await $.session.id(), (await $.prompt.read()).text]
  if (!typed.startsWith(draft)) await $.prompt.fill({ text: draft + typed })
  return after === before ? { skip: text ?? '' } : { id: after }
}

async function carryOut($, name) {
  const order = await read($, name)
  if (!order) return
  // An order can be for a conversation that an earlier order has since switched from.
  const current = await $.session.id()
  if (link.followed.at(-1) !== current) link.followed = [current]
  if (!link.followed.includes(order.conversation)) await remove($, name)
  else if (name.startsWith('switch-')) await follow($, name, order)
  else await submit($, name, order)
}

/** `busy` is also for a background agent, a `!` command, a compaction or a prompt's hooks. */
async function activity($) {
  return (await info($)).state?.status ?? (link.inTurn ? 'busy' : 'idle')
}

async function isBetweenTurns($) {
  const now = await activity($)
  return now === 'idle' || (now === 'busy' && !link.inTurn)
}

async function follow($, name, order) {
  const loaded = await load($, order.to).catch((error) => ({ error }))
  if (loaded.error && ((await activity($)) !== 'idle' || ++link.refusals < REFUSALS_WHILE_IDLE)) return
  link.refusals = 0
  await remove($, name)
  if (!loaded.id) {
    const why = loaded.skip ?? loaded.error.message.replace(/^.*session\.load: /, 'Refused: ')
    return say($, `${why}\n${order.if_refused}`)
  }
  link.followed.push(loaded.id)
  say($, order.line)
  await fill($, order)
}

/** Only what this put in the box, and the user has not touched, is ever replaced. */
async function fill($, { prompt, if_box_in_use }) {
  const { text } = await $.prompt.read()
  const isFree = text === '' || isUntouched(text)
  const done = isFree && (text || prompt) ? await $.prompt.fill({ text: prompt ?? '' }) : null
  link.filled = done?.isFilled ? done.text : null
  if (if_box_in_use && !done?.isFilled) say($, if_box_in_use)
}

function isUntouched(text) {
  const [filled, ends] = [link.filled ?? '', text.split(FOLDED)]
  if (ends.length !== 2) return text === filled
  return ends.every(Boolean) && filled.startsWith(ends[0]) && filled.endsWith(ends[1])
}

async function submit($, name, order) {
  const taken = name.replace('prompt-', 'taken-')
  if (!(await rename($, name, taken))) return
  const { text } = (await read($, taken)) ?? order // it may have been edited since
  const sent = await $.prompt.submit({ text, asUser: true }).catch((error) => ({ drop: error.message }))
  if (sent.drop === undefined) return rename($, taken, name.replace('prompt-', 'sent-'))
  await remove($, taken)
  say($, `Not submitted, so it goes with your next prompt: ${sent.drop}`)
}

/** Waits for a switch that has been ordered, unless a turn holds it back. */
export async function awaitSwitch($) {
  for (let n = 0; n < SWITCH_LISTINGS && link.folder && !link.inTurn; n++) {
    const files = await $.fs.list(link.folder).catch(() => [])
    if (!files.some((file) => file.name.startsWith('switch-'))) return
    await $.clock.sleep(ALERT_MS)
  }
}

export function registerFollow(on) {
  on('session.start', { isInteractive: true }, async ($, e, next) => {
    const started = await next(e)
    await start($).catch((error) => say($, `This session cannot follow a restore: ${error.message}`))
    return started
  })
  on('turn.start', ($, e, next) => {
    if (e.agentId === undefined) link.inTurn = true
    return next(e)
  })
  on('turn.complete', ($, e, next) => {
    if (e.agentId === undefined) link.inTurn = false
    return next(e)
  })
}
