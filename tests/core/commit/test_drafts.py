"""Messages drafted from prompts."""

import pytest

from turntree.core.features.commit.messages import draft

LONG = "Rewrite the parser so that it reports every error with its line and column, not just one"
NPM = "npm_" + "OneYg9Qusv6IEQDG00w9xWHeZXrx8a05CkNp"
HASH = "3f5d2ff0a9c14b7e8d2a6c51f0e9b3d47a8c2e16"
NAMES = "Fix getUserAccountByIdAsync in src/v2/api/oauth2/base64_utils.py"
TOKEN = "ghp_" + "x7Kq2mZ9" * 5


@pytest.mark.parametrize(
    ("prompts", "message"),
    [
        (["Fix the parser"], "Fix the parser"),
        (["# Fix it\r\n\r\n# Why\r\n---\r\nnow"], "Fix it\n\n # Why\n ---\nnow"),
        (["- add a flag\n- test it"], "add a flag\n\n- test it"),
        (["--amend is broken"], "--amend is broken"),
        (["fixup! the tests"], "the tests"),
        (["```\nTraceback\n```\nWhy?"], "Why?\n\n```\nTraceback\n```\nWhy?"),
        ([], "Update a.py, b"),
        (["", " \n", "yes, go ahead"], "Update a.py, b"),
        (["One", "ok", "Two\nlines", "One"], "One\n\n- One\n- Two\n  lines"),
        ([LONG], f"{LONG[:67]}…\n\n{LONG[:67]}\n{LONG[68:]}"),
        ([f"Publish with {NPM}"], "Publish with [redacted]"),
        ([f"Revert {HASH}"], f"Revert {HASH}"),
        ([f"The key is {HASH}"], "The key is [redacted]"),
        (["Use wJalrXUtnFEMI/K7MDENG/bPxRfiCYz9Qw3mK1Lp"], "Use [redacted]"),
        ([NAMES], NAMES),
        (["Red \x1b[31m\0 \udce9"], "Red \\x1b[31m\\x00 ?"),
        ([f"Use {TOKEN} with DB_PASSWORD=hunter22"], "Use [redacted] with DB_PASSWORD=[redacted]"),
    ],
)
def test_a_draft(prompts, message):
    assert draft(prompts, ["src/a.py", "b"]) == message


@pytest.mark.parametrize(
    "prompts", [["x" * 10**6], ["word " * 10**5], [f"Step {n}" for n in range(500)], ["#" * 9000]]
)
def test_a_huge_prompt_gives_a_short_message(prompts):
    message = draft(prompts, ["a"])
    assert len(message) < 2000 and 0 < len(message.partition("\n")[0]) <= 72
