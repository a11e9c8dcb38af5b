import pytest

from turntree.core.model.git import GitAction, GitEvent
from turntree.core.model.guarded import Harm, Loss
from turntree.core.model.remarks import in_one_row, loss_remark, remarks

DATA = Loss(path="data/", harm=Harm.DELETED, files=120, size=3_355_443)
BIG = Loss(path="big.bin", harm=Harm.OVERWRITTEN, size=80 << 20, lost="it was written in place")
MODULES = Loss(path="node_modules/", harm=Harm.DELETED, files=0, rebuildable=True)
COMMIT = GitEvent(GitAction.COMMIT, "Committed Fix the parser")
BRANCH = GitEvent(GitAction.DELETE, "Deleted branch topic", destructive=True)


@pytest.mark.parametrize(
    ("loss", "words"),
    [
        (DATA, "deleted data/ (120 files, 3.2 MB), can be restored"),
        (BIG, "overwrote big.bin (80.0 MB), cannot be restored: it was written in place"),
        (MODULES, "deleted node_modules/ (rebuildable, not saved)"),
        (Loss(path="a\n\x1b\udcff", harm=Harm.DELETED), r"deleted a\n\x1b\xff, can be restored"),
    ],
)
def test_a_loss_says_what_went_and_whether_it_can_come_back(loss, words):
    assert loss_remark(loss).words == words


def test_a_row_leads_with_the_worst_and_counts_what_does_not_fit():
    found = remarks([MODULES, DATA, BIG, DATA], [COMMIT, BRANCH])
    assert in_one_row(found, 500).count("; ") == 4
    assert in_one_row(found, 70) == (
        "overwrote big.bin (lost); deleted data/; Deleted branch topic +2 more"
    )
    assert in_one_row(found, 26) == "overwrote … (lost) +4 more"
    assert all(len(in_one_row(found, width)) <= width for width in range(1, 200))
    assert in_one_row([], 10) == ""
