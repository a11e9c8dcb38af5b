import pytest

from support.contents import EMPTY_FOLDER, Link, Mode
from support.viewing import Stage
from turntree.core.model.records import Role

LEDGER = '''"""Totals for a shared ledger."""

from decimal import Decimal

RATE = Decimal("0.20")


def total(entries):
    """The sum of every entry, before tax."""
    amount = 0
    for entry in entries:
        amount += entry.price * entry.count
    return amount


def with_tax(amount):
    return amount * (1 + RATE)


def describe(entry):
    name = entry.name.title()
    if entry.count > 1:
        name += "s"
    # Prices are kept in cents.
    return f"{name}: {entry.price / 100:.2f}"
'''

REPLY = """## What changed

`total` now **skips refunds**, and starts from a `Decimal`:

```python
if not entry.refunded:
    amount += entry.price * entry.count  # cents
```

- The <b>old</b> report is gone
- See [the docs](https://example.com/ledger)

| Test | Result |
|---|---|
| totals | passed |
"""


@pytest.fixture
def stage(root):
    return Stage(root)


@pytest.fixture
def edited(stage):
    """The snapshots before and after an ordinary piece of work."""
    after = (
        LEDGER.replace("amount = 0", "amount = Decimal(0)")
        .replace("        amount +=", "        if not entry.refunded:\n            amount +=")
        .replace(":.2f}", ":,.2f} EUR")
    )
    old = {"src/ledger.py": LEDGER, "src/report.py": "import sys\n\nprint(sys.argv)\n"}
    new = {"src/ledger.py": after, "docs/ledger.md": "# Ledger\n\nRefunds are left out.\n"}
    return stage.snapshot(old), stage.snapshot(new)


@pytest.fixture
def unusual(stage):
    """The snapshots before and after every awkward kind of change."""
    old = {
        "a/old name.txt": "moved\n",
        "crlf.txt": "one\r\ntwo\r\n",
        "endings.txt": "one\n",
        "link": Link("here"),
        "logo.png": b"\0" * 1500,
        "min.js": "var a=1;" * 900 + "old()" + ";b=2" * 900,
        "run.sh": "ls\n",
        "中文.txt": "宽字符 " * 12 + "旧\n",
    }
    new = {
        "b/new name.txt": "moved\n",
        "crlf.txt": "one\r\n2\r\n",
        "endings.txt": "one\r\n",
        "hollow": EMPTY_FOLDER,
        "link": Link("there"),
        "logo.png": b"\0" * 2500,
        "min.js": "var a=1;" * 900 + "fresh()" + ";b=2" * 900,
        "run.sh": Mode(b"ls\n", 0o755),
        "[bold]\x1b[31m\udce9": b"\x1b]52;c;aGk=\x07\t[red]\xff\n",
        "中文.txt": "宽字符 " * 12 + "新\n",
    }
    return stage.snapshot(old), stage.snapshot(new)


@pytest.fixture
def talk(stage):
    """The second checkpoint of a conversation with one of everything."""
    edit = {"file_path": "src/ledger.py", "old_string": "amount = 0", "new_string": "amount = D(0)"}
    stage.say(
        (Role.PROMPT, "Leave refunds out of the [bold]total[/bold]"),
        (Role.THINKING, "The sum is in ledger.py, so that comes first."),
        (Role.CALL, "src/ledger.py", {"tool": "Read", "call": "1"}),
        (Role.RESULT, LEDGER, {"call": "1"}),
        (Role.CALL, "Find other totals", {"tool": "Agent", "call": "2"}),
        (Role.CALL, "grep -r total", {"tool": "Bash", "call": "3", "subagent": "2"}),
        (Role.RESULT, "src/ledger.py", {"call": "3", "subagent": "2"}),
        (Role.REPLY, "There is only the one.", {"subagent": "2"}),
        (Role.RESULT, "There is only the one.", {"call": "2"}),
    )
    stage.checkpoint()
    stage.say(
        (Role.CALL, "src/ledger.py", {"tool": "Edit", "call": "4", "arguments": edit}),
        (Role.RESULT, "Updated.", {"call": "4"}),
        (Role.CALL, "pytest", {"tool": "Bash", "call": "5", "arguments": {"command": "pytest"}}),
        (Role.RESULT, "\x1b[31mAssertionError\n1 failed", {"call": "5", "failed": True}),
        (Role.REPLY, REPLY),
    )
    return stage.checkpoint()
