"""A git project with ignored files, for the app's tests of what git cannot give back."""

import subprocess

from support.guarded import put
from support.story import make_repeatable
from turntree.core.api import Project
from turntree.core.demo.agent import ScriptedAgent
from turntree.core.protocol.client import stop_daemon

IGNORED = {
    "data/a.csv": "a\n",
    "data/b.csv": "b\n",
    "data/old/c.csv": "c\n",
    "notes.local": "mine\n",
    "node_modules/left-pad/index.js": "pad\n",
}


def git(root, *arguments):
    done = subprocess.run(["git", *arguments], cwd=root, check=True, capture_output=True, text=True)
    return done.stdout.strip()


def make_repository(root):
    """It is on `main`, and the branch `topic` has one more commit."""
    put(
        root, {".gitignore": "data/\n*.local\n*.db*\nnode_modules/\n", "app.py": "one\n", **IGNORED}
    )
    git(root, "init", "-q")
    git(root, "symbolic-ref", "HEAD", "refs/heads/main")
    git(root, "add", "-A")
    git(root, "commit", "-qm", "Begin")
    git(root, "checkout", "-qb", "topic")
    put(root, {"app.py": "topical\n"})
    git(root, "commit", "-qam", "Try a topic")
    git(root, "checkout", "-q", "main")


def work(agent, project, *commands, prompt="Tidy up"):
    """A turn with a step for each command, once all is guarded."""
    project.checkpoint("before")
    with agent.turn(prompt):
        for command in commands:
            agent.bash(command)
    project.settle()


def record_accident(root, home):
    """A turn with every kind of row, whose ids and times are the same on every run."""
    make_repository(root)
    put(root, {".gitignore": (root / ".gitignore").read_text() + "build/\n", "build/app": ""})
    project = Project(root, home=home.path)
    with ScriptedAgent(root, home) as agent, agent.turn("Start afresh", "It is all tidy now."):
        agent.bash("git checkout -qb fresh; echo two > app.py; git commit -qam 'Start again'")
        agent.bash("rm -rf data build; echo > notes.local")
        agent.bash("git branch -D topic")
        agent.bash("git tag tidy")
    project.settle()
    stop_daemon(home)
    make_repeatable(home)
    return project


def go_to(app, label):
    """Select the earliest row with this in its label."""
    app.press("g")
    while label not in app.selected.label:
        assert app.main.timeline.cursor + 1 < app.main.timeline.count, f"no row has '{label}'"
        app.press("j")


def flowing(app):
    """The screen's words, whatever lines they are wrapped onto."""
    return " ".join(app.text.translate(dict.fromkeys(map(ord, "│▌"), " ")).split())
