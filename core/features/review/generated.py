"""Telling the files that programs write, such as lock files, from those that people read."""

import re

_NAMES = re.compile(
    r"""(^|/)(
        [^/]*[.-]lock(\.json|\.ya?ml|\.hcl|b|file)? | go\.sum | go\.work\.sum | npm-shrinkwrap\.json
        | Package\.resolved | [^/]*\.(min\.js|min\.css|js\.map|css\.map|snap|pbxproj|pb\.go|g\.dart)
        | [^/]*_pb2(_grpc)?\.pyi? | [^/]*[._](generated|freezed)\.[^/]+
    )$ | (^|/)(__snapshots__|__generated__|node_modules)/""",
    re.VERBOSE,
)
_HEADER = re.compile(
    rb"^\W*(@generated\b|(this file|code) (is |was )?(auto(matically )?-?)?generated"
    rb"|auto-?generated|generated (by|from)\b)",
    re.IGNORECASE,
)
_HEADER_LINES = 5


def is_generated(path: str, lines: list[bytes]) -> bool:
    return bool(_NAMES.search(path)) or any(_HEADER.match(x[:200]) for x in lines[:_HEADER_LINES])
