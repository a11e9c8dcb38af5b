"""A mark names one change to a file, such as a line that was added, as a single integer.

Its high bits are the number of the version that made the change. A line is known by the mark of
its addition, so that is also where to find its text.
"""

_BITS = 32
_LOW = (1 << _BITS) - 1

EXISTENCE, MODE, NAME = _LOW, _LOW - 1, _LOW - 2
"""The low bits of the changes that are not to lines."""


def mark(version: int, number: int) -> int:
    return version << _BITS | number


def addition(version: int, line: int) -> int:
    """`line` counts from 0, in that version."""
    return version << _BITS | line << 1


def removal(version: int, line: int = 0) -> int:
    """`line` counts from 0, in the version before."""
    return version << _BITS | line << 1 | 1


def version_of(mark: int) -> int:
    return mark >> _BITS


def number_of(mark: int) -> int:
    return mark & _LOW


def line_of(mark: int) -> int:
    return (mark & _LOW) >> 1
