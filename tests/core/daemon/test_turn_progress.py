"""Whose turn an interruption in the transcript ends, where the records do not say."""

from datetime import datetime

import pytest

from turntree.core.agents.base import Moment, Parsed, TurnEnding
from turntree.core.daemon.recording.progress import TurnProgress
from turntree.core.model import Message, Role

BEGAN, LATER = "2026-01-05T09:00:00+00:00", "2026-01-05T09:00:01+00:00"


def is_ended_by(records):
    progress = TurnProgress(datetime.fromisoformat(BEGAN), awaited_prompt=1, cut_another_short=True)
    for start, record in enumerate(records.split(), 1):
        if record == "tool":
            progress.begin_tool(None, "call")
        elif record == "esc":
            progress.read(Parsed(endings=[TurnEnding(Moment.INTERRUPTED, start, LATER)]), True)
        else:
            said = Message(id=str(start), role=Role(record), text="", start=start, end=start + 1)
            progress.read(Parsed(messages=[said]), True)
    return progress.ending is not None


@pytest.mark.parametrize("order", ["result esc prompt", "prompt result esc"])
def test_the_esc_that_let_a_prompt_in_does_not_end_its_turn(order):
    assert not is_ended_by(order)
    assert is_ended_by(f"{order} esc")
    assert is_ended_by(f"{order} tool result esc")
