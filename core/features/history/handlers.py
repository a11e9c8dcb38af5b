"""Keeping the search index and the costs up to date."""

import asyncio

from ...db import search
from ...engine.engine import Engine
from ...protocol.requests import Call, Routes
from .pricing import price_calls
from .requests import PriceCalls, UpdateIndex

QUIET_SECONDS = 2

routes = Routes[Engine]()


@PriceCalls.handler(routes)
async def price(engine: Engine, _request: PriceCalls, _: Call) -> None:
    await price_calls(engine)


@UpdateIndex.handler(routes)
async def update_index(engine: Engine, _request: UpdateIndex, _: Call) -> None:
    while search.index_is_behind(engine.reader):
        await engine.write(search.index_some)


async def keep_indexing(engine: Engine) -> None:
    """Index messages at moments when none are arriving."""
    reader, news = engine.reader, asyncio.Event()
    engine.events.subscribers.append(lambda _: news.set())
    while True:
        news.clear()
        newest = search.newest_message(reader)
        await asyncio.sleep(QUIET_SECONDS)
        while search.newest_message(reader) == newest and search.index_is_behind(reader):
            await engine.write(search.index_some)
        await news.wait()
