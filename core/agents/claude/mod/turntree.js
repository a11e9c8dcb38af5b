// Running turntree. `installation.js` is written with the plugin, so PATH plays no part.

import { COMMAND, ENV } from './installation.js'

const LONGEST_TIMEOUT_MS = 600_000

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
