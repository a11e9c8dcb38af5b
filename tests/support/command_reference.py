"""Writes docs/commands.md from the commands' own help: `make commands`."""

import inspect

import click

from turntree.cli.main import SECTIONS, turntree

INTRODUCTION = """\
# Commands

<!-- Generated from the commands' own help by `make commands`. -->

`turntree [-C DIR] COMMAND … [--json]`. With no command, it opens the app.

- An `ID` is any unique prefix of a checkpoint's id, a branch's name for its tip, or `@` for the
  current checkpoint. `S` is a session's id or a prefix of it. Paths start from the project's root,
  unless they begin with `./` or `../`: those start from where you are.
- With `--json`, standard output is one JSON value, and progress goes to standard error. A failure
  is `{"error", "hint"}`. Later releases may add fields, and will not remove or rename any.
- The exit status is 0 for success, 1 for a refusal or failure, and 2 for bad usage.
- A command that changes something shows a preview and asks. It takes `--dry-run` and `--yes`, and
  without a terminal it needs one of them.
"""
COMMON = {"--json", "--help", "--dry-run", "--yes"}


def describe(command, parent):
    context = click.Context(command, parent, info_name=command.name)
    is_group = isinstance(command, click.Group)
    if not is_group or command.invoke_without_command:
        yield from describe_one(command, context)
    for name in command.list_commands(context) if is_group else ():
        yield from describe(command.get_command(context, name), context)


def describe_one(command, context):
    pieces = [piece for piece in command.collect_usage_pieces(context) if piece != "[OPTIONS]"]
    yield f"### `{' '.join([context.command_path, *pieces])}`\n"
    for paragraph in inspect.cleandoc(command.help).split("\n\n"):
        fixed = paragraph.startswith("\b")
        yield f"```{paragraph[1:]}\n```\n" if fixed else f"{paragraph}\n"
    options = [p for p in command.params if isinstance(p, click.Option) and not p.hidden]
    records = [p.get_help_record(context) for p in options if COMMON.isdisjoint(p.opts)]
    if records:
        yield "".join(f"- `{name}` {words}".rstrip() + "\n" for name, words in records)


def reference():
    root, lines = click.Context(turntree, info_name="turntree"), [INTRODUCTION]
    for heading, section in SECTIONS.items():
        lines.append(f"## {heading}\n")
        for name in section:
            lines += describe(turntree.get_command(root, name), root)
    return "\n".join(lines)


if __name__ == "__main__":
    print(reference(), end="")
