"""The request that makes a folder, which the client has filled, a fork of this project."""

from pathlib import Path

from ...db.tree import unused_branch_name
from ...model.records import (
    NO_AGENT,
    Checkpoint,
    Conversation,
    Folder,
    Kind,
    Session,
    new_id,
    short,
)
from ...model.reports import Forked
from ...workspace.known_roots import inode_of
from ...workspace.roots import check_root
from ..checkpoints import record, sight
from ..methods import Call, method
from ..restoring.continuations import fork_conversation


@method
async def fork(call: Call, target: str, directory: str, env: dict[str, str]) -> Forked:
    daemon, root = call.daemon, Path(directory)
    reader = daemon.reader
    check_root(root, daemon.config.recording)
    await daemon.settle(call.root)
    source = reader.get(Checkpoint, target)
    if earlier := reader.first(Folder, root=directory):
        await daemon.stations.retire(earlier)
    folder = Folder(
        id=new_id(),
        project=source.project,
        root=directory,
        head=source.id,
        inode=inode_of(root),
        origin=source.folder,
    )
    await daemon.writer.insert(folder)
    talk = reader.find(Conversation, source.conversation)
    session = None
    try:
        station = await daemon.stations.of(folder.id)
        async with station.exclusive():
            await station.look(full=True, progress=call.progress)
            session = await daemon.interpreter.create(
                station,
                talk.agent if talk else NO_AGENT,
                f"Fork {root.name}",
                talk.session if talk else source.session,
            )
            continued = await fork_conversation(daemon, source, root, env, session.id)
            await daemon.writer.update(Session, session.id, conversation=continued.conversation)
            start = await record(
                station,
                sight(station),
                Kind.MANUAL,
                f"Fork of {short(source.id)} in {directory}",
                session.id,
                new_branch=unused_branch_name(reader, source.project, root.name),
                pinned=True,
            )
    except Exception:
        async with daemon.writer.transaction() as write:
            await write.execute("DELETE FROM sessions WHERE id = ?", session and session.id)
        await daemon.stations.forget(folder)
        raise
    return Forked(
        session=session.id,
        directory=directory,
        resume=continued.resume,
        checkpoint=start.id,
        branch=start.branch,
    )
