"""Run context and periodic checkpoints of a driven session, with the real Claude Code."""

from support.scripted_model import INPUT_TOKENS, OUTPUT_TOKENS
from turntree.core.api.context import session_context, session_summary


def test_a_driven_run_has_context_and_periodic_checkpoints(claude, project, root, home):
    home.create()
    home.config.write_text("[periodic]\nevery_seconds = 0.5")
    (root / "notes.txt").write_text("notes")
    read = {"tool": "Read", "input": {"file_path": str(root / "notes.txt")}}
    command = "echo 1 > made.txt; until turntree log | grep -q timer; do sleep 0.1; done"
    claude.script = {"get going": [[read], [claude.shell(command)], [{"text": "Done."}]]}

    session = project.send("get going", allow=["Bash"]).session_id

    summary = session_context(project, session).summary
    assert (summary.files_read, summary.files_modified) == (("notes.txt",), ("made.txt",))
    assert (summary.tasks_completed, summary.tools_used) == (("get going",), {"Read": 1, "Bash": 1})
    assert summary.total_tokens == 3 * (INPUT_TOKENS + OUTPUT_TOKENS)
    rows = session_summary(project, session).checkpoints
    assert {row.occasion for row in rows} == {"start", "interval", "stop"}
    assert max(row.memory_bytes or 0 for row in rows) > 50 * 2**20
