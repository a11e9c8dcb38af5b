"""A step's label, which names each tool, file and command once."""

import re
from collections.abc import Iterable
from typing import NamedTuple

LABELLED_CALLS = 3

_EDIT = re.compile(r"([A-Z]\w*) (\S*[./]\S+)")
_MORE = re.compile(r"; and \d+ more\Z")


class LabelledCall(NamedTuple):
    tool: str
    subjects: tuple[str, ...]
    are_paths: bool


def label_for(calls: Iterable[LabelledCall]) -> str:
    """Such as `Edit a.py, b.py; Bash make`. `git_moves` relies on a `;` after each command."""
    seen: set[tuple[str, str]] = set()
    distinct = []
    for call in calls:
        owner = "" if call.are_paths else call.tool
        new = tuple(each for each in dict.fromkeys(call.subjects) if (owner, each) not in seen)
        seen.update((owner, each) for each in new)
        distinct += [call._replace(subjects=new)] if new else []
    by_tool: dict[tuple[str, bool], list[str]] = {}
    for call in distinct[:LABELLED_CALLS]:
        by_tool.setdefault((call.tool, call.are_paths), []).extend(filter(None, call.subjects))
    parts = [
        f"{tool} {(', ' if are_paths else '; ').join(subjects)}".strip()
        for (tool, are_paths), subjects in by_tool.items()
    ]
    more = len(distinct) - LABELLED_CALLS
    return "; ".join([*parts, f"and {more} more"] if more > 0 else parts)


def without_repeats(label: str) -> str:
    """For showing a stored label. Earlier releases wrote `Edit a.py; Edit a.py; Edit b.py`."""
    calls = _MORE.sub("", label)
    edits = [_EDIT.fullmatch(part) for part in calls.split("; ")]
    if not all(edits):
        return label
    tidy = label_for(LabelledCall(each[1], (each[2],), True) for each in edits if each)
    return tidy + label[len(calls) :]
