import random

from support import history
from turntree.core.model.graph import ASCII, UNICODE, Graph, Span


def spans_of(checkpoints):
    """The spans of these checkpoints, which are oldest first."""
    by_id = {checkpoint.id: checkpoint for checkpoint in checkpoints}
    spans = {}
    for checkpoint in checkpoints:
        name, seq = checkpoint.branch, checkpoint.seq
        if name in spans:
            spans[name] = spans[name]._replace(last=seq)
        elif parent := by_id.get(checkpoint.parent or ""):
            spans[name] = Span(name, seq, seq, parent.seq, parent.branch, len(spans))
        else:
            spans[name] = Span(name, seq, seq, colour=len(spans))
    return list(spans.values())


def prefixes(checkpoints, current=None, glyphs=UNICODE, limit=10):
    """What to print before each checkpoint. All are equally wide, and end in a space."""
    graph, drawn = Graph(spans_of(checkpoints)), []
    for checkpoint in checkpoints:
        node = glyphs.current if checkpoint.id == current else glyphs.nodes[checkpoint.kind]
        cells = graph.row(checkpoint.seq, checkpoint.branch, node, glyphs, limit)
        drawn.append("".join(cell.text for cell in cells))
    return drawn


def tree(*parents):
    return history.tree({"parent": parent} for parent in parents)[0]


def drawn(*parents, **options):
    return [row.rstrip() for row in prefixes(tree(*parents), **options)]


def test_a_branch_leaves_from_its_parents_row():
    assert drawn(None, 1, 2, 1, 4, current=history.identifier(5)) == [
        "○─╮",
        "○ │",
        "○ │",
        "  ○",
        "  @",
    ]


def test_a_lane_is_used_again_once_its_branch_has_ended():
    assert drawn(None, 1, 1, 3, 3) == ["○─╮", "○ │", "╭─○", "│ ○", "○"]


def test_a_line_that_is_crossed_does_not_look_joined():
    assert drawn(None, 1, 2, 1, 2) == ["○─╮", "○─│─╮", "○ │ │", "  ○ │", "    ○"]


def test_many_tries_from_one_checkpoint_share_a_rail():
    assert drawn(None, *[1] * 30) == ["○─╮", "○ │", *["○─┤"] * 28, "  ○"]


def test_lanes_beyond_the_limit_are_drawn_as_one():
    rows = drawn(None, *range(1, 30), *range(29, 0, -1), limit=4)
    assert max(map(len, rows)) == 7
    assert rows[29] == "○ │ │ ┊"
    assert all(row.count("○") == 1 for row in rows)


def test_ascii():
    assert drawn(None, 1, 1, glyphs=ASCII) == ["o-.", "o |", "  o"]


def test_every_checkpoint_is_joined_to_its_parent_by_an_unbroken_lane():
    chance = random.Random(1)
    for _ in range(100):
        parents = [None, *(chance.choice([n, n, chance.randint(1, n)]) for n in range(1, 40))]
        rows = prefixes(tree(*parents), limit=99)
        for index, parent in list(enumerate(parents))[1:]:
            starts = [at for at, glyph in enumerate(rows[index]) if glyph in "○├┤┬│"]
            assert any(
                rows[parent - 1][at] in "○╮╭┬"
                and all(row[at] in "│├┤" for row in rows[parent:index])
                for at in starts
            )
