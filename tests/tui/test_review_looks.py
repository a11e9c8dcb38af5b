"""The review, wide and at 80x24. `make snapshots` accepts new pictures."""

import pytest

from support.driving import SMALL, WIDE, press, settle
from turntree.core.api import comments, review
from turntree.tui.shell.app import TurntreeApp

CART = '''"""A shopping cart."""

from dataclasses import dataclass, field


@dataclass
class Cart:
    items: dict[str, int] = field(default_factory=dict)

    def add(self, name, count=1):
        self.items[name] = self.items.get(name, 0) + count

    def remove(self, name):
        del self.items[name]

    def is_empty(self):
        return not self.items

    def names(self):
        return sorted(self.items)

    def total(self, prices):
        return sum(prices[name] for name in self.items)
'''

SCREENS = {"selecting": "v j", "commenting": "] c O k", "finished": "A"}


@pytest.fixture
def reviewed(project, agent, root):
    (root / "shop").mkdir()
    (root / "shop" / "cart.py").write_text(CART)
    (root / "README.md").write_text("# Shop\n")
    (root / "old.cfg").write_text("[shop]\n")
    with agent.turn("Refuse a count that is not positive"):
        check = '        if count < 1:\n            raise ValueError("bad")\n'
        agent.edit("shop/cart.py", "count=1):\n", f"count=1):\n{check}")
        agent.write("tests/test_cart.py", "def test_add():\n    assert Cart().is_empty()\n")
    with agent.turn("The total ignores how many there are of each item. Fix it, and tidy up"):
        agent.edit(
            "shop/cart.py", "] for name in self.items)", "] * n for name, n in self.items.items())"
        )
        agent.bash("echo 'A cart.' >> README.md; rm old.cfg; seq 900 > uv.lock")
    project.settle()
    review.read(project)
    review.accept(project, ["old.cfg"])
    comments.add(project, "shop/cart.py", 12, 12, "Say which count was given.")
    return project


@pytest.mark.parametrize("size", [WIDE, SMALL], ids=["wide", "small"])
@pytest.mark.parametrize("screen", SCREENS)
def test_screen(snap_compare, reviewed, screen, size):
    async def steps(pilot):
        await settle(pilot)
        await press(pilot, "a", *SCREENS[screen].split())
        assert not pilot.app._notifications

    assert snap_compare(TurntreeApp(reviewed, review=True), terminal_size=size, run_before=steps)
