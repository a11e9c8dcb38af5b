"""Rates from genai-prices' bundled table, which is never updated over the network.

The table takes over a second and 70 MB to load, so the daemon asks a short-lived process:
`python -m turntree.core.features.history.prices` maps each model and day to its rates.
"""

import json
import sys
from datetime import UTC, datetime
from typing import Any

Tier = tuple[int, float, float, float, float]
"""An input-token threshold, then dollars per million: input, output, cache read, cache write."""


def tiers(model: str, day: str | None) -> list[Tier]:
    """Empty for a model that the table does not know."""
    from genai_prices import Usage, calc_price

    when = datetime.fromisoformat(f"{day}T12:00+00:00") if day else datetime.now(UTC)
    try:
        found = calc_price(Usage(), model.rpartition("/")[2], genai_request_timestamp=when)
    except LookupError:
        return []
    given = [
        getattr(found.model_price, f"{name}_mtok", None)
        for name in ("input", "output", "cache_read", "cache_write")
    ]
    if given[0] is None or given[1] is None:
        return []
    rates = [given[0] if rate is None else rate for rate in given]
    starts = sorted({-1, *(tier.start for rate in rates for tier in getattr(rate, "tiers", ()))})
    return [
        (start, _at(rates[0], start), _at(rates[1], start), *(_at(r, start) for r in rates[2:]))  # type: ignore[misc]
        for start in starts
    ]


def _at(rate: Any, start: int) -> float:
    reached = [tier.price for tier in getattr(rate, "tiers", ()) if tier.start <= start]
    return float(reached[-1] if reached else getattr(rate, "base", rate))


if __name__ == "__main__":
    json.dump([tiers(model, day) for model, day in json.load(sys.stdin)], sys.stdout)
