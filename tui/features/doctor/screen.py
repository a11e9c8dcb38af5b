"""The dialog that lists `doctor`'s findings, the worst first, and offers to repair."""

from collections.abc import Callable, Iterator
from textwrap import wrap

from turntree.core.model.findings import Diagnosis, Verdict
from turntree.core.text import one_line

from ...base.app import app_of, ink
from ...widgets.dialogs import TextDialog
from ...widgets.lines import BLANK, BOLD, PLAIN, Line


class DoctorScreen(TextDialog):
    SCOPES = ("findings", "dialog")

    def __init__(
        self, diagnosis: Diagnosis, self_test: Callable[[], object], if_ok: str = ""
    ) -> None:
        if_ok = if_ok or diagnosis.all_clear
        super().__init__(if_ok if diagnosis.ok else "Something needs your attention")
        self._self_test = self_test
        self._findings = sorted(diagnosis.findings, key=lambda f: -list(Verdict).index(f.verdict))

    def action_self_test(self) -> None:
        self.action_close()
        self._self_test()

    def lines(self, width: int) -> Iterator[Line]:
        style, key = ink(self), app_of(self).keymap.key("dialog.confirm")
        colours = {
            Verdict.OK: style.muted,
            Verdict.NOTE: style.warning,
            Verdict.REPAIRED: style.added,
            Verdict.PROBLEM: style.error,
        }
        verdicts = max(len(each.verdict) for each in self._findings) + 2
        names = max(len(each.check) for each in self._findings) + 2
        yield BLANK
        for each in self._findings:
            margin = [
                (f"{each.verdict:<{verdicts}}", colours[each.verdict]),
                (f"{each.check:<{names}}", BOLD),
            ]
            fix = each.fix and f"Press {key} to repair: {each.fix}"
            for words, colour in (each.message, PLAIN), (each.hint, style.muted), (fix, style.info):
                for row in wrap(one_line(words or ""), max(width - verdicts - names, 10)):
                    yield [*margin, (row, colour)], ()
                    margin = [(" " * (verdicts + names), PLAIN)]
        yield BLANK


class RepairScreen(DoctorScreen):
    def __init__(
        self, diagnosis: Diagnosis, self_test: Callable[[], object], repair: Callable[[], object]
    ) -> None:
        super().__init__(diagnosis, self_test)
        self._repair = repair

    def action_confirm(self) -> None:
        self.action_close()
        self._repair()
