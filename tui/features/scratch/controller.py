"""Opening a shell in a scratch copy of the selected checkpoint."""

from ..controller import Controller


class ScratchController(Controller):
    SCOPES = ("explore",)

    why_not_shell = Controller.needs_files

    def action_shell(self) -> None:
        self.work.run_turntree("shell", self.selected.id)
