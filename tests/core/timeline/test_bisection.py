from math import log2

from hypothesis import given, settings
from hypothesis import strategies as st

from turntree.core.features.bisect.bisection import next_to_try, suspects
from turntree.core.model.scratch import Verdict


@settings(derandomize=True, deadline=None)
@given(st.integers(2, 10_000), st.data())
def test_it_finds_the_first_failure_in_few_runs(count, data):
    first_bad = data.draw(st.integers(1, count - 1))
    skips = data.draw(st.sets(st.integers(max(0, first_bad - 4), first_bad + 4))) - {count - 1}
    verdicts = {}
    while (place := next_to_try(count, verdicts)) is not None:
        assert place not in verdicts
        tested = Verdict.PASS if place < first_bad else Verdict.FAIL
        verdicts[place] = Verdict.SKIP if place in skips else tested
    *unsure, last = found = suspects(count, verdicts)
    assert first_bad in found and set(unsure) <= skips and last not in skips
    assert skips or len(verdicts) <= log2(count) + 3
