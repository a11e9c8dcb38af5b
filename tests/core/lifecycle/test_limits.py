import pytest

from support.diagrams import PAGE, redrawn
from turntree.core.lifecycle import limits
from turntree.core.lifecycle.limits import Counts
from turntree.core.model.config import Limits
from turntree.core.model.errors import LimitExceededError

SMALL = Limits(
    sessions_per_project=2,
    sessions_per_operator=3,
    runs_per_project=2,
    runs_per_operator=3,
    ptys_per_session=4,
    checkpoints_per_session=5,
)


@pytest.mark.parametrize(
    ("check", "resource", "limit"),
    [
        (lambda n: limits.check_new_session(SMALL, Counts(n, n + 1)), "sessions_per_project", 2),
        (lambda n: limits.check_new_session(SMALL, Counts(0, n)), "sessions_per_operator", 3),
        (limits.check_new_run, "runs_per_session", 1),
        (lambda n: limits.check_new_pty(SMALL, n), "ptys_per_session", 4),
        (lambda n: limits.check_new_checkpoint(SMALL, n), "checkpoints_per_session", 5),
    ],
)
def test_a_limit_binds_once_it_is_reached(check, resource, limit):
    check(limit - 1)
    for current in (limit, limit + 1):
        with pytest.raises(LimitExceededError) as caught:
            check(current)
        error = caught.value
        assert (error.resource, error.limit, error.current) == (resource, limit, current)


def test_concurrent_runs_queue_by_project_and_then_by_operator():
    assert limits.reason_to_queue(SMALL, Counts(1, 2)) is None
    assert limits.reason_to_queue(SMALL, Counts(2, 3)) == "runs_per_project"
    assert limits.reason_to_queue(SMALL, Counts(0, 3)) == "runs_per_operator"
    assert limits.reason_to_queue(Limits(runs_per_project=0), Counts(0, 0)) == "runs_per_project"


def test_the_docs_diagrams_are_those_of_the_tables():
    assert PAGE.read_text("utf-8") == redrawn(), "run `make diagrams`"
