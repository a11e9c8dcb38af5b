"""The colours and symbols in force, for widgets that draw their own lines."""

from typing import cast

from textual.dom import DOMNode

from turntree.styles.themes import THEMES, Ink

from .base import BaseApp
from .glyphs import Glyphs


def app_of(node: DOMNode) -> BaseApp:
    return cast(BaseApp, node.app)


def ink(node: DOMNode) -> Ink:
    """To redraw when it changes, subscribe to `app.theme_changed_signal`."""
    return THEMES[node.app.theme][1]


def glyphs(node: DOMNode) -> Glyphs:
    return app_of(node).glyphs
