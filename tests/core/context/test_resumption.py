from support.recording import settled_log
from turntree.core.api.access import access
from turntree.core.features.context.sessions import original_request, resumption_prompt
from turntree.core.model.records import Kind


def section(prompt, title):
    return prompt.partition(f"## {title}\n")[2].partition("\n\n## ")[0]


def interrupted_work(agent):
    with agent.turn("Add a parser"):
        agent.use("TodoWrite", {"todos": [{"content": "Use a table", "status": "pending"}]}, str)
        agent.write("parser.py", "pass\n")
    agent.begin("Now test it")
    agent.read("parser.py")
    agent.bash("echo one > test_one.py")
    agent.bash("echo two > test_two.py")
    agent.hook("Interrupt")


def test_the_prompt_holds_the_request_the_work_and_what_to_do_next(project, agent):
    interrupted_work(agent)
    session = settled_log(project)[-1].session
    reader = access(project).reader

    prompt = resumption_prompt(reader, session)

    assert section(prompt, "Original request") == original_request(reader, session) == "Now test it"
    assert section(prompt, "Completed tasks").splitlines() == [
        "1. Add a parser",
        "   - Files modified: parser.py",
        "   - Tools used: TodoWrite (1), Write (1)",
        "   - Decided: [ ] Use a table",
        "   - Last activity: Write parser.py",
    ]
    assert "- Ran: echo two > test_two.py" in section(prompt, "Progress on the original request")
    assert section(prompt, "Files modified") == "- parser.py\n- test_one.py\n- test_two.py"
    assert section(prompt, "Files read") == "- parser.py"
    assert "was stopped" in section(prompt, "What to do next")


def test_a_prompt_for_a_checkpoint_knows_nothing_later(project, agent):
    interrupted_work(agent)
    first, second, _ = settled_log(project, Kind.STEP)
    reader = access(project).reader

    assert "Now test it" not in resumption_prompt(reader, first.session, first)
    prompt = resumption_prompt(reader, second.session, second)
    assert section(prompt, "Files modified") == "- parser.py\n- test_one.py"
    assert "echo one" in prompt and "two" not in prompt


def test_a_session_with_no_runs_has_nothing_to_resume(project):
    session = project.checkpoint().checkpoint.session
    reader = access(project).reader
    assert resumption_prompt(reader, session) == original_request(reader, session) == ""
