"""`doctor`'s account of what is not protected."""

from collections.abc import AsyncIterator
from pathlib import Path

from ...engine.engine import Engine
from ...guard.copier import DISK_FULL, OVER_BUDGET
from ...model.findings import UNPROTECTED, Finding, Verdict
from ...model.protection import guarded_words, rebuildable_words, unprotected_words, waiting_words
from ...model.reports import OnProgress
from ...text import byte_size
from ...workspace.access import TOO_LARGE
from ...workspace.coverage import PURGED
from ..protection.measuring import measure_afresh

HINTS = {
    OVER_BUDGET: "Raise storage.guarded_mb, or list what can be rebuilt in recording.rebuildable.",
    DISK_FULL: "Free some space on the data folder's disk.",
    TOO_LARGE: "A write in place would destroy it. Raise recording.max_file_mb to have it copied.",
    PURGED: "`turntree include` protects it again.",
}


async def check_protection(
    engine: Engine, root: Path, progress: OnProgress
) -> AsyncIterator[Finding]:
    protection = await measure_afresh(engine, root, progress)
    for problem in protection.problems:
        yield Finding(UNPROTECTED, Verdict.PROBLEM, problem)
    if protection.budget_bytes:
        stored, budget = byte_size(protection.stored_bytes), byte_size(protection.budget_bytes)
        used = f"{stored} of {budget} used."
        if protection.stored_bytes > protection.budget_bytes:
            hint = "What a step destroyed stays for storage.safety_days, even over the budget."
            yield Finding("guarded", Verdict.NOTE, f"{guarded_words(protection)} {used}", hint)
        elif protection.stored_bytes:
            yield Finding("guarded", Verdict.OK, f"{guarded_words(protection)} {used}")
        elif protection.files:
            words = guarded_words(protection).replace("Guarded", "To be guarded once recorded")
            yield Finding("guarded", Verdict.OK, words)
    for each in protection.at_risk:
        advice = next((v for reason, v in HINTS.items() if each.reason.startswith(reason)), None)
        yield Finding(UNPROTECTED, Verdict.NOTE, f"{unprotected_words(each)}.", advice)
    if protection.waiting:
        hint = "`turntree checkpoint` waits for them."
        yield Finding(UNPROTECTED, Verdict.NOTE, waiting_words(protection), hint)
    if protection.rebuildable:
        yield Finding("rebuildable", Verdict.OK, rebuildable_words(protection, most=12))
