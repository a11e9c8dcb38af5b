"""Exporting a session as Markdown, or as patches that `git am` takes."""

import re
from base64 import encodebytes
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from email.header import Header
from email.utils import format_datetime
from functools import partial

from msgspec.structs import replace

from ...db.conversations import messages_at
from ...db.reader import Reader
from ...model.files import FileChange
from ...model.records import Change, Checkpoint, Kind, Message, Role, Run, Session, short
from ...objects.diff import file_changes
from ...objects.patch import patch
from ...objects.store import ObjectStore
from ...text import clip, legible, legible_name, one_line
from ...workspace.databases import main_file
from ..access import Access
from .branches import withheld_names
from .gate.file_copies import names_private_file
from .gate.gate import LEFT_OUT, Gate
from .records import own_checkpoints

SUBJECT_WIDTH = 70
RESULT_LINES = 30

Mask = Callable[[str], str]
Steps = list[tuple[Checkpoint, list[FileChange]]]


def steps_from(store: ObjectStore, start: str | None, checkpoints: Iterable[Checkpoint]) -> Steps:
    steps = []
    for checkpoint in (each for each in checkpoints if each.snapshot):
        steps.append((checkpoint, file_changes(store, start, checkpoint.snapshot)))
        start = checkpoint.snapshot
    return steps


def patches(access: Access, steps: Steps, author: str, gate: Gate, redact: bool) -> Iterator[bytes]:
    """An mbox with a patch for each checkpoint that changed files."""
    left_out = _left_out(steps, gate, redact)
    mask = partial(gate.text, where="the patches", redact=redact)
    for checkpoint, changes in steps:
        kept = [each for each in changes if left_out.isdisjoint((each.path, main_file(each.path)))]
        if diff := b"".join(patch(access.store, kept)):
            run = access.reader.find(Run, checkpoint.run)
            missing = sorted({each.path for each in changes} - {each.path for each in kept})
            yield _mail(checkpoint, run.prompt if run else "", missing, diff, author, mask)


def _left_out(steps: Steps, gate: Gate, redact: bool) -> set[str]:
    """The paths to omit from all patches, under every name, so that later patches still apply."""
    paths, renames = set(), []
    for checkpoint, changes in steps:
        for change in changes:
            old_path, where = change.old_path or change.path, f" at {short(checkpoint.id)}"
            for path, entry in ((old_path, change.old), (change.path, change.new)):
                if entry and gate.withholds(path, entry, where, redact):
                    paths.add(path)
            if change.skipped:
                gate.withheld.setdefault(change.path, change.skipped)
                paths.add(change.path)
            if change.old_path:
                renames.append({change.old_path, change.path})
    while linked := {path for pair in renames if pair & paths for path in pair} - paths:
        paths |= linked
    for path in () if redact else paths:
        gate.withheld.setdefault(path, "renamed to or from a private file")
    # An ignored side file does not exclude its database, but one with a secret does.
    return {path if path in gate.withheld else main_file(path) for path in paths}


def _mail(
    checkpoint: Checkpoint, prompt: str, missing: list[str], diff: bytes, author: str, mask: Mask
) -> bytes:
    title = checkpoint.name or checkpoint.label or "Checkpoint"
    if checkpoint.kind is Kind.PROMPT:
        title = "Changes made outside the agent"
    subject = clip(mask(title), SUBJECT_WIDTH)
    # Quote the prompt, so that none of its lines can be mistaken for the start of the patch.
    quoted = "".join(f"> {line}\n" for line in legible(mask(prompt)).splitlines())
    listed = "".join(f"Left out: {legible_name(path)}\n" for path in missing)
    body = f"{quoted}\nCheckpoint: {checkpoint.id}\n{listed}---\n".encode() + diff
    exact = b"\r" in body  # git am drops a carriage return unless the mail is encoded
    headers = [
        f"From {'0' * 40} Mon Sep 17 00:00:00 2001",
        f"From: {author}",
        f"Date: {format_datetime(datetime.fromisoformat(checkpoint.created_at))}",
        f"Subject: [PATCH] {subject if subject.isascii() else Header(subject, 'utf-8').encode()}",
        "MIME-Version: 1.0",
        "Content-Type: text/plain; charset=UTF-8",
        f"Content-Transfer-Encoding: {'base64' if exact else '8bit'}",
    ]
    return "\n".join([*headers, "", ""]).encode() + (encodebytes(body) if exact else body) + b"\n"


def markdown(reader: Reader, session: Session, gate: Gate, redact: bool) -> str:
    """Each branch's conversation from where it forks, with the files that each step changed."""
    checkpoints = own_checkpoints(reader, session)
    # Mask each text before escaping or truncating it, which would stop a secret matching.
    mask = partial(gate.text, where=f"session {short(session.id)}", redact=redact)
    lines = [
        f"# {_inline(mask(session.title) or 'Session')}",
        f"Session `{session.id}`, {_inline(session.agent)}, started {session.created_at}.",
    ]
    branches: dict[str, list[Checkpoint]] = {}
    for checkpoint in checkpoints:
        branches.setdefault(checkpoint.branch, []).append(checkpoint)
    written: set[str] = set()
    names = withheld_names(reader, session.project, checkpoints, mask)
    for name, members in branches.items():
        if all(member.kind is Kind.SAFETY for member in members):
            continue
        if len(branches) > 1:
            fork = f", from `{short(members[0].parent)}`" if members[0].parent else ""
            lines.append(f"## Branch {_inline(mask(names.get(name, name)))}{fork}")
        for conversation in dict.fromkeys(member.conversation for member in members):
            own = [member for member in members if member.conversation == conversation]
            messages = _masked(messages_at(reader, own[-1]), gate, mask)
            lines += _conversation(reader, own, messages, written)
    return "\n\n".join(lines) + "\n"


def _masked(messages: Iterable[Message], gate: Gate, mask: Mask) -> Iterator[Message]:
    private_calls = set()
    for message in messages:
        arguments = message.arguments or {}
        if message.role is Role.CALL and names_private_file(arguments, gate.is_private):
            private_calls.add(message.call)
        command = arguments.get("command")  # a call's subject is folded to one line
        if message.role is Role.RESULT and message.call in private_calls:
            yield replace(message, text=LEFT_OUT)
        elif message.role is not Role.THINKING:
            yield replace(message, text=mask(command if isinstance(command, str) else message.text))


def _conversation(
    reader: Reader, checkpoints: list[Checkpoint], messages: Iterable[Message], written: set[str]
) -> Iterator[str]:
    waiting = [checkpoint for checkpoint in checkpoints if checkpoint.files_changed]
    for message in messages:
        while waiting and (waiting[0].position or 0) <= message.start:
            yield _changes(reader, waiting.pop(0))
        if message.id not in written:
            written.add(message.id)
            yield from _message(message)
    yield from (_changes(reader, checkpoint) for checkpoint in waiting)


def _message(message: Message) -> Iterator[str]:
    text = legible(message.text)
    match message.role:
        case Role.PROMPT:
            yield "### Prompt"
            yield "\n".join(f"> {line}" for line in text.splitlines())
        case Role.REPLY:
            yield text
        case Role.CALL:
            yield f"**{_inline(message.tool or 'Tool')}**\n\n{_fenced(text)}"
        case Role.RESULT if text.strip():
            rows = text.splitlines()
            more = [f"[{len(rows) - RESULT_LINES} more lines]"] if len(rows) > RESULT_LINES else []
            shown = _fenced("\n".join([*rows[:RESULT_LINES], *more]))
            yield f"<details><summary>Result</summary>\n\n{shown}\n\n</details>"
        case Role.COMPACTION | Role.NOTICE:
            yield f"*{_inline(clip(text, 200))}*"


def _changes(reader: Reader, checkpoint: Checkpoint) -> str:
    changes = reader.all(Change, checkpoint=checkpoint.id)
    counts = f"+{checkpoint.lines_added} -{checkpoint.lines_removed}"
    rows = [f"- {change.status} {_inline(legible_name(change.path))}" for change in changes]
    return "\n".join([f"Checkpoint `{short(checkpoint.id)}` ({counts}):", "", *rows])


def _inline(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>#]", r"\\\g<0>", one_line(text))


def _fenced(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}\n{text}\n{fence}"
