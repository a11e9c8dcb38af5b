"""Telling a secret from an ordinary setting, a placeholder or a piece of code."""

import re

_WORDS = frozenset(
    b"""true false yes no on off none null nil undefined enabled disabled default auto always never
    dev develop development prod production stage staging test testing local localhost preview
    debug info warn warning error critical trace verbose silent json text utf ascii utc en us
    http https ws tcp api app web www v main master public private user username guest root admin
    postgres postgresql mysql mariadb sqlite redis mongo mongodb amqp smtp memory file sync array
    db database cache log logs data tmp docker host internal com org example sample dummy fake
    pass passwd password pwd pw secret token key changeme change me your my here placeholder todo
    redacted xxx string str foo bar required optional include omit same origin
    bearer basic""".split()
)
_PART = re.compile(rb"[a-z]+|[0-9]+|[\x80-\xff]+")
_ANY_MACHINE = re.compile(rb"127\.0\.0\.1|0\.0\.0\.0")
_PLACEHOLDER = re.compile(
    rb"""\$\{.*|\$\(.*|\$[A-Z_][A-Z0-9_]*|\$[a-z_]+|\{\{.*|\#?\{[^{}]*\}?|<[^<>]*>|%(\(\w+\))?s|%\w+%
       | (?i:your[_ -].*|.*[_ -]here|(.*[_-])?x{4,}) | [\w-]{0,12}(\*{3,}|\.\.\.|\xe2\x80\xa6)""",
    re.VERBOSE | re.DOTALL,
)
_CODE = re.compile(
    rb"""[A-Za-z_$][\w$]*((\.|::|->|\?\.)[A-Za-z_]\w*)*[(\[]
         ([\"'`)\]].*|[A-Za-z_.]*([,()\]].*)?|\d+[)\]].*)
       | [A-Za-z_]+(\.[A-Za-z_]+)+(\.[A-Z][A-Z0-9_]*)?!? | [A-Z]+(_[A-Z0-9]+)+
       | [`(\[/^].*[`)\]/(]""",
    re.VERBOSE | re.DOTALL,
)
_RUN = re.compile(rb"[A-Za-z0-9]{12,}")
_SWITCH = re.compile(rb"[a-zA-Z](?=[0-9])|[0-9](?=[a-zA-Z])|[a-z](?=[A-Z])")
_CLASSES = [re.compile(each) for each in (rb"[a-z]", rb"[A-Z]", rb"[0-9]", rb"[!#$%&*+?@^~]")]
_SECRET_NAME = re.compile(
    rb"(pass(word|wd|phrase|code)?|pwd?|secret|key(_base)?|token|salt|pepper|pin|seed|auth|creds"
    rb"|credentials?)[_\d]*\Z",
    re.IGNORECASE,
)


def is_ordinary(value: bytes) -> bool:
    """Whether a value is only common words and short numbers, like `localhost:3000`."""
    parts = _PART.findall(_ANY_MACHINE.sub(b"", value.lower()))
    numbers = [part.rstrip(b"0") for part in parts if part.isdigit()]
    few_digits = len(numbers) <= 3 and sum(map(len, numbers)) <= 5
    return few_digits and all(part in _WORDS or part.isdigit() for part in parts)


def is_placeholder(value: bytes) -> bool:
    return bool(_PLACEHOLDER.fullmatch(value))


def is_code(value: bytes) -> bool:
    """Whether a value is an expression, such as `os.environ.get("KEY")` or `process.env.KEY`."""
    return bool(_CODE.fullmatch(value))


def is_secret_name(name: bytes) -> bool:
    return bool(_SECRET_NAME.search(name))


def looks_random(value: bytes) -> bool:
    if any(len(_SWITCH.findall(run)) >= 4 for run in _RUN.findall(value)):
        return True
    is_one_word = len(value) >= 8 and b" " not in value and b"://" not in value
    return is_one_word and all(each.search(value) for each in _CLASSES)
