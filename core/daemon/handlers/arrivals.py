"""The request to take in sessions from a bundle or a remote."""

import asyncio
from pathlib import Path

from ...features.sharing.inspection import inspect
from ...model.config import load_config
from ...model.reports import Received
from ...objects.store import ObjectStore
from ..intake.arrivals import Arrival
from ..methods import Call, method


@method
async def receive(call: Call, staging_repo: str, commits: list[str]) -> Received:
    source, config = ObjectStore(Path(staging_repo)), load_config(call.daemon.home)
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
