"""Tokens and cost, added up. Each model call is one row, so each counts once."""

from enum import StrEnum, auto

from msgspec import Struct

from ..model.records import Tokens
from ..text import cost
from .reader import Reader

UNPRICED = "cost_usd IS NULL AND NOT estimated"
"""A call that has been looked up in vain has `estimated` set, and still no cost."""


class Grouping(StrEnum):
    DAY = auto()
    MODEL = auto()
    SESSION = auto()
    PROJECT = auto()


class Usage(Struct, frozen=True, kw_only=True):
    key: str
    """The day in local time, the model, the session's id or the project's root."""
    title: str = ""
    calls: int
    tokens: Tokens
    cost_usd: float | None
    """None if the price of any call is unknown."""
    known_cost_usd: float
    estimated: bool

    @property
    def cost(self) -> str:
        known = cost(self.known_cost_usd, self.estimated)
        if self.cost_usd is None:
            return f"{known} + {cost(None)}" if self.known_cost_usd else cost(None)
        return known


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
    """One project's or, given None, every project's. Days are in order; the rest, dearest first."""
    sql = _SUMS.format(
        key=_KEYS[by],
        title="s.title" if by is Grouping.SESSION else "''",
        where="?1 IS NULL" if project is None else "s.project = ?1",
        order="1" if by is Grouping.DAY else "known_cost_usd DESC, calls DESC, 1",
    )
    return reader.query(Usage, sql, project)
