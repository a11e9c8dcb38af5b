"""Leaving the screens that lie over the main one, for a moment in the timeline."""

from typing import Any, Literal

from textual.app import App

from .main import MainScreen


async def go_to_moment(
    app: App[Any], checkpoint: str, then: Literal["conversation", "revert"] = "conversation"
) -> None:
    main = next(screen for screen in app.screen_stack if isinstance(screen, MainScreen))
    found = main.project.load(checkpoint)
    while app.screen is not main:
        await app.pop_screen()
    main.navigation.go_to(found)
    if then == "revert":
        await main.rework.preview("revert", found)
    else:
        main.panes.action_conversation()
