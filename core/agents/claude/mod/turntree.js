// Running turntree. `installation.js` is written with the plugin, so PATH plays no part.

import { COMMAND, ENV } from './installation.js'

const LONGEST_TIMEOUT_MS = 600_000

/** As for the hooks, the agent's own TURNTREE_HOME wins over the one that `setup` saw. */
export function registerDataFolder(on) {
  on('session.start', async ($, e, next) => {
    const chosen = await $.env.get('TURNTREE_HOME')
    if (chosen?.startsWith('/')) ENV.TURNTREE_HOME = chosen
    return next(e)
  })
}

/** Runs `turntree WORDS` in the agent's folder, and gives the JSON that it prints. */
export async function turntree($, words) {
  const done = await $.process.run(COMMAND.concat(words), { env: ENV, timeoutMs: LONGEST_TIMEOUT_MS })
  if (done.exitCode !== 0) {
    throw new Error((done.stderr || done.stdout).trim() || `Ended with status ${done.exitCode}.`)
  }
  return JSON.parse(done.stdout)
}

/** Shows text to the user alone. `$.ui.log` cannot draw a line break. */
export function say($, text) {
  for (const line of text.split('\n')) if (line.trim()) $.ui.log(line)
}
