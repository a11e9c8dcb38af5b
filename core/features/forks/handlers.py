"""Making a folder, which the client has filled, a fork of this project."""

from pathlib import Path

from ...db.branches import unused_branch_name
from ...db.conversations import make_current
from ...db.transaction import Transaction
from ...engine.checkpoints import add_checkpoint, move_head
from ...engine.engine import Engine
from ...engine.locked_folder import LockedFolder
from ...engine.transitions import create_session
from ...model.records import NO_AGENT, Checkpoint, Conversation, Folder, Kind, new_id, short
from ...model.reports import Forked
from ...protocol.requests import Call, Routes
from ...workspace.roots import check_root, inode_of
from ..restore.continuations import fork_conversation
from .requests import Fork

routes = Routes[Engine]()


@Fork.handler(routes)
async def fork(engine: Engine, request: Fork, call: Call) -> Forked:
    directory, root, reader = request.directory, Path(request.directory), engine.reader
    check_root(root, engine.config.recording)
    source = reader.get(Checkpoint, request.target)
    await engine.folders.vacate(root)
    record = Folder(
        id=new_id(),
        project=source.project,
        root=directory,
        inode=inode_of(root),
        origin=source.folder,
    )

    def add_folder(tx: Transaction) -> None:
        tx.insert(record)
        move_head(tx, record.id, source.id)

    async def start(folder: LockedFolder) -> Forked:
        await folder.look(full=True, progress=call.progress)
        continued = await fork_conversation(reader, source, root, request.env)
        observation = folder.observe()

        def save(tx: Transaction) -> Checkpoint:
            parent = tx.find(Conversation, source.conversation)
            agent, origin = (parent.agent, parent.session) if parent else (NO_AGENT, source.session)
            session = create_session(tx, record, agent, f"Fork {root.name}", origin).id
            if conversation := continued.save(tx, record, session):
                make_current(tx, session, conversation)
            label = f"Fork of {short(source.id)} in {directory}"
            branch = unused_branch_name(tx, source.project, root.name)
            return add_checkpoint(
                tx, observation, Kind.MANUAL, label, session, new_branch=branch, pinned=True
            )

        first = await folder.write(save, durable=True)
        return Forked(
            session=first.session,
            directory=directory,
            resume=continued.resume(reader, root),
            checkpoint=first.id,
            branch=first.branch,
        )

    await engine.write(add_folder)
    try:
        return await engine.lock(await engine.folders.of(record.id), start)
    except Exception:
        await engine.folders.remove(record.id, lambda tx: tx.delete(Folder, id=record.id))
        raise
