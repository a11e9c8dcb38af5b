"""Comparing file names as a disk does. A Mac's ignores case and Unicode normalization.

Every command loads this, so it imports little.
"""

import os
import sys
import unicodedata
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple


class Folding(NamedTuple):
    """Which differences between two names do not count."""

    case: bool = False
    form: bool = False
    """Unicode normal form: whether `é` is one character or two."""

    def key(self, path: str) -> str:
        """The same for all spellings of a path."""
        if self.form and not path.isascii():
            path = unicodedata.normalize("NFD", path)
        return path.casefold() if self.case else path

    def match(self, name: str, names: Iterable[str]) -> str | None:
        """The spelling of a name among these, preferring its own."""
        key = self.key(name)
        found = [other for other in names if self.key(other) == key]
        return name if name in found else min(found, default=None)

    def is_within(self, path: str, folder: str) -> bool:
        """Whether the path is the folder, or lies below it."""
        return self.key(f"{path}/").startswith(self.key(f"{folder}/"))


EXACT = Folding()
LOOSEST = Folding(case=True, form=True)
"""Names that differ even by this are different on every disk."""


def difference(one: str, other: str) -> str:
    """In words, between two spellings of one name."""
    form = Folding(form=True)
    return "Unicode normalization" if one != other and form.key(one) == form.key(other) else "case"


def folding_of(folder: Path) -> Folding:
    return known_folding(folder) or EXACT


def known_folding(folder: Path) -> Folding | None:
    """Judged from the names that are there, without writing. None if there is none to try."""
    folder = _nearest_folder(folder)
    with suppress(OSError):
        device = folder.stat().st_dev
        for place in (folder, *folder.parents):
            if place.stat().st_dev != device:
                break
            names = set(os.listdir(place))
            if (case := _finds(place, names, _other_case)) is not None:
                form = _finds(place, names, _other_form)
                return Folding(case, (case or sys.platform == "darwin") if form is None else form)
    return None


def tested_folding(folder: Path) -> Folding:
    """Certain, where the folder is writable, because it makes a file there for a moment."""
    probe = _nearest_folder(folder) / f".turntree-{os.urandom(4).hex()}-é.new"
    try:
        probe.touch(mode=0o600, exist_ok=False)
    except OSError:
        return folding_of(folder)
    try:
        respelled = (probe.with_name(each(probe.name)) for each in (_other_case, _other_form))
        return Folding(*map(os.path.lexists, respelled))
    finally:
        probe.unlink()


def on_disk(path: Path) -> Path:
    """An absolute path as the disk spells it, as far as it exists."""
    found = Path(path.anchor)
    for name in path.parts[1:]:
        others = {_other_case(name), _other_form(name), name.swapcase()} - {name}
        # Only a disk that finds another spelling too is worth a listing.
        if any(os.path.lexists(found / other) for other in others):
            with suppress(OSError):
                name = listed_as(found, name, set(os.listdir(found))) or name
        found /= name
    return found


def real_path(path: str | Path) -> Path:
    """Absolute, without symlinks, and as the disk spells it."""
    return on_disk(Path(os.path.realpath(path)))


def all_on_disk(root: Path, paths: Iterable[str]) -> list[str]:
    """Like `on_disk`, for many relative paths. Each folder is listed once."""

    @cache
    def names_in(folder: str) -> set[str]:
        try:
            return set(os.listdir(root / folder))
        except OSError:
            return set()

    @cache
    def spelled(path: str) -> str:
        above, _, name = path.rpartition("/")
        folder = above and f"{spelled(above)}/"
        names = names_in(folder)
        return folder + (name if name in names else listed_as(root / folder, name, names) or name)

    return list(map(spelled, paths))


def listed_as(folder: Path, name: str, names: set[str]) -> str | None:
    """Which of a folder's names the disk takes this one for."""
    if name in names:
        return name
    return LOOSEST.match(name, names) if os.path.lexists(folder / name) else None


def _finds(folder: Path, names: set[str], respell: Callable[[str], str]) -> bool | None:
    for name in names:
        if (other := respell(name)) != name and os.path.lexists(folder / name):
            return other not in names and os.path.lexists(folder / other)
    return None


def _other_case(name: str) -> str:
    """Of ASCII letters only: disks disagree about the rest."""
    return os.fsdecode(os.fsencode(name).swapcase())


def _other_form(name: str) -> str:
    composed = unicodedata.normalize("NFC", name)
    return composed if composed != name else unicodedata.normalize("NFD", name)


def _nearest_folder(path: Path) -> Path:
    return next(place for place in (path, *path.parents) if os.path.isdir(place))


def relative_to_root(root: Path, path: str) -> str | None:
    """An absolute path as the project knows it, or None if it lies outside."""
    real, root = real_path(path), on_disk(root)
    return str(real.relative_to(root)) if root in real.parents else None
