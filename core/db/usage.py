"""Tokens and cost, added up. Each model call is one row, so each counts once."""

from enum import StrEnum, auto

from ..model.records import Tokens
from ..model.usage import Usage, UsageReport
from .reader import Reader

UNPRICED = "cost_usd IS NULL AND NOT estimated"
"""A call that has been looked up in vain has `estimated` set, and still no cost."""


class Grouping(StrEnum):
    DAY = auto()
    MODEL = auto()
    SESSION = auto()
    PROJECT = auto()


_NOTHING = Usage(
    key="total", calls=0, tokens=Tokens(), cost_usd=0, known_cost_usd=0, estimated=False
)
_KEYS = {
    None: "'total'",
    Grouping.DAY: "coalesce(date(m.at, 'localtime'), date(s.created_at, 'localtime'))",
    Grouping.MODEL: "m.model",
    Grouping.SESSION: "s.id",
    Grouping.PROJECT: "(SELECT root FROM folders WHERE project = s.project ORDER BY rowid)",
}
_SUMS = """
SELECT {key} AS key, {title} AS title, count(*) AS calls,
    json_object(
        'input', sum(input), 'output', sum(output),
        'cache_read', sum(cache_read), 'cache_write', sum(cache_write)
    ) AS tokens,
    iif(count(*) = count(cost_usd), round(total(cost_usd), 9), NULL) AS cost_usd,
    round(total(cost_usd), 9) AS known_cost_usd,
    max(estimated AND cost_usd IS NOT NULL) AS estimated
FROM sessions s JOIN model_calls m ON m.session = s.id
WHERE {where} GROUP BY 1 ORDER BY {order}
"""


def usage(reader: Reader, project: str | None, by: Grouping | None) -> list[Usage]:
    """One project's or, given None, every project's. Days are in order; the rest, by cost."""
    sql = _SUMS.format(
        key=_KEYS[by],
        title="s.title" if by is Grouping.SESSION else "''",
        where="?1 IS NULL" if project is None else "s.project = ?1",
        order="1" if by is Grouping.DAY else "known_cost_usd DESC, calls DESC, 1",
    )
    return reader.query(Usage, sql, project)


def usage_report(reader: Reader, project: str | None) -> UsageReport:
    [total] = usage(reader, project, None) or [_NOTHING]
    return UsageReport(total, *(usage(reader, project, by) for by in Grouping))


def has_unpriced_calls(reader: Reader) -> bool:
    return bool(reader.value(f"SELECT 1 FROM model_calls WHERE {UNPRICED} LIMIT 1"))
