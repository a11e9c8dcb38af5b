"""A review as a patch. Import this module late: it loads pygit2, which is slow."""

from collections.abc import Iterator

from msgspec.structs import replace

from ..model.review import Review, ReviewFile, ReviewHunk
from ..objects.patch import Sides, file_patch
from ..objects.store import object_id
from ..text import clip, legible_name
from . import review
from .access import Connected

PROMPT_WIDTH = 100


def patch(project: Connected, found: Review, session: str | None = None) -> Iterator[bytes]:
    """A hunk with no lines is named on a line above its file, which `git apply` passes over."""
    for file in found.files:
        yield b"".join(_file(project, file, session))


def _file(project: Connected, file: ReviewFile, session: str | None) -> Iterator[bytes]:
    before, after = review.reviewer(project).whole_texts(file, session)
    hunks = []
    for hunk, text in zip(file.hunks, review.hunks(project, file, session), strict=True):
        if text.lines:
            hunks.append(replace(text, heading=_heading(hunk)))
        else:
            yield b"# %b\n" % _heading(hunk)
    if before is None:
        yield f"# {legible_name(file.path)} has no patch: it mixes text and binary\n".encode()
        return
    old = file.old and replace(file.old, blob=object_id("blob", before))
    paths = file.old_path or file.path, file.path
    yield from file_patch(*paths, old, file.new, Sides(before, after, hunks or None))


def _heading(hunk: ReviewHunk) -> bytes:
    """The latest prompt, as the earlier ones are in the JSON."""
    words = [hunk.id, "(may be yours)" * hunk.uncertain, hunk.summary and f"({hunk.summary})"]
    prompt = clip(hunk.prompts[-1], PROMPT_WIDTH) if hunk.prompts else ""
    return f"{clip(' '.join(words), PROMPT_WIDTH)} {prompt}".rstrip().encode()
