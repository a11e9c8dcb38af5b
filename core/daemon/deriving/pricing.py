"""Estimating what model calls cost where the agent has not said, once someone asks."""

import asyncio
import json
import sys
from typing import TYPE_CHECKING

from ...db import rows
from ...db.usage import UNPRICED
from ...features.context import prices
from ...model.errors import TurntreeError

if TYPE_CHECKING:
    from ..services import Daemon

_APPLY = f"""
UPDATE model_calls SET estimated = 1,
    cost_usd = (input * ?4 + output * ?5 + cache_read * ?6 + cache_write * ?7) / 1e6
WHERE {UNPRICED} AND model = ?1 AND date(at) IS ?2 AND input + cache_read + cache_write > ?3
"""
_UNKNOWN = f"UPDATE model_calls SET estimated = 1 WHERE {UNPRICED} AND model = ? AND date(at) IS ?"

_rates: dict[tuple[str, str | None], list[prices.Tier]] = {}
_one_at_a_time = asyncio.Lock()


async def price_calls(daemon: "Daemon") -> None:
    async with _one_at_a_time:
        await _retry_unknown_after_upgrade(daemon)
        sql = f"SELECT DISTINCT model, date(at) FROM model_calls WHERE {UNPRICED}"
        wanted = [(rows.text(model), day) for model, day in daemon.reader.rows(sql)]
        if missing := [pair for pair in wanted if pair not in _rates]:
            _rates.update(zip(missing, await _look_up(missing), strict=True))
        async with daemon.writer.transaction() as write:
            for pair in wanted:
                for tier in reversed(_rates[pair]):
                    await write.execute(_APPLY, *pair, *tier)
                await write.execute(_UNKNOWN, *pair)


async def _retry_unknown_after_upgrade(daemon: "Daemon") -> None:
    from importlib.metadata import version  # slow to import

    table = version("genai-prices")
    if daemon.reader.value("SELECT version FROM price_table") != table:
        async with daemon.writer.transaction() as write:
            await write.execute("UPDATE model_calls SET estimated = 0 WHERE cost_usd IS NULL")
            await write.execute("UPDATE price_table SET version = ?", table)


async def _look_up(pairs: list[tuple[str, str | None]]) -> list[list[prices.Tier]]:
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-P", "-m", prices.__name__, stdin=pipe, stdout=pipe, stderr=pipe
    )
    answer, complaint = await process.communicate(json.dumps(pairs).encode())
    if process.returncode:
        cause = complaint.decode(errors="replace").strip().rpartition("\n")[2]
        raise TurntreeError(f"The price table cannot be read: {cause}")
    found: list[list[prices.Tier]] = json.loads(answer)
    return found
