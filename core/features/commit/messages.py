"""Drafting a commit's message from its prompts."""

import posixpath
import re
import textwrap
from collections.abc import Sequence

from ...model.errors import RefusedError
from ...text import legible, legible_name, plural, shorten
from ..sharing.gate import secrets

WIDTH = 72
LONGEST_PROMPT = 1500
MOST_PROMPTS = 20
REDACTED = "[redacted]"

_SCANNED = 8 * LONGEST_PROMPT
_MARKUP = re.compile(r"^(?:(?:[#>*•]+|-+(?![\w-])|\d+[.)](?= )|(?:fixup|squash|amend)!)\s*)+")
_FENCED = re.compile(r"^\s*```.*?(?:^\s*```|\Z)", re.M | re.S)
# git drops a line that starts with `#` in a later amend, and ends a mailed message at `---`.
_MEANINGFUL_TO_GIT = re.compile(r"^(?=#|---|diff -)", re.M)
_TOKEN = re.compile(r"[A-Za-z0-9+/_-]{20,}(?:\.[A-Za-z0-9_-]{16,})*=*")
_SWITCH = re.compile(r"[a-zA-Z](?=\d)|\d(?=[a-zA-Z])|[a-z](?=[A-Z])")
_HASH = re.compile(r"\b[0-9a-f][0-9a-f-]{6,}\b")
_NAMES_A_SECRET = re.compile(r"key|token|secret|passw|credential|auth|hook|dsn", re.I)
_SAYS_NOTHING = re.compile(
    r"(?:\b(?:y|yes|yep|ok|okay|sure|please|thanks|continue|proceed|go|on|ahead|do|it)\b\W*)+", re.I
)


def draft(prompts: Sequence[str], paths: Sequence[str]) -> str:
    texts = _presentable(prompts)
    subject = next(filter(None, map(_subject, texts)), None) or _update(paths)
    if len(texts) == 1:
        first, _, rest = texts[0].partition("\n")
        texts = [rest.strip("\n") if _MARKUP.sub("", first).strip() == subject else texts[0]]
    return _joined(subject, _body(texts))


def numbered(message: str, number: int, total: int, prompts: Sequence[str]) -> str:
    """The user's one message for one of several commits, which its prompts tell apart."""
    subject, _, rest = message.partition("\n")
    return _joined(f"{subject} ({number}/{total})", rest.strip("\n"), _body(_presentable(prompts)))


def checked(message: str) -> str:
    if not message.strip() or "\0" in message:
        fault = "has a NUL character" if message.strip() else "is empty"
        raise RefusedError(f"Nothing was committed, as a message {fault}.")
    return message.strip()


def _presentable(prompts: Sequence[str]) -> list[str]:
    texts = (_without_secrets(prompt).strip() for prompt in dict.fromkeys(prompts))
    return [shorten(text, LONGEST_PROMPT) for text in texts if text and not _says_nothing(text)]


def _says_nothing(text: str) -> bool:
    return len(text) < WIDTH and bool(_SAYS_NOTHING.fullmatch(text))


def _without_secrets(prompt: str) -> str:
    text = re.sub("\r\n?", "\n", prompt[:_SCANNED])
    if len(prompt) > _SCANNED:  # the start of a secret would not be recognised
        text = f"{text.rpartition(' ')[0]}…"
    data = text.encode(errors="replace")
    kept, end = list[bytes](), 0
    # Providers' rules take seconds to compile, so any word that looks like a key goes instead.
    for found in secrets.find(data, with_providers=False):
        kept += data[end : found.start], REDACTED.encode()
        end = found.end
    text = b"".join([*kept, data[end:]]).decode(errors="replace")
    keeps_hashes = not _NAMES_A_SECRET.search(text)
    return legible(_TOKEN.sub(lambda m: REDACTED if _is_random(m[0], keeps_hashes) else m[0], text))


def _is_random(word: str, keeps_hashes: bool) -> bool:
    """Keys switch between cases and digits far more often than names and paths do."""
    switches = len(_SWITCH.findall(_HASH.sub("", word) if keeps_hashes else word))
    return switches >= min(len(word) / (5 if re.search(r"\d", word) else 3.5), 12)


def _subject(text: str) -> str | None:
    lines = (
        " ".join(_MARKUP.sub("", e.strip()).split()) for e in _FENCED.sub("", text).split("\n")
    )
    line = next((each for each in lines if re.search(r"\w", each)), None)
    if line is None or len(line) <= WIDTH:
        return line
    if sentence := re.match(rf"(.{{12,{WIDTH}}}?)[.!?] ", line):
        return sentence[1]
    start = line[:WIDTH].rpartition(" ")[0].rstrip(",;:")
    return f"{start}…" if len(start) > WIDTH // 2 else shorten(line, WIDTH)


def _update(paths: Sequence[str]) -> str:
    named = f"Update {', '.join(legible_name(posixpath.basename(path)) for path in paths)}"
    return named if len(named) <= WIDTH else f"Update {plural(len(paths), 'file')}"


def _body(texts: Sequence[str]) -> str:
    if len(texts) == 1:
        return _MEANINGFUL_TO_GIT.sub(" ", _wrapped(texts[0], WIDTH))
    items = [f"-{textwrap.indent(_wrapped(e, WIDTH - 2), '  ')[1:]}" for e in texts[:MOST_PROMPTS]]
    if (more := len(texts) - MOST_PROMPTS) > 0:
        items.append(f"- and {plural(more, 'more prompt')}")
    return "\n".join(items)


def _wrapped(text: str, width: int) -> str:
    wrapper = textwrap.TextWrapper(width, break_long_words=False, break_on_hyphens=False)
    return "\n".join(wrapper.fill(line) for line in text.split("\n"))


def _joined(*paragraphs: str) -> str:
    return "\n\n".join(filter(None, paragraphs))
