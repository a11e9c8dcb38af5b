"""Words for what is not protected. All of them are escaped and on one line."""

from collections.abc import Iterator

from ..text import byte_size, legible_name, one_line, plural, some
from .guarded import Protection, Unprotected


def unprotected_words(each: Unprotected) -> str:
    """Such as `key.pem (1.2 KB) is not protected: purged from history`."""
    state = "safe only from deletion and replacement"
    state = state if each.safe_from_deletion else "not protected"
    return f"{_sized(each)} {'are' if each.files > 1 else 'is'} {state}: {one_line(each.reason)}"


def guarded_words(protection: Protection) -> str:
    if not protection.files:
        return "No ignored or large file is guarded."
    files = plural(protection.files, "ignored or large file")
    return f"Guarded: {files} ({byte_size(protection.size)})."


def waiting_words(protection: Protection) -> str:
    return f"Not protected until copied, in the background: {plural(protection.waiting, 'file')}."


def rebuildable_words(protection: Protection, most: int = 6) -> str:
    folders = some((each.path for each in protection.rebuildable), most)
    return f"Not saved, as they can be rebuilt: {folders}."


def warning_lines(protection: Protection) -> Iterator[str]:
    """What a step could destroy for good, apart from rebuildable folders."""
    yield from map(one_line, protection.problems)
    yield from (f"{unprotected_words(each)}." for each in protection.at_risk)
    if protection.waiting:
        yield waiting_words(protection)


def protection_brief(protection: Protection) -> str | None:
    """A few words for a bar. None if all is protected, but for rebuildable folders."""
    if protection.problems:
        return "not all is protected"
    if at_risk := protection.at_risk:
        more = f" +{len(at_risk) - 1}" if len(at_risk) > 1 else ""
        partly = all(each.safe_from_deletion for each in at_risk)
        state = "partly protected" if partly else "unprotected"
        return f"{state}: {legible_name(at_risk[0].path)}{more}"
    return f"copying {plural(protection.waiting, 'file')}" if protection.waiting else None


def _sized(each: Unprotected) -> str:
    path = legible_name(each.path)
    size = f" ({byte_size(each.size)})" if each.size else ""
    if each.files and path.endswith("/"):
        return f"{plural(each.files, 'file')} in {'the project' if path == './' else path}{size}"
    return path + size
