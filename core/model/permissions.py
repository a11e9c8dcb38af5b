"""Formatting an agent's request for permission, for the user to read."""

import json

from ..text import legible, legible_name
from .reports import Output


def spell_out(request: Output) -> str:
    """All of a request's arguments, legibly. Nothing is cut, as what is left out could matter."""
    lines = []
    for name, value in (request.arguments or {}).items():
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        first, *rest = legible(text).rstrip("\n").split("\n")
        lines += [f"{legible_name(name)}:{'' if rest else f' {first}'}"]
        lines += [f"  {line}" for line in (first, *rest)] if rest else []
    return "\n".join(lines) or legible(request.text)
