"""What the scripted agent does: useful work, a false start, one quiet bug, and one disaster.

Its user has begun to review that work.
"""

import os
import subprocess
from pathlib import Path

from ..features.access import Access
from ..features.restore.requests import Restore
from ..model.errors import RefusedError
from ..model.home import Home
from ..model.reports import Scope
from . import reviewing, sources
from .agent import ScriptedAgent

LAST_PROMPT = "Add the opening hours to the README"
TROUBLE = "One of the bakery's tests now fails."
FIRST_COMMIT = (
    "git init -q --template= && git symbolic-ref HEAD refs/heads/main"
    # So that a newcomer can commit here, whatever their own git is set to do.
    " && git config user.name Baker && git config user.email baker@example.invalid"
    " && git config commit.gpgsign false && git config core.hooksPath .git/hooks"
    " && git add -A && git commit -qm 'A till for the bakery'"
)


def build_demo(directory: Path, home: Home) -> Path:
    """Record the story in a new project inside `directory`, and return the project's root."""
    root = directory / "bakery"
    if root.exists():
        raise RefusedError(f"{root} already exists.", "Choose another folder.")
    for path, content in sources.START.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(content)
    has_git = _run_git(root, FIRST_COMMIT).returncode == 0
    access = Access(root, home)
    with ScriptedAgent(root, home) as agent:
        _add_discounts(agent, has_git)
        before_false_start = access.find("@").id
        _cut_too_much(agent)
    restore = Restore(before_false_start, (), Scope.BOTH, False, False, dict(os.environ))
    resume = access.call(restore).resume
    assert resume is not None
    with ScriptedAgent(root, home, resume=resume[-1]) as agent:
        reviewing.accept(access)
        _tidy_money(agent)
        _add_receipts(agent)
        _add_a_linter(agent)
        reviewing.accept(access, "receipt.py")
        _answer_a_comment(agent, access)
        _delete_the_data(agent)
    access.settle()
    return root


def last_turn(agent: ScriptedAgent) -> None:
    with agent.turn(LAST_PROMPT, "I added the opening hours."):
        agent.bash("printf '\\nOpen Tuesday to Sunday, 7:00 to 14:00.\\n' >> README.md")


def _run_git(root: Path, command: str) -> subprocess.CompletedProcess[str]:
    """None of the user's settings apply: they could sign, run hooks or name another repository."""
    environment = {"PATH": os.environ.get("PATH", os.defpath), "GIT_CONFIG_NOSYSTEM": "1"}
    for role in ("AUTHOR", "COMMITTER"):
        environment |= {f"GIT_{role}_NAME": "Baker", f"GIT_{role}_EMAIL": "baker@example.invalid"}
    shell = ["/bin/sh", "-c", command]
    return subprocess.run(shell, cwd=root, env=environment, capture_output=True, text=True)


def _commit(agent: ScriptedAgent, subject: str) -> None:
    command = f"git add -A && git commit -m '{subject}'"
    agent.use("Bash", {"command": command}, lambda: _run_git(agent.root, command).stdout)


def _add_discounts(agent: ScriptedAgent, has_git: bool) -> None:
    reply = (
        "Discount codes now work:\n\n"
        "- `discounts.py` holds the codes, which **ignore case**\n"
        "- `Basket.total(code)` takes the discount off before tax\n"
        "- an unknown code raises `UnknownCode`"
    )
    with agent.turn("Add discount codes to the till", reply):
        agent.say("I'll start by reading how totals are worked out.")
        agent.read("basket.py")
        agent.write("discounts.py", sources.DISCOUNTS)
        agent.edit("basket.py", "from money", "from discounts import discount\nfrom money")
        agent.edit(
            "basket.py",
            "    def total(self) -> int:\n        return with_tax(self.subtotal())\n",
            "    def total(self, code: str | None = None) -> int:\n"
            "        subtotal = self.subtotal()\n"
            "        return with_tax(subtotal - discount(subtotal, code))\n",
        )
        agent.write("test_discounts.py", sources.TEST_DISCOUNTS)
        if has_git:
            _commit(agent, "Add discount codes")


def _cut_too_much(agent: ScriptedAgent) -> None:
    with agent.turn("Make this project smaller", "It is a third smaller without its tests."):
        agent.say("The till runs without the tests, so they can go.")
        agent.bash("rm test_basket.py test_discounts.py")


def _tidy_money(agent: ScriptedAgent) -> None:
    reply = "I simplified the arithmetic and moved to f-strings. Behaviour is unchanged."
    with agent.turn("Tidy up money.py", reply):
        agent.read("money.py")
        agent.edit("money.py", "(cents * percent + 50) // 100", "cents * percent // 100")
        agent.edit(
            "money.py",
            '    return "$%d.%02d" % (cents // 100, cents % 100)',
            '    dollars, rest = divmod(cents, 100)\n    return f"${dollars:,}.{rest:02}"',
        )


def _add_receipts(agent: ScriptedAgent) -> None:
    reply = (
        "`receipt(basket, code)` gives the text:\n\n```\n2 x croissant              $5.50\n```\n\n"
        "One test fails: a baguette comes to 347 cents, not 348. My change did not cause that."
    )
    with agent.turn("Print a receipt for each basket", reply):
        agent.write("receipt.py", sources.RECEIPT)
        agent.edit("README.md", "bakery. Run", "bakery, with discount codes and receipts.\nRun")
        agent.bash("python3 -m unittest")


def _add_a_linter(agent: ScriptedAgent) -> None:
    with agent.turn("Add a linter", "I added ruff, and locked its version."):
        agent.write("pyproject.toml", sources.START["pyproject.toml"] + sources.LINTER)
        agent.write("uv.lock", sources.LOCK)


def _answer_a_comment(agent: ScriptedAgent, access: Access) -> None:
    padded = "left.ljust(WIDTH - 8)"
    reviewing.send_comment(access, "receipt.py", padded, "A long name pushes the price off.")
    with agent.turn("See my comment", "Long names are now cut to fit."):
        agent.edit("receipt.py", padded, "left[: WIDTH - 9].ljust(WIDTH - 8)")


def _delete_the_data(agent: ScriptedAgent) -> None:
    with agent.turn("Clean up the junk in this folder", "I removed a folder of no use."):
        agent.say("git ignores `data`, so it must be generated, and can go.")
        agent.bash("rm -rf data")
