"""Random edits, stashes, branches, pulls and restores: a line always keeps its first author."""

import random
import subprocess

import pytest

from support.recording import settled_log
from turntree.core.api import Kind, Scope

COMMIT = "git add -A; git commit -qm work"
SECTIONS = 12


def shell(command):
    subprocess.run(command, shell=True, capture_output=True)


@pytest.mark.parametrize("seed", range(2))
def test_a_line_keeps_its_first_author(project, agent, root, sandbox, seed):
    chance, origin = random.Random(seed), sandbox / "origin"
    origin.mkdir()
    (origin / "f").write_text(
        "".join(f"before {n}.{m}\n" for n in range(SECTIONS) for m in "abcde")
    )
    shell(f"cd {origin}; git init -b main; {COMMIT}; git clone . {root}")
    project.checkpoint()

    def insert(author, number):
        """A command that adds a function. git's go into sections of their own."""
        section = chance.randrange(SECTIONS // 2) * 2 + (author == "git")
        return rf"sed -i '/^before {section}.c$/a {author} {number} {{\n}}' f"

    for number in range(14):
        prompt = f"turn{number}"
        pull = f"(cd {origin}; {insert('git', number)}; {COMMIT})"
        away = chance.choice(
            [
                [],
                ["git stash", "git stash pop"],
                ["git stash", "git pull --rebase", "git stash pop"],
                [COMMIT, "git checkout origin/main", "git checkout main"],
                [f"{COMMIT}; git pull --no-rebase --no-edit"],
                [COMMIT, "git reset --hard origin/main", "git merge ORIG_HEAD"],
            ]
        )
        shell(chance.choice([pull, insert("outside", number), "true"]))
        with agent.turn(prompt):
            for command in [insert(prompt, number), *away]:
                agent.bash(command)
        if chance.random() < 0.3:
            earlier = chance.choice(settled_log(project, Kind.TURN)).id
            if chance.random() < 0.5:
                project.restore(earlier, scope=Scope.CONVERSATION)
            else:
                project.restore(earlier, paths=["f"])
                project.undo()
        lines = project.blame("f")
        words = [line.text.split()[0] for line in lines]
        expected = [words[n - 1] if word == "}" else word for n, word in enumerate(words)]
        assert [line.prompt or line.origin for line in lines] == expected
