"""A range of lines is found again in a later version of its file."""

import random

import pytest

from turntree.core.features.comments.lines import digests_of, follow


def followed(then, first, last, now):
    """Each line is a word. Returns the words that the range has become, and where they start."""
    old, new = ([f"{word}\n".encode() for word in text.split(" ")] for text in (then, now))
    quoted = then.split(" ")[first - 1 : last]
    at = follow(digests_of(old), range(first - 1, last), quoted, new, digests_of(new))
    return " ".join(now.split(" ")[at.start : at.stop]), at.start + 1


@pytest.mark.parametrize(
    ("then", "first", "last", "now", "found"),
    [
        ("a b c", 2, 2, "x y a b c", ("b", 4)),
        ("a b c", 2, 2, "a x b y c", ("b", 3)),
        ("a b c", 2, 2, "a x y c", ("x y", 2)),
        ("a b c", 2, 2, "a c", ("", 2)),
        ("a b c", 3, 3, "a b", ("", 3)),
        ("a b c", 2, 2, "x \ta \tb\r \tc", ("\tb\r", 3)),
        ("a b c d e", 2, 4, "a b x c d e", ("b x c d", 2)),
        ("a b c d e", 2, 4, "a c e", ("c", 2)),
        ("a one total=sum(x) z", 3, 3, "a total=sum(y) p q z", ("total=sum(y)", 2)),
        ("f g a b c d", 1, 2, "a b c d f g", ("f g", 5)),
        ("f g a b c d", 2, 2, "a b c d f g", ("g", 6)),
        ("a end b c d", 2, 2, "a b c d x end", ("", 2)),
        ("a same b same c", 4, 4, "x a same b same c", ("same", 5)),
    ],
)
def test_following(then, first, last, now, found):
    assert followed(then, first, last, now) == found


def test_a_line_that_is_kept_is_found_whatever_else_changes():
    for seed in range(200):
        chance = random.Random(seed)
        then = [f"line{n}" for n in range(12)]
        line = chance.randrange(12)
        now = []
        for n, word in enumerate(then):
            now += [f"new{n}"] * chance.randrange(3) + [word] * (n == line or chance.random() < 0.6)
        found = followed(" ".join(then), line + 1, line + 1, " ".join(now))
        assert found == (then[line], now.index(then[line]) + 1), seed
