import pytest

from support.runs import Latch


@pytest.fixture
def latch(sandbox):
    made = Latch(sandbox)
    yield made
    made.open()
