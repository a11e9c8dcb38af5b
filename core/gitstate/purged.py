"""Packing objects without the files that have been purged. Packs cannot then be linked whole."""

import tempfile
from collections.abc import Iterable, Sequence

from .program import Git, lines
from .state import INDEX, objects_in


def is_purged(path: str, purged: Sequence[str]) -> bool:
    """Whatever its case, as git may spell it otherwise than the disk does."""
    return any(f"{path}/".casefold().startswith(f"{each}/".casefold()) for each in purged)


def needed_by(items: Iterable[tuple[str, str | None]], purged: Sequence[str]) -> set[str]:
    return {
        each
        for name, value in items
        if not (purged and name.startswith(INDEX) and is_purged(name.removeprefix(INDEX), purged))
        for each in objects_in(name, value)
    }


def objects_without(git: Git, revisions: Iterable[str], purged: Sequence[str]) -> str:
    """The input for `git pack-objects`. A copy of a purged file under another name may stay."""
    options = "--objects", "--ignore-missing", "--missing=allow-any", "--stdin"
    listed = git("rev-list", *options, given=lines(revisions)).split("\n")[:-1]
    named = (line.partition(" ") for line in listed)
    types = git.types(id for id, _, path in named if path and is_purged(path, purged))
    return lines(line for line in listed if types.get(line.partition(" ")[0]) != "blob")


def copy_without(
    user: Git, saved: Git, wanted: set[str], earlier: set[str], purged: Sequence[str]
) -> None:
    """Copy what `wanted` needs. It may build on the `earlier` objects, if those are saved."""
    held = saved.types(wanted | earlier)
    if missing := wanted - set(held):
        tips = (f"^{each}" for each, kind in held.items() if kind != "blob")
        listed = objects_without(user, [*missing, *tips], purged)
        with tempfile.TemporaryFile(dir=saved.folder) as pack:
            user("pack-objects", "--stdout", "--quiet", given=listed, into=pack)
            pack.seek(0)
            saved("index-pack", "--stdin", given=pack)
