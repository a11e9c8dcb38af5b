"""The authors of changes, other than sessions."""

OUTSIDE = "outside"
"""The `author` of a change made while no tool was running."""


TURNTREE = "turntree"
"""The `author` of a change made by a restore."""

GIT = "git"
"""The `author` of what a checkout, a pull or a merge brought in."""

NOT_SESSIONS = (OUTSIDE, TURNTREE, GIT)
