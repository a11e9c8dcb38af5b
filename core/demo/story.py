"""What the scripted agent does: useful work, one disaster, a second try, and one quiet bug."""

import os
from pathlib import Path

from ..features.access import Access
from ..features.restore.requests import Restore
from ..model.errors import RefusedError
from ..model.home import Home
from ..model.reports import Scope
from . import sources
from .agent import ScriptedAgent

LAST_PROMPT = "Add the opening hours to the README"
TROUBLE = "One of the bakery's tests now fails."


def build_demo(directory: Path, home: Home) -> Path:
    """Record the story in a new project inside `directory`, and return the project's root."""
    root = directory / "bakery"
    if root.exists():
        raise RefusedError(f"{root} already exists.", "Choose another folder.")
    for path, content in sources.START.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(content)
    access = Access(root, home)
    with ScriptedAgent(root, home) as agent:
        _add_discounts(agent)
        before_disaster = access.find("@").id
        _delete_too_much(agent)
    restore = Restore(before_disaster, (), Scope.BOTH, False, False, dict(os.environ))
    resume = access.call(restore).resume
    assert resume is not None
    with ScriptedAgent(root, home, resume=resume[-1]) as agent:
        _clean_up_with_care(agent)
        _tidy_money(agent)
        _add_receipts(agent)
    access.settle()
    return root


def last_turn(agent: ScriptedAgent) -> None:
    with agent.turn(LAST_PROMPT, "I added the opening hours."):
        agent.bash("printf '\\nOpen Tuesday to Sunday, 7:00 to 14:00.\\n' >> README.md")


def _add_discounts(agent: ScriptedAgent) -> None:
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


def _delete_too_much(agent: ScriptedAgent) -> None:
    with agent.turn("Clean up the junk in this folder", "I removed three things of no use."):
        agent.say("`build`, `sales` and `.env` are not imported anywhere, so they can go.")
        agent.bash("rm -r build sales .env")


def _clean_up_with_care(agent: ScriptedAgent) -> None:
    prompt = "Clean up, but keep the sales figures and .env"
    with agent.turn(prompt, "`build` is gone, and the figures are now under `data/`."):
        agent.bash("rm -r build")
        agent.bash("mkdir data && mv sales data/")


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
