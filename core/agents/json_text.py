"""Adding to and removing from a JSON text without touching the rest of its bytes."""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

Route = Sequence[str | int]

_STRING_OR_COMMENT = re.compile(r'"(?:[^"\\\n]|\\.)*"|(//[^\r\n]*|/\*.*?\*/)', re.DOTALL)
_SEPARATORS = re.compile(r"[\s,:]*")
_FILLED = " "
"""The marker that `append` puts after the bracket of an existing, empty container."""
_read_value = json.JSONDecoder().raw_decode


class _Item(NamedTuple):
    key: str | int
    start: int
    value: int
    end: int


def without_comments(text: str) -> str:
    """The text with its comments blanked, so that every position stays the same."""
    return _STRING_OR_COMMENT.sub(
        lambda match: re.sub(r"[^\r\n]", " ", match[0]) if match[1] else match[0], text
    )


def append(text: str, route: Route, value: Any, key: str | None = None) -> str:
    """Add to the end of the array or, given a key, the object at `route`, in the text's style."""
    plain = without_comments(text)
    container = _locate(plain, route)
    items = _items(plain, container.value)
    entry = "" if key is None else f"{json.dumps(key)}: "
    if not items:
        at = container.value + 1
        return text[:at] + _FILLED + entry + json.dumps(value) + text[at:]
    margin = re.search(r"\r?\n[ \t]*\Z", plain[container.value : items[0].start])
    if margin:
        unit = re.search(r"\n([ \t]+)\S", plain)
        lines = json.dumps(value, indent=unit[1] if unit else "")
        entry = margin[0] + entry + lines.replace("\n", margin[0])
    else:
        entry = " " + entry + json.dumps(value)
    return f"{text[: items[-1].end]},{entry}{text[items[-1].end :]}"


def remove(text: str, route: Route) -> str:
    """Take out the item at `route`. This is the exact reverse of `append`."""
    plain = without_comments(text)
    item = _locate(plain, route)
    items = _items(plain, _locate(plain, route[:-1]).value)
    if len(items) == 1:
        filled = was_empty(text, route[:-1])
        return text[: item.start - filled * len(_FILLED)] + text[item.end :]
    if item == items[0]:
        comma = plain.index(",", item.end)
        return text[: item.start] + text[item.end : comma] + text[comma + 1 :].lstrip()
    comma = plain.rindex(",", 0, item.start)
    comments = text[comma + 1 : item.start]
    return text[:comma] + (comments if comments.strip() else "") + text[item.end :]


def was_empty(text: str, route: Route) -> bool:
    """Whether a container was there, and empty, before `append` gave it its first item."""
    plain = without_comments(text)
    inside = _locate(plain, route).value + 1
    return text[inside : _skip(plain, inside)] == _FILLED


def _locate(plain: str, route: Route) -> _Item:
    start = _skip(plain, 0)
    item = _Item("", start, start, len(plain.rstrip()))
    for key in route:
        item = {each.key: each for each in _items(plain, item.value)}[key]
    return item


def _items(plain: str, opening: int) -> list[_Item]:
    items: list[_Item] = []
    start = _skip(plain, opening + 1)
    while plain[start] not in "]}":
        key, value = len(items), start
        if plain[opening] == "{":
            key, after = _read_value(plain, start)
            value = _skip(plain, after)
        end = _read_value(plain, value)[1]
        items.append(_Item(key, start, value, end))
        start = _skip(plain, end)
    return items


def _skip(plain: str, position: int) -> int:
    match = _SEPARATORS.match(plain, position)
    return match.end() if match else position
