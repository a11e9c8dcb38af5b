"""A searchable, scrolling text pane that is laid out lazily, off the UI's thread."""

from .document import Block, Canvas, Row, Source, Stop
from .pager import Pager

__all__ = ["Block", "Canvas", "Pager", "Row", "Source", "Stop"]
