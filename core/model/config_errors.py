"""Naming the key at fault in the configuration, which msgspec does not do inside a mapping."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from .errors import ConfigError

_TYPES = {
    "float": "a number",
    "int": "a whole number",
    "str": "text",
    "bool": "true or false",
    "object": "a table",
    "array": "a list",
}


def leaves(table: dict[str, Any], prefix: str = "") -> Iterator[str]:
    """Each value's dotted key."""
    for key, value in table.items():
        if value and isinstance(value, dict):
            yield from leaves(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}"


def explain(settings: dict[str, Any], kind: type[Any], path: Path) -> ConfigError:
    """Narrow the settings down to the one key that gives the same error by itself."""
    from difflib import get_close_matches

    def error_for(keys: list[str], value: Any) -> str | None:
        for key in reversed(keys):
            value = {key: value}
        try:
            msgspec.convert(value, kind)
        except msgspec.ValidationError as error:
            return str(error)
        return None

    keys: list[str] = []
    value: Any = settings
    cause = error_for(keys, value) or ""
    while isinstance(value, dict) and error_for(keys, {}) != cause:
        key = next((k for k in value if error_for([*keys, k], value[k]) == cause), None)
        if key is None:
            break
        keys, value = [*keys, key], value[key]
    name, hint = ".".join(keys), "The settings are listed in docs/configuration.md."
    if "unknown field" not in cause:
        words = re.sub("`([^`]*)`", _in_words, cause.partition(" - at `")[0])
        return ConfigError(f"{path}: {name}: {words[0].lower()}{words[1:]}.", hint)
    defaults = msgspec.to_builtins(kind())
    close = get_close_matches(name, [*defaults, *leaves(defaults)], n=1, cutoff=0.65)
    return ConfigError(
        f"{path}: {name} is not a setting.", f"Did you mean {close[0]}?" if close else hint
    )


def _in_words(types: re.Match[str]) -> str:
    return " or ".join(_TYPES.get(name, name) for name in types[1].split(" | ") if name != "null")
