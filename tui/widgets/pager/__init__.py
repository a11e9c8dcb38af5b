"""The base of the panes that are read: laid out lazily, off the UI's thread, and searchable."""

from .document import Block, Look, Row, Source, Stop
from .pager import Pager

__all__ = ["Block", "Look", "Pager", "Row", "Source", "Stop"]
