"""Hook replies that stop or redirect Claude Code, and checks on its transcript's latest records."""

import json
from pathlib import Path

from msgspec import Struct
from msgspec.json import Decoder

from ..base import HookEvent, Moment
from ..records import denial, intact_lines, read_tail

RECENT_BYTES = 4 * 1024 * 1024


class _Block(Struct):
    id: str | None = None


class _Message(Struct):
    id: str
    content: list[_Block]


class _Reply(Struct):
    message: _Message


_REPLY = Decoder(_Reply)


def stop_reply(event: HookEvent, reason: str) -> bytes:
    refusal = denial(reason) if event.moment is Moment.BEFORE_TOOL else {}
    return json.dumps({"continue": False, "stopReason": reason, **refusal}).encode()


def steer_reply(event: HookEvent, text: str) -> bytes:
    replies = {
        Moment.BEFORE_TOOL: denial(f"Not run. {text}"),
        Moment.AFTER_TOOLS: {
            "hookSpecificOutput": {"hookEventName": event.hook_name, "additionalContext": text}
        },
        Moment.TURN_ENDED: {"decision": "block", "reason": text},
    }
    return json.dumps(replies[event.moment]).encode()


def in_one_reply(transcript: Path, first: str, second: str) -> bool | None:
    recent, _ = read_tail(transcript, RECENT_BYTES)
    records = [record.message for record, _ in intact_lines(_REPLY, recent)]
    reply_of = {block.id: message.id for message in records for block in message.content}
    return reply_of.get(first) == reply_of[second] if second in reply_of else None


def has_written_turn(transcript: Path, start: int, last_call: str | None) -> bool:
    recent, _ = read_tail(transcript, RECENT_BYTES, start)
    return (last_call or '"user"').encode() in recent
