"""Which of the named hunks a rejection takes, and what it is called."""

from collections.abc import Sequence

from ...model.errors import RefusedError
from ...model.rejections import RejectedHunk
from ...model.reports import Skipped
from ...model.review import ChosenHunk
from ...text import legible_name, plural, some

MAY_BE_YOURS = "some of its changes may be yours, and those stay"


class Choice:
    def __init__(self, named: Sequence[ChosenHunk], uncertain: bool) -> None:
        """A hunk that may be the user's is taken only with `uncertain`, or by its id."""
        taken, held_back = [], set()
        for each in named:
            if uncertain or each.by_id or not each.hunk.uncertain:
                taken.append(each)
            else:
                held_back.add(each.path)
        if not taken:
            raise RefusedError(
                f"Nothing was changed, as the changes to {some(sorted(held_back))} may be yours.",
                "To take them out all the same, name their hunks or add --uncertain.",
            )
        self._taken = taken
        self.kept = tuple(Skipped(path, MAY_BE_YOURS) for path in sorted(held_back))
        self.uncertain = tuple(sorted({each.path for each in named if each.hunk.uncertain}))

    def hunks(self, session: str | None) -> tuple[RejectedHunk, ...]:
        return tuple(
            RejectedHunk(path=e.path, line=e.hunk.line, session=session, lines=e.lines, size=e.size)
            for e in self._taken
        )

    @property
    def summary(self) -> str:
        taken, paths = self._taken, {each.path for each in self._taken}
        where = legible_name(taken[0].path) if len(paths) == 1 else plural(len(paths), "file")
        partly = any(each.size < each.hunk.added + each.hunk.removed for each in taken)
        return f"Reject {'part of ' * partly}{plural(len(taken), 'hunk')} in {where}"
