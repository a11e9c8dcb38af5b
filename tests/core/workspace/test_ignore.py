import os
import subprocess

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from support.folders import shell, write_files
from turntree.core.workspace.coverage import ancestors
from turntree.core.workspace.ignore import Rules, parse_patterns
from turntree.core.workspace.names import Folding

FOLDERS = ["a", "a/b", "a/b/a", "b.c", "b.c/a"]
NAMES = ["ab", "A", "c", "a.c", "-", "]", "[", "!a", "#a", "a ", " ", "*", "\\", "é", "1", "a\nb"]
PATHS = FOLDERS + [f"{folder}/{name}".lstrip("/") for folder in ["", *FOLDERS] for name in NAMES]

PIECES = [
    *["a", "b", "c", ".", "*", "*", "?", "/", "/", "!", "#", " ", "\\", "\\ ", "\\*", "-", "é"],
    *["[", "]", "[a-c]", "[!a]", "[^b]", "[]]", "[c-a]", "[a-]", "[\\]]", "[--1]", "[/]", "[[]"],
    *["[[:upper:]]", "[[:digit:]a]", "[[:nope:]]", "[[:a]", "[a-[:digit:]]", "/**/", "/**"],
    *["A", "B", "É", "\\A", "[A]", "[A-C]", "[!A]", "[[:lower:]]"],
]
lines = st.builds(
    lambda start, pieces: start + "".join(pieces),
    st.sampled_from(["", "", "!", "**/", "!**/", "/", "*"]),
    st.lists(st.sampled_from(PIECES), max_size=4),
    # Git before 2.52 takes the stars in `a**/b` for ones that start the pattern.
).filter(lambda line: "**" not in line.replace("/**", "/").removeprefix("!").removeprefix("**/"))
files = st.builds(
    lambda mark, lines, ending: mark + ending.join(lines),
    st.sampled_from(["", "\ufeff"]),
    st.lists(lines, max_size=6),
    st.sampled_from(["\n", "\r\n"]),
)


@pytest.fixture(params=["false", "true"], ids=["exact", "ignoreCase"])
def folding(request, root):
    shell(f"git init -q; git config core.ignoreCase {request.param}")
    return Folding(case=request.param == "true")


@pytest.fixture
def repository(root, folding):
    write_files(root, {path: "" for path in PATHS if path not in FOLDERS})
    return root


def ours(folding, excludes, ignore_files):
    def matches(path):
        rules = Rules(folding=folding).extended("", parse_patterns(excludes.encode()))
        for folder in ["", *reversed(list(ancestors(path)))]:
            rules = rules.extended(folder, parse_patterns(ignore_files.get(folder, "").encode()))
        return rules.match(path, path in FOLDERS)

    matched = set(filter(matches, PATHS))
    return {path for path in PATHS if matched & {path, *ancestors(path)}}


def gits(root, excludes, ignore_files):
    write_files(root, {os.path.join(at, ".gitignore"): text for at, text in ignore_files.items()})
    write_files(root, {".git/info/exclude": excludes})
    command = ["git", "check-ignore", "-z", "--stdin"]
    done = subprocess.run(command, input="\0".join(PATHS).encode(), capture_output=True)
    assert done.returncode in (0, 1), done.stderr
    return set(done.stdout.decode().split("\0")[:-1])


@settings(
    max_examples=200, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)
@given(excludes=files, top=files, inner=files)
def test_our_decisions_equal_gits(repository, folding, excludes, top, inner):
    ignore_files = {"": top, "a": inner}
    assert ours(folding, excludes, ignore_files) == gits(repository, excludes, ignore_files)


def test_each_piece_of_syntax_alone_agrees_with_git(repository, folding):
    for line in [form.format(piece) for piece in set(PIECES) for form in ("{}", "a{}", "*{}*")]:
        assert ours(folding, "", {"": line}) == gits(repository, "", {"": line}), line


def test_a_pattern_with_many_stars_does_not_take_for_ever():
    assert not Rules().extended("", ("*a" * 40 + "*b*c",)).match("a" * 250 + "c", False)
