"""Writes docs/keys.md: `make keys`."""

import sys

from turntree.tui.shell.registry import GROUPS

INTRODUCTION = """\
# Keys

<!-- Generated from the features' actions by `make keys`. -->

In the app, `?` lists the keys that work where you are, and `:` finds any action by name.

To change a key, give the action's id in `config.toml`. The key is taken from any other action
that has it, and the footer and help follow.

```toml
[app.keys]
"history.restore" = "ctrl+r"
"timeline.parent" = "K backspace"   # several keys
"app.suspend" = ""                  # no key
```

A key is a character as you type it, or a name such as `space`, `comma`, `enter`, `escape`, `tab`,
`up`, `pagedown`, `f5` or `ctrl+r`.
"""


def reference() -> str:
    lines = [INTRODUCTION]
    for group in GROUPS:
        lines += [f"## {group.title}\n", "| Keys | Does | Id |", "|---|---|---|"]
        for action in group.actions:
            keys = " ".join(f"`{key}`" for key in action.keys.split()).replace("|", "\\|")
            lines.append(f"| {keys} | {action.title} | `{group.scope}.{action.name}` |")
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    sys.stdout.write(reference())
