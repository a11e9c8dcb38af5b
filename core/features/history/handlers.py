"""Keeping the search index and the costs up to date."""

import asyncio
import json
import sys
from functools import partial

from ...db import search, usage
from ...db.transaction import Transaction
from ...engine.engine import Engine
from ...model.errors import TurntreeError
from ...protocol.requests import Call, Routes
from . import prices
from .requests import PriceCalls

QUIET_SECONDS = 2

routes = Routes[Engine]()
_rates: dict[tuple[str, str | None], list[prices.Tier]] = {}


@PriceCalls.handler(routes)
async def price(engine: Engine, _request: PriceCalls, _: Call) -> None:
    await price_calls(engine)


async def keep_indexing(engine: Engine) -> None:
    """Index new messages whenever none have arrived for a while."""
    reader, news = engine.reader, asyncio.Event()
    engine.events.subscribers.append(lambda _: news.set())
    while True:
        news.clear()
        newest = search.newest_message(reader)
        await asyncio.sleep(QUIET_SECONDS)
        while search.newest_message(reader) == newest and search.index_is_behind(reader):
            await engine.write(search.index_some)
        await news.wait()


async def price_calls(engine: Engine) -> None:
    """Estimate the cost of the model calls for which the agent reported none."""
    await engine.in_order("pricing", partial(_price_calls, engine))


async def _price_calls(engine: Engine) -> None:
    from importlib.metadata import version  # slow to import

    def save(tx: Transaction) -> None:
        for model, day in wanted:
            usage.price_calls(tx, model, day, _rates[model, day])

    await engine.write(partial(usage.use_price_table, version=version("genai-prices")))
    wanted = usage.unpriced_models(engine.reader)
    if missing := [pair for pair in wanted if pair not in _rates]:
        _rates.update(zip(missing, await _look_up(missing), strict=True))
    await engine.write(save)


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
