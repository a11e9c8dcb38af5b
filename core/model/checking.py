"""Checking the types of a public call's arguments, so that the error names the wrong one."""

import inspect
import reprlib
from collections.abc import Callable
from enum import Enum
from functools import wraps
from types import NoneType, UnionType
from typing import Any, TypeVar, get_args

from .errors import RefusedError

Class = TypeVar("Class", bound=type)


def checked(cls: Class) -> Class:
    """Check public methods' arguments against their annotations, where those are plain classes."""
    for name, member in list(vars(cls).items()):
        if inspect.isfunction(member) and not name.startswith("_"):
            setattr(cls, name, _checking(member))
    return cls


def wrong(name: str, wanted: str, value: object) -> RefusedError:
    hint = "Pass its `id`." if hasattr(value, "id") else None
    shown = f"a {type(value).__name__}" if hint else reprlib.repr(value)
    return RefusedError(f"`{name}` takes {wanted}, not {shown}.", hint)


def _checking(method: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(method)
    def call(*values: Any, **named: Any) -> Any:
        positional = method.__code__.co_varnames[: method.__code__.co_argcount]
        for name, value in (*zip(positional, values, strict=False), *named.items()):
            _check(name, value, method.__annotations__.get(name, Any))
        return method(*values, **named)

    return call


def _check(name: str, value: object, annotation: Any) -> None:
    kinds = get_args(annotation) if isinstance(annotation, UnionType) else (annotation,)
    plain = all(isinstance(kind, type) and kind is not Any for kind in kinds)
    if plain and not any(_fits(value, kind) for kind in kinds):
        raise wrong(name, " or ".join(map(_describe, kinds)), value)


def _fits(value: object, kind: type) -> bool:
    if issubclass(kind, Enum):
        return value in list(kind)
    if isinstance(value, bool):
        return kind is bool
    return isinstance(value, (int, float) if kind is float else kind)


def _describe(kind: type) -> str:
    if issubclass(kind, Enum):
        return " or ".join(repr(member.value) for member in kind)
    return "None" if kind is NoneType else kind.__name__
