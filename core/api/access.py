"""How the rest of this package gets from a `Project` to its `Access`."""

import copy
from collections.abc import Callable
from typing import Concatenate, ParamSpec, TypeVar

from ..db.reader import Reader
from ..db.usage import has_unpriced_calls
from ..features.access import Access
from ..features.history.requests import PriceCalls
from ..model.config import Config

Same = TypeVar("Same", bound="Connected")
Result = TypeVar("Result")
Rest = ParamSpec("Rest")


class Connected:
    """The base of the API's classes."""

    _access: Access


def access(project: Connected) -> Access:
    return project._access


def on_project(
    function: Callable[Concatenate[Access, Rest], Result],
) -> Callable[Concatenate[Connected, Rest], Result]:
    """A feature's function, taking a project in place of its `Access`."""
    return lambda project, /, *values, **named: function(access(project), *values, **named)


def on_reader(
    query: Callable[Concatenate[Reader, Rest], Result],
) -> Callable[Concatenate[Connected, Rest], Result]:
    """A query, taking a project in place of its reader."""
    return on_project(lambda here, /, *values, **named: query(here.reader, *values, **named))


def in_project(
    query: Callable[Concatenate[Reader, str, Rest], Result],
) -> Callable[Concatenate[Connected, Rest], Result]:
    """A query, taking a project in place of its reader and its id."""
    return on_project(
        lambda here, /, *rest, **named: query(here.reader, here.project, *rest, **named)
    )


def without_waiting(project: Same) -> Same:
    """A copy whose reads do not wait for the daemon. Use it after settling, or with events."""
    clone = copy.copy(project)
    clone._access = copy.copy(project._access)
    clone._access.waits = False
    return clone


def settings(project: Connected) -> Config:
    return access(project).config


def price_calls(project: Connected) -> None:
    """Have the cost of any new model calls estimated. Call it before reading costs."""
    access(project).catch_up()
    if has_unpriced_calls(access(project).reader):
        access(project).client.call(PriceCalls())


relative_paths = on_project(Access.relatives)
