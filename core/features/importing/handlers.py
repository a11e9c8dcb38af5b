"""The request to import the transcripts that agents already have."""

import asyncio
from pathlib import Path

from ...engine.engine import Engine
from ...model.errors import RefusedError
from ...model.events import SessionChanged
from ...model.reports import Imported, Progress
from ...protocol.requests import Call, Routes
from .importer import Importer
from .requests import ImportTranscripts

routes = Routes[Engine]()


@ImportTranscripts.handler(routes)
async def import_transcripts(engine: Engine, request: ImportTranscripts, call: Call) -> Imported:
    importer, paths = Importer(engine, call.root), list(map(Path, request.paths))

    async def run() -> None:
        found = await asyncio.to_thread(importer.survey, paths, request.env)
        for done, each in enumerate(found):
            call.progress(Progress("Importing transcripts", done, len(found)))
            try:
                await importer.read(each)
            except (OSError, RefusedError) as error:
                importer.skip(each.path, error)
        await importer.finish()

    await engine.in_bulk(run)
    engine.events.publish(SessionChanged())
    return Imported(
        tuple(importer.sessions), tuple(importer.skipped), importer.unchanged, importer.damaged
    )
