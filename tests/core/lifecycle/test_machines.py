"""The tables are spelled out again here, so that a slip in the source cannot hide."""

from itertools import product

import pytest

from turntree.core.lifecycle.run import RUN, RunEvent
from turntree.core.lifecycle.session import NEW_SESSION, SESSION, SessionEvent
from turntree.core.model.errors import TransitionError, TurntreeError
from turntree.core.model.states import RunState, SessionState

OPEN = ["idle", "queued", "running", "paused", "failed"]
SESSION_ROWS = {
    ("idle", "post_message"): "running create_run start_primary",
    ("idle", "queue"): "queued create_run",
    ("queued", "resume_from_queue"): "running start_primary",
    ("queued", "discard_queue"): "idle cancel_queued_run supersede_queued_message",
    ("running", "run_completed"): "idle persist_run_result flush_output",
    ("running", "checkpoint"): "paused suspend_subagents capture_checkpoint",
    ("paused", "resume"): "idle",
    ("paused", "rollback"): "idle kill_post_checkpoint_subagents supersede_messages_after",
    **{(s, "end"): "ended kill_subagents persist_final_state close_streams" for s in OPEN},
    **{(s, "fail"): "failed kill_subagents persist_failure close_streams" for s in OPEN},
}
RUN_ROWS = {
    ("pending", "start"): "running start_processing",
    ("running", "complete"): "done persist_completion",
    ("running", "fail"): "failed persist_failure",
    ("running", "cancel"): "cancelled abort_llm_request kill_run_subagents persist_cancellation",
}


def spelled(transition):
    return " ".join([transition.state, *transition.effects])


def check(machine, rows, always, state, event):
    if (state, event) in rows:
        assert spelled(machine.step(state, event)) == f"{rows[state, event]} {always}"
        return
    with pytest.raises(TransitionError, match=f"is {state}, so it cannot take '{event}'") as caught:
        machine.step(state, event)
    assert caught.value.allowed == [allowed for source, allowed in rows if source == state]


@pytest.mark.parametrize(("state", "event"), list(product(SessionState, SessionEvent)))
def test_every_session_pair(state, event):
    check(SESSION, SESSION_ROWS, "emit_state", state, event)


@pytest.mark.parametrize(("state", "event"), list(product(RunState, RunEvent)))
def test_every_run_pair(state, event):
    check(RUN, RUN_ROWS, "emit_run_state", state, event)


@pytest.mark.parametrize(
    ("work_pending", "edited", "expected"),
    [
        (True, False, "running resume_subagents emit_state"),
        (True, True, "running resume_subagents apply_prompt_edits emit_state"),
        (False, True, "idle apply_prompt_edits emit_state"),
    ],
)
def test_resuming_depends_on_pending_work_and_edits(work_pending, edited, expected):
    step = SESSION.step(
        SessionState.PAUSED, SessionEvent.RESUME, work_pending=work_pending, edited=edited
    )
    assert spelled(step) == expected


def test_a_new_session_is_idle():
    assert spelled(NEW_SESSION) == "idle session_created"


def test_a_transition_error_crosses_the_socket_whole():
    error = TurntreeError.from_json(TransitionError("run", "done", "start", []).to_json())
    assert isinstance(error, TransitionError)
    assert (error.state, error.event, error.hint) == ("done", "start", "That state is final.")
