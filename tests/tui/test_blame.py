import subprocess

from support.driving import driving


def test_names_git_and_looks_past_whitespace(project, agent, root):
    commit = "git add .; git commit -m x"
    script = f"git init -b main; echo a > f; {commit}; git switch -c b; echo b >> f; {commit}"
    subprocess.run(f"{script}; git switch main", shell=True, check=True, capture_output=True)
    with agent.turn("Write it"):
        agent.bash("git merge b")
        agent.write("f", "code\na\nb\n")
    with agent.turn("Indent it"):
        agent.write("f", "    code\na\nb\n")
    with driving(project) as app:
        app.press("b")
        assert "You said: Indent it" in app.text
        app.press("w")
        assert "You said: Write it" in app.text and "ignoring whitespace" in app.text
        app.press("j", "j", "x")
        assert "git" in app.text and "Bash git merge b" in app.text
        assert app.messages() == ["No step wrote this line."]
