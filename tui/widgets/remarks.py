"""Drawing what a diff cannot show: destroyed guarded files, and events in git."""

from collections.abc import Sequence

from rich.cells import cell_len

from turntree.core.model.remarks import Remark, Severity, in_one_row
from turntree.styles.themes import Ink

from ..base.glyphs import Glyphs
from .lines import BOLD, Part

RESTORABLE = ", can be restored"


def sign_of(severity: Severity, ink: Ink, glyphs: Glyphs) -> Part:
    return {
        Severity.NOTE: (glyphs.git, ink.keyword),
        Severity.REBUILDABLE: (glyphs.rebuildable, ink.warning),
        Severity.DESTRUCTIVE: (glyphs.warning, ink.warning + BOLD),
        Severity.LOST: (glyphs.failed, ink.error),
    }[severity]


def in_a_row(remarks: Sequence[Remark], width: int, ink: Ink, glyphs: Glyphs) -> Part:
    """The sign of the worst remark, and as many words as fit."""
    sign, style = sign_of(remarks[0].severity, ink, glyphs)
    room = max(width - 2, 1)
    words = in_one_row(remarks, room)
    if remarks[0].words.endswith(RESTORABLE) and RESTORABLE not in words:
        first = remarks[0]._replace(brief=f"{remarks[0].brief} (restorable)")
        fuller = in_one_row([first, *remarks[1:]], room)
        words = fuller if first.brief in fuller else words
    while cell_len(words) > room > 1:  # wide characters
        words = in_one_row(remarks, len(words) - 1)
    return f"{sign} {words}", style
