import pytest

from turntree.core.text import cost


@pytest.mark.parametrize(
    ("dollars", "estimated", "words"),
    [
        (None, True, "unknown"),
        (0, False, "$0.00"),
        (0.0031, True, "~$0.0031"),
        (1234.5, False, "$1,234.50"),
    ],
)
def test_a_cost_is_never_shown_as_free_unless_it_is(dollars, estimated, words):
    assert cost(dollars, estimated) == words
