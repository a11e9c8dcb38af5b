"""A project after a long day: three sessions, a dozen restores, undos, reverts and own edits."""

from turntree.core.api import Kind, Project, timeline
from turntree.core.demo.agent import ScriptedAgent
from turntree.core.protocol.client import stop_daemon

from .story import make_repeatable


def record_heavy_use(root, home):
    root.mkdir(exist_ok=True)
    (root / "app.py").write_text("start\n")
    project = Project(root, home=home.path)

    def find(kind, label):
        project.settle()
        return next(c for c in project.log() if c.kind is kind and c.label == label).id

    def ask(prompt, path, lines=1):
        with agent.turn(prompt):
            agent.write(path, "".join(f"{prompt} {n}\n" for n in range(lines)))

    def go_back(kind, label):
        project.restore(find(kind, label), scope="files")

    with ScriptedAgent(root, home) as agent:
        ask("Add a login page", "login.py", 12)
        ask("Keep sessions in a cookie", "cookie.py", 5)
        ask("Sign the cookie", "signing.py", 3)
        timeline.label_checkpoint(project, find(Kind.TURN, "Sign the cookie"), "cookies work")
        go_back(Kind.PROMPT, "Keep sessions in a cookie")
        ask("Keep sessions in Redis", "redis.py", 9)
        (root / "notes.md").write_text("Redis is too much\n")
        go_back(Kind.PROMPT, "Keep sessions in Redis")
        project.undo()
        project.redo()
        ask("Keep sessions in SQLite", "store.py", 7)
    (root / "app.py").write_text("start\nby hand\n")
    with ScriptedAgent(root, home) as agent:
        for colour in ("blue", "green", "grey"):
            ask(f"Make the button {colour}", "style.css", 2)
            go_back(Kind.PROMPT, f"Make the button {colour}")
        ask("Add logging", "log.py", 4)
        project.revert(find(Kind.TURN, "Add logging"))
        project.undo()
        project.pick(find(Kind.TURN, "Sign the cookie"))
    with ScriptedAgent(root, home) as agent:
        ask("Write the README", "README.md", 6)
        go_back(Kind.TURN, "Add a login page")
        go_back(Kind.TURN, "Write the README")
        project.restore(find(Kind.TURN, "Add a login page"), paths=["app.py"])
        with agent.turn("Add a logout page"):
            agent.write("logout.py", "out\n")
            (root / "todo.md").write_text("one\ntwo\n")
            agent.write("menu.py", "login\nlogout\nhelp\n")
    project.settle()
    stop_daemon(home)
    make_repeatable(home)
    return project
