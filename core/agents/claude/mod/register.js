// turntree's mod for Claude Code. It only draws and passes things on: the logic is in turntree.

import { registerCommand } from './command.js'
import { registerFollow } from './follow.js'
import { registerStatus } from './status.js'
import { registerDataFolder } from './turntree.js'

export function register(on) {
  registerDataFolder(on)
  registerCommand(on)
  registerFollow(on)
  registerStatus(on)
}
