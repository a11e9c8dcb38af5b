import random

import pytest

from turntree.core.features.cleanup.damage import lost_share

DATA = random.Random(0).randbytes(100_000)


@pytest.mark.parametrize(
    ("old", "new", "share"),
    [
        (DATA, DATA + b"appended", 0),
        (DATA, b"prepended" + DATA, 0),
        (DATA, DATA[50_000:] + DATA[:50_000], 0),
        (DATA, DATA[:50_000] + bytes(50_000), 0.5),
        (DATA, DATA[::-1], 1),
        (DATA, b"", 1),
        (bytes(100_000), bytes(100), 1),
        (b"1", b"2", 1),
    ],
    ids=["append", "prepend", "reorder", "half", "replace", "empty", "truncate", "tiny"],
)
def test_lost_share(old, new, share):
    assert lost_share(old, new) == pytest.approx(share, abs=0.07)
