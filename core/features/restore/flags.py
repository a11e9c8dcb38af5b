"""The flags that a session's agent is resumed with."""

from pathlib import Path

from ...agents.registry import adapter
from ...agents.resumed_flags import ResumedFlags, resumed_flags
from ...db.folders import off_limits
from ...db.reader import Reader
from ...model.opening import StoredLaunch
from ...model.records import Folder


def flags_for(reader: Reader, session: str, agent: str, root: Path) -> ResumedFlags:
    """`root` is the folder to resume in, which need not be the session's."""
    syntax = adapter(agent).syntax
    launch = reader.first(StoredLaunch, session=session, agent=agent)
    if launch is None:
        return ResumedFlags(syntax)
    folder, original = reader.first(Folder, root=str(root)), reader.find(Folder, launch.folder)
    if folder and folder.id == launch.folder:
        return resumed_flags(syntax, launch, root, (), elsewhere=False)
    barred = [*off_limits(reader, folder), Path(original.root if original else launch.root)]
    return resumed_flags(syntax, launch, root, barred, elsewhere=True)
