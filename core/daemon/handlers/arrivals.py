"""The request to take in sessions from a bundle or a remote."""

import asyncio
from pathlib import Path

from ...config import load_config
from ...remote.inspection import inspect
from ...reports import Received
from ...storage.objects import ObjectStore
from ..intake.arrivals import Arrival
from ..methods import Call, method


@method
async def receive(call: Call, depot: str, commits: list[str]) -> Received:
    source, config = ObjectStore(Path(depot)), load_config(call.daemon.home)
    parcels = [await asyncio.to_thread(inspect, source, commit, config) for commit in commits]
    sessions: dict[str, None] = {}
    added = 0
    for parcel in parcels:
        station = await call.station()
        async with station.exclusive():
            arrival = Arrival(station, source, parcel)
            await arrival.merge()
        sessions |= dict.fromkeys(records.session.id for records in arrival.sessions)
        added += len(arrival.new)
    return Received(tuple(sessions), added)
