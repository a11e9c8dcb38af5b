"""Every effect that the machines declare has a result that a user can see."""

import pytest

from support.recording import settled_log
from support.runs import agent_above, configure, hook_of, is_alive, process_in, runs_of
from support.scripted_model import Gate
from support.waiting import wait_for
from turntree.core.api import RunError
from turntree.core.api.access import access
from turntree.core.lifecycle.machine import Effect as E
from turntree.core.model.records import Dispatch


@pytest.mark.slow
def test_every_effect_has_an_observable_result(claude, project, root, home, sandbox, latch):
    unseen, reader = set(E), access(project).reader

    def saw(effect, result):
        assert result, effect
        unseen.discard(effect)

    def serve(name):
        command = f"(setsid sh -c 'echo $$ > {sandbox}/{name}; exec sleep 600' >/dev/null 2>&1 &)"
        return [claude.shell(command)]

    def latest():
        return runs_of(project, session)[-1]

    def run_until(prompt, gate):
        project.start(prompt, session=session, allow=["Bash"])
        gate.wait_until_reached()

    thinking, later, never = Gate(), Gate(), Gate()
    claude.script = {
        "first": [serve("early"), [{"gate": thinking}, claude.shell("touch stale")]],
        "edited": [[{"text": "As edited."}]],
        "second": [serve("late"), [claude.shell("touch undone")], [{"gate": later}]],
        "third": [serve("cancelled"), [{"gate": never}]],
        "fourth": [[claude.shell(latch.command)]],
    }
    configure(home, runs_per_project=0)
    with project.subscribe("session", "stopped") as events:
        session = project.start("discarded").id
        saw(E.SESSION_CREATED, project.sessions()[0].id == session)
        saw(E.CREATE_RUN, latest().state == "pending")
        project.cancel(session)
        saw(E.CANCEL_QUEUED_RUN, latest().state == "cancelled" and not latest().started_at)
        saw(E.SUPERSEDE_QUEUED_MESSAGE, reader.get(Dispatch, latest().id).superseded)
        news = ((event.type, event.text) for event in events)
        saw(E.EMIT_STATE, ("session", "queued") in news)
        saw(E.EMIT_RUN_STATE, ("stopped", "cancelled") in news)

    configure(home)
    run_until("first", thinking)
    saw(E.START_PRIMARY, "first" in claude.sent() and "discarded" not in claude.sent())
    saw(E.START_PROCESSING, latest().started_at)
    early = process_in(sandbox / "early")
    project.pause(session, "why")
    saw(E.CAPTURE_CHECKPOINT, project.current().label == "Paused: why")
    thinking.open()
    saw(E.SUSPEND_SUBAGENTS, wait_for(lambda: hook_of(early.parent())))
    project.resume(session, prompt="edited")
    saw(E.RESUME_SUBAGENTS, project.wait(session).text)
    saw(E.APPLY_PROMPT_EDITS, "edited" in claude.sent() and not (root / "stale").exists())
    saw(E.PERSIST_RUN_RESULT, latest().state == "done")
    saw(E.PERSIST_COMPLETION, latest().ended_at)
    turn = settled_log(project, "turn")[-1]
    saw(E.FLUSH_OUTPUT, project.messages(turn.id)[-1].text == project.wait(session).text)

    run_until("second", later)
    late = process_in(sandbox / "late")
    project.pause(session)
    project.rollback(session, turn.id)
    saw(E.KILL_POST_CHECKPOINT_SUBAGENTS, is_alive(early) and not is_alive(late))
    run_until("third", never)
    saw(E.SUPERSEDE_MESSAGES_AFTER, "touch undone" not in claude.sent())

    cancelled = process_in(sandbox / "cancelled")
    project.cancel(session)
    ending = reader.get(Dispatch, latest().id).response["raw_response"]["terminal_reason"]
    saw(E.ABORT_LLM_REQUEST, ending == "aborted_streaming")
    saw(E.KILL_RUN_SUBAGENTS, is_alive(early) and not is_alive(cancelled))
    saw(E.PERSIST_CANCELLATION, latest().state == "cancelled" and latest().ended_at)

    project.start("fourth", session=session, allow=["Bash"])
    shell = latch.wait_until_reached()
    agent_above(shell).kill()
    with pytest.raises(RunError):
        project.wait(session)
    saw(E.PERSIST_FAILURE, "signal 9" in latest().error == project.session(session).error)
    saw(E.KILL_SUBAGENTS, not is_alive(shell) and not is_alive(early))

    last = Gate()
    claude.script = {"fifth": [[{"gate": last}]]}
    session = project.start("fifth", session=session).id
    last.wait_until_reached()
    with pytest.raises(RunError, match="cancelled") as closed:
        project.wait(session, on_output=lambda o: o.kind == "prompt" and project.end(session))
    saw(E.CLOSE_STREAMS, closed)
    saw(
        E.PERSIST_FINAL_STATE,
        (project.session(session).state, latest().state) == ("ended", "cancelled"),
    )
    assert not unseen
