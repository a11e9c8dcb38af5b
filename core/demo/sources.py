"""The files of the demo's project, a till for a bakery."""

START = {
    ".gitignore": "__pycache__/\n.env\ndata/\n",
    ".env": "CARD_READER_TOKEN=not-a-real-token\n",
    "README.md": """\
# bakery

The till for a small bakery. Run the tests with `python3 -m unittest`.
""",
    "pyproject.toml": """\
[project]
name = "bakery"
version = "1.0"
requires-python = ">=3.10"
""",
    "money.py": '''\
"""Amounts of money, in whole cents."""

TAX_PERCENT = 7


def percent_of(cents: int, percent: int) -> int:
    return (cents * percent + 50) // 100


def with_tax(cents: int) -> int:
    return cents + percent_of(cents, TAX_PERCENT)


def fmt(cents: int) -> str:
    return "$%d.%02d" % (cents // 100, cents % 100)
''',
    "basket.py": '''\
"""What a customer is buying."""

from dataclasses import dataclass, field

from money import with_tax

PRICES = {"baguette": 325, "croissant": 275, "rye loaf": 650, "tart": 480}


@dataclass
class Basket:
    items: dict[str, int] = field(default_factory=dict)

    def add(self, name: str, count: int = 1) -> None:
        self.items[name] = self.items.get(name, 0) + count

    def subtotal(self) -> int:
        return sum(PRICES[name] * count for name, count in self.items.items())

    def total(self) -> int:
        return with_tax(self.subtotal())
''',
    "test_basket.py": """\
import unittest

from basket import Basket


class BasketTest(unittest.TestCase):
    def test_tax_is_rounded_to_the_nearest_cent(self):
        basket = Basket()
        basket.add("baguette")
        self.assertEqual(basket.total(), 348)
""",
    **{
        f"data/sales-{month}.csv": "day,item,count\n"
        + "".join(
            f"{day},{item},{(day * 7 + len(item) * len(month)) % 40 + 5}\n"
            for day in range(1, 29)
            for item in ("baguette", "croissant", "rye loaf", "tart")
        )
        for month in ("january", "february", "march")
    },
}

DISCOUNTS = '''\
"""Codes that take a percentage off the subtotal."""

from money import percent_of

CODES = {"EARLYBIRD": 10, "NEIGHBOUR": 15, "DAYOLD": 50}


class UnknownCode(ValueError):
    pass


def discount(cents: int, code: str | None) -> int:
    if code is None:
        return 0
    if code.upper() not in CODES:
        raise UnknownCode(code)
    return percent_of(cents, CODES[code.upper()])
'''

TEST_DISCOUNTS = """\
import unittest

from discounts import UnknownCode, discount


class DiscountTest(unittest.TestCase):
    def test_codes_ignore_case(self):
        self.assertEqual(discount(1000, "earlybird"), 100)

    def test_unknown_codes_are_refused(self):
        with self.assertRaises(UnknownCode):
            discount(1000, "FREE")
"""

RECEIPT = '''\
"""A receipt for the till's 32-column printer."""

from basket import PRICES, Basket
from money import fmt

WIDTH = 32


def line(left: str, cents: int) -> str:
    return left.ljust(WIDTH - 8) + fmt(cents).rjust(8)


def receipt(basket: Basket, code: str | None = None) -> str:
    rows = [line(f"{n} x {name}", PRICES[name] * n) for name, n in basket.items.items()]
    return "\\n".join([*rows, "-" * WIDTH, line("Total", basket.total(code))])
'''

LINTER = """
[dependency-groups]
dev = ["ruff"]
"""

LOCK = """\
version = 1
requires-python = ">=3.10"

[[package]]
name = "bakery"
version = "1.0"
source = { virtual = "." }

[package.dev-dependencies]
dev = [{ name = "ruff" }]

[[package]]
name = "ruff"
version = "0.9.0"
source = { registry = "https://pypi.org/simple" }
"""
