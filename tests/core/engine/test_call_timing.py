"""What polling for a command's process shows of when it ran."""

import pytest

from turntree.core.agents.hook_events import ToolCall
from turntree.core.engine.call_timing import Activity, CallTiming


@pytest.fixture
def timing():
    made = CallTiming(ToolCall("id", "Bash"), "native", asked=True)
    made.restart()
    made.note_quiet(made.announced + 1, child_usage=10)
    made.note_quiet(made.announced + 2, child_usage=10)
    return made


def running(timing, *moments):
    return [at for at in moments if timing.activity(timing.announced + at) is Activity.RUNNING]


def test_a_command_that_was_seen_between_two_quiet_periods(timing):
    zero = timing.announced
    timing.note_running(zero + 2.5, child_usage=10)
    timing.note_quiet(zero + 3, child_usage=20)
    timing.note_quiet(zero + 4, child_usage=20)
    timing.note_end(zero + 9, child_usage=20)
    assert running(timing, 0.5, 1.5, 2.2, 2.7, 3.5) == [2.7]


def test_an_unseen_command_whose_hook_is_late(timing):
    zero = timing.announced
    timing.note_quiet(zero + 3, child_usage=20)
    timing.note_quiet(zero + 4, child_usage=20)
    timing.note_end(zero + 9, child_usage=20)
    assert running(timing, 0.5, 1.5, 2.5, 3.5) == [2.5]


def test_where_ended_children_are_not_counted_the_last_moments_are_the_commands(timing):
    zero = timing.announced
    timing.note_quiet(zero + 3)
    timing.note_quiet(zero + 4)
    timing.note_end(zero + 4.2, child_usage=None)
    assert running(timing, 1.5, 2.5, 3.5, 4.1) == [3.5, 4.1]
