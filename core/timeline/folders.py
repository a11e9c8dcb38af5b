"""Which working folder a directory belongs to."""

from pathlib import Path

from ..model import Folder
from ..storage.reader import Reader
from ..workspace.roots import find_root


def root_for(reader: Reader, directory: Path) -> Path:
    enclosing = [str(path) for path in (directory, *directory.parents)]
    known = reader.all(Folder, f"root IN ({', '.join('?' * len(enclosing))})", *enclosing)
    return find_root(directory, [Path(folder.root) for folder in known])
