"""A step's place in a transcript that the agent writes late, and a record at a time."""

import pytest

from turntree.core.engine.recording.positions import Place, locate
from turntree.core.model.records import Anchor, Mark, Message, Role

ROLES = {"p": Role.PROMPT, "t": Role.REPLY, "c": Role.CALL, "r": Role.RESULT}


def transcript(words):
    """`c1` is a call and `r1` its result. Each record is one byte."""
    return [
        Message(id=str(at), role=ROLES[word[0]], text="", start=at, end=at + 1, call=word[1:])
        for at, word in enumerate(words.split())
    ]


def settled_place(anchor, messages):
    places = (locate(anchor, messages[:count]) for count in range(anchor.after, len(messages) + 1))
    return next(place for place in places if place.final)


@pytest.mark.parametrize("written", range(1, 10))
def test_it_follows_its_own_results_however_late_they_are_written(written):
    messages = transcript("p c1 r1 c2 r2 t c3 c4 r3 r4 t c5 r5 t p")
    anchor = Anchor(mark=Mark.AFTER_RESULTS, after=written, calls=("3", "4"))
    assert settled_place(anchor, messages) == Place(10, True)


def test_calls_that_the_transcript_never_names_take_the_next_results():
    anchor = Anchor(mark=Mark.AFTER_RESULTS, after=2, calls=("nested",))
    assert settled_place(anchor, transcript("p c1 r1 c2 r2 t p")) == Place(3, True)
