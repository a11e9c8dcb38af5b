"""Using the app by its keys, from an ordinary test."""

import asyncio
import time
from contextlib import contextmanager

from turntree.tui.shell.app import TurntreeApp
from turntree.tui.shell.main_screen import MainScreen

WIDE, SMALL = (140, 40), (80, 24)


def main_screen(app):
    return next(screen for screen in app.screen_stack if isinstance(screen, MainScreen))


def is_idle(app):
    if len(app.screen_stack) < 2:
        return False
    main = main_screen(app)
    working = any(not worker.is_finished for worker in app.workers)
    return main.detail.settled and main.live.settled and not working


async def until(pilot, condition, what, timeout=60):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting for {what}:\n{text_of(pilot.app)}"
        await asyncio.sleep(0.02)


async def settle(pilot):
    # Twice, as one piece of work may end by posting the message that starts another.
    for _ in range(2):
        await pilot.pause(0)
        await until(pilot, lambda: is_idle(pilot.app), "the app to be idle")


async def press(pilot, *keys):
    for key in keys:
        await pilot.press(key)
        await settle(pilot)


def text_of(app):
    with app._context():  # a scroll bar that has not been painted yet needs the active app
        return "\n".join(strip.text for strip in app.screen._compositor.render_strips())


class Driver:
    """The app runs only during these calls. Each waits for the work that it caused."""

    def __init__(self, runner, pilot):
        self.run, self.pilot, self.app = runner.run, pilot, pilot.app

    @property
    def main(self):
        return main_screen(self.app)

    @property
    def selected(self):
        return self.main.timeline.selected

    @property
    def text(self):
        return text_of(self.app)

    def press(self, *keys):
        self.run(press(self.pilot, *keys))

    def answer(self, text):
        """Type into the dialog that is open, over what it holds, and press Enter."""
        self.run(self.pilot.press("ctrl+e", "ctrl+u", *text))
        self.press("enter")

    def choose(self, words):
        """Take an action from the palette."""
        self.press(":")
        self.answer(words)

    def wait_for(self, text):
        self.wait_until(lambda: text in self.text, repr(text))

    def wait_until(self, condition, what):
        self.run(until(self.pilot, condition, what))
        self.run(settle(self.pilot))

    def screenshot(self):
        async def export():
            return self.app.export_screenshot()

        return self.run(export())

    def messages(self):
        """What the app has said since this was last asked."""
        said = [notification.message for notification in self.app._notifications]
        self.app._notifications.clear()
        return said


@contextmanager
def driving(project, size=WIDE, session=None, failure="", review=False, caller=None):
    """It fails if the app shows an error that the test has not taken with `messages`."""
    with asyncio.Runner() as runner:
        app = TurntreeApp(project, session, failure, review, caller)
        app.NOTIFICATION_TIMEOUT = 3600  # or a busy machine loses a message before it is read
        app.REACTION_SECONDS = 0  # a test has read the screen as soon as it is drawn
        running = app.run_test(size=size)
        pilot = runner.run(running.__aenter__())
        try:
            runner.run(settle(pilot))
            yield Driver(runner, pilot)
            errors = [each.message for each in app._notifications if each.severity == "error"]
            assert not errors, errors
        finally:
            runner.run(running.__aexit__(None, None, None))
