"""A session for other readers: as Markdown, or as patches that `git am` takes."""

import re
from base64 import encodebytes
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from email.header import Header
from email.utils import format_datetime

from ..model import Change, Checkpoint, Kind, Message, Role, Run, Session, short
from ..storage.objects import ObjectStore
from ..storage.reader import Reader
from ..text import clip, legible, legible_name, one_line
from ..timeline.conversation import messages_at
from ..timeline.diff import file_changes
from ..timeline.patch import patch

SUBJECT_WIDTH = 70
RESULT_LINES = 30


def patches(
    reader: Reader,
    store: ObjectStore,
    start: str | None,
    checkpoints: Sequence[Checkpoint],
    author: str,
    screen: Callable[[bytes], bytes],
) -> Iterator[bytes]:
    """An mbox with a patch for each checkpoint that changed files. All text passes `screen`."""
    for checkpoint in (each for each in checkpoints if each.snapshot):
        before, start = start, checkpoint.snapshot
        changes = [
            change
            for change in file_changes(store, before, checkpoint.snapshot)
            if not any(entry and entry.private for entry in (change.old, change.new))
        ]
        if diff := b"".join(patch(store, changes)):
            run = reader.first(Run, "id = ?", checkpoint.run)
            yield _mail(checkpoint, run.prompt if run else "", diff, author, screen)


def _mail(
    checkpoint: Checkpoint, prompt: str, diff: bytes, author: str, screen: Callable[[bytes], bytes]
) -> bytes:
    title = checkpoint.name or checkpoint.label or "Checkpoint"
    if checkpoint.kind is Kind.PROMPT:
        title = "Changes made outside the agent"
    subject = clip(screen(one_line(title).encode()).decode(), SUBJECT_WIDTH)
    # Quoted, so that no line of a prompt can pass for the start of the patch.
    quoted = "".join(f"> {line}\n" for line in legible(prompt).splitlines())
    body = screen(f"{quoted}\nCheckpoint: {checkpoint.id}\n---\n".encode() + diff)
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


def markdown(reader: Reader, session: Session) -> str:
    """Each branch's conversation from where it forks, with the files that each step changed."""
    checkpoints = reader.all(Checkpoint, "session = ? ORDER BY seq", session.id)
    lines = [
        f"# {_inline(session.title or 'Session')}",
        f"Session `{session.id}`, {_inline(session.agent)}, started {session.created_at}.",
    ]
    branches: dict[str, list[Checkpoint]] = {}
    for checkpoint in checkpoints:
        branches.setdefault(checkpoint.branch, []).append(checkpoint)
    told: set[str] = set()
    for name, members in branches.items():
        if all(member.kind is Kind.SAFETY for member in members):
            continue
        if len(branches) > 1:
            fork = f", from `{short(members[0].parent)}`" if members[0].parent else ""
            lines.append(f"## Branch {_inline(name)}{fork}")
        for conversation in dict.fromkeys(member.conversation for member in members):
            own = [member for member in members if member.conversation == conversation]
            lines += _story(reader, own, told)
    return "\n\n".join(lines) + "\n"


def _story(reader: Reader, checkpoints: list[Checkpoint], told: set[str]) -> Iterator[str]:
    waiting = [checkpoint for checkpoint in checkpoints if checkpoint.files_changed]
    for message in messages_at(reader, checkpoints[-1]):
        while waiting and (waiting[0].position or 0) <= message.start:
            yield _changes(reader, waiting.pop(0))
        if message.id not in told:
            told.add(message.id)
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
            command = (message.arguments or {}).get("command")  # its subject is folded to one line
            whole = legible(command) if isinstance(command, str) else text
            yield f"**{_inline(message.tool or 'Tool')}**\n\n{_fenced(whole)}"
        case Role.RESULT if text.strip():
            rows = text.splitlines()
            more = [f"[{len(rows) - RESULT_LINES} more lines]"] if len(rows) > RESULT_LINES else []
            shown = _fenced("\n".join([*rows[:RESULT_LINES], *more]))
            yield f"<details><summary>Result</summary>\n\n{shown}\n\n</details>"
        case Role.COMPACTION | Role.NOTICE:
            yield f"*{_inline(clip(text, 200))}*"


def _changes(reader: Reader, checkpoint: Checkpoint) -> str:
    changes = reader.all(Change, "checkpoint = ?", checkpoint.id)
    counts = f"+{checkpoint.lines_added} -{checkpoint.lines_removed}"
    rows = [f"- {change.status} {_inline(legible_name(change.path))}" for change in changes]
    return "\n".join([f"Checkpoint `{short(checkpoint.id)}` ({counts}):", "", *rows])


def _inline(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>#]", r"\\\g<0>", one_line(text))


def _fenced(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}\n{text}\n{fence}"
