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
    """Which differences a disk ignores when it compares names: case, Unicode form, or both."""

    case: bool = False
    form: bool = False
    """Unicode normal form: whether `é` is one character or two."""

    def key(self, path: str) -> str:
        """A comparison key that is equal for all equivalent spellings of a path."""
        if self.form and not path.isascii():
            path = unicodedata.normalize("NFD", path)
        return path.casefold() if self.case else path

    def match(self, name: str, names: Iterable[str]) -> str | None:
        """The item of `names` that is equivalent to `name`, preferring an exact match."""
        key = self.key(name)
        found = [other for other in names if self.key(other) == key]
        return name if name in found else min(found, default=None)

    def is_within(self, path: str, folder: str) -> bool:
        """Whether the path is the folder, or lies below it."""
        return self.key(f"{path}/").startswith(self.key(f"{folder}/"))


EXACT = Folding()
LOOSEST = Folding(case=True, form=True)
"""Names that differ under this folding are different on every disk."""


def difference(one: str, other: str) -> str:
    """Name what two spellings differ in, for a message: case or Unicode normalization."""
    form = Folding(form=True)
    return "Unicode normalization" if one != other and form.key(one) == form.key(other) else "case"


def folding_of(folder: Path) -> Folding:
    return known_folding(folder) or EXACT


def known_folding(folder: Path) -> Folding | None:
    """Detect a disk's folding from existing names, without writing. None if no name can tell."""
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
    """Detect a disk's folding with a temporary file. If that fails, use the existing names."""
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
    """The absolute path with symlinks resolved, as the disk spells it."""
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
    """The name in the folder's listing that `name` resolves to on this disk, if any."""
    if name in names:
        return name
    return LOOSEST.match(name, names) if os.path.lexists(folder / name) else None


def _finds(folder: Path, names: set[str], respell: Callable[[str], str]) -> bool | None:
    for name in names:
        if (other := respell(name)) != name and os.path.lexists(folder / name):
            return other not in names and os.path.lexists(folder / other)
    return None


def _other_case(name: str) -> str:
    """Swap the case of ASCII letters only, since disks differ on other letters."""
    return os.fsdecode(os.fsencode(name).swapcase())


def _other_form(name: str) -> str:
    composed = unicodedata.normalize("NFC", name)
    return composed if composed != name else unicodedata.normalize("NFD", name)


def _nearest_folder(path: Path) -> Path:
    return next(place for place in (path, *path.parents) if os.path.isdir(place))


def relative_to_root(root: Path, path: str) -> str | None:
    """An absolute path made relative to the root, or None if it is outside the root."""
    real, root = real_path(path), on_disk(root)
    return str(real.relative_to(root)) if root in real.parents else None
