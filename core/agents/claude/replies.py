"""What a held hook prints to stop Claude Code, or to redirect it."""

import json

from ..base import HookEvent, Moment
from ..records import denial


def stop_reply(event: HookEvent, reason: str) -> bytes:
    refusal = denial(reason) if event.moment is Moment.BEFORE_TOOL else {}
    return json.dumps({"continue": False, "stopReason": reason, **refusal}).encode()


def steer_reply(event: HookEvent, text: str) -> bytes:
    replies = {
        Moment.BEFORE_TOOL: denial("Not run: the user has changed the request."),
        Moment.AFTER_TOOLS: {
            "hookSpecificOutput": {"hookEventName": "PostToolBatch", "additionalContext": text}
        },
        Moment.TURN_ENDED: {"decision": "block", "reason": text},
    }
    return json.dumps(replies[event.moment]).encode()
