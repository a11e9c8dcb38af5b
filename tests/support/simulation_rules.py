"""What must hold in every interleaving, judged from what the simulated agents and user did."""

import logging
from collections import Counter, defaultdict
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path

from turntree.core.db.reader import Reader
from turntree.core.guard.store import GuardStore
from turntree.core.model.errors import StoreError, TurntreeError
from turntree.core.model.events import CheckpointTaken, Restored
from turntree.core.model.records import (
    Checkpoint,
    Conversation,
    Folder,
    Message,
    Operation,
    Run,
    Session,
    now,
)
from turntree.core.objects.snapshots import list_folder
from turntree.core.objects.store import ObjectStore, object_id

LONGEST_WAIT = 1.5
"""In simulated seconds. A hook's own work takes far less, and a locked database twice as long."""
NEVER = float("inf")

WITHOUT_RUN = """SELECT id FROM sessions s WHERE state != 'paused' AND (state = 'running') !=
                 (SELECT count(*) FROM runs WHERE session = s.id AND state = 'running')"""


class GuardedFiles:
    """The ignored files, each version of which is unlike any other."""

    def __init__(self):
        self._numbers, self.destroyed = count(), set()

    def write(self, path):
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"ignored {next(self._numbers)}\n")

    def destroy(self, path, delete):
        if not path.exists():
            return self.write(path)
        self.destroyed.add(path.read_bytes())
        return path.unlink() if delete else self.write(path)

    def lost(self, state):
        """Those that an agent destroyed, and that the guard's store cannot give back."""
        if not self.destroyed:
            return set()
        with closing(GuardStore.if_present(state)) as store:
            versions = (entry.before for entry in store.entries() if entry.happened.destroys)
            kept = {b"".join(store.read(each)) for each in versions if each.content}
        return self.destroyed - kept


class Rules(logging.Handler):
    def __init__(self, home, clock):
        super().__init__(logging.ERROR)
        self._home, self._reader, self._clock = home, Reader(home.database), clock
        self._broken = []
        self._written, self._by_agents, self._overwritten, self._recorded = [], set(), set(), set()
        self._prompts = defaultdict(list)
        self._waits, self._excuses = [], []
        self._head = self._store = None
        self._latest_seen = ""
        self.labelled_and_pinned = set()
        self.guarded = GuardedFiles()
        self.happened = Counter()

    def emit(self, record):
        """An injected failure may be logged. Any other exception is a fault."""
        if record.exc_info and not isinstance(record.exc_info[1], StoreError):
            self._require(False, "no unexpected error", self.format(record))

    def write(self, path, by_agent):
        """Give a file contents that no file has had."""
        if path.exists():
            self._overwritten.add(object_id("blob", path.read_bytes()))
        path.write_bytes(data := b"version %d\n" % len(self._written))
        self._written.append(object_id("blob", data))
        if by_agent:
            self._by_agents.add(self._written[-1])

    @contextmanager
    def prompting(self, conversation, prompt):
        self._prompts[conversation].append(turn := [prompt, now(), "never"])
        yield
        turn[2] = now()

    @contextmanager
    def hook_waiting(self, name):
        began = self._clock()
        yield
        self._waits.append((name, began, self._clock()))

    @contextmanager
    def holding(self):
        """While a session is paused, its hooks wait on purpose."""
        self._excuses.append(span := [self._clock(), NEVER])
        try:
            yield
        finally:
            span[1] = self._clock()

    @contextmanager
    def restoring(self, dry_run):
        """Hooks wait for files that are being changed, but not for a preview or a refusal."""
        began = self._clock()
        try:
            yield
        except StoreError:
            self._excuses.append([began, NEVER])  # the next look must first finish it
            raise
        except TurntreeError:
            self.happened["refused restores"] += 1
            raise
        if not dry_run:
            self._excuses.append([began, self._clock()])

    def after_write(self):
        found = self._reader.rows(WITHOUT_RUN)
        self._require(not found, "no session is running without a run", found)

    def hear(self, event):
        if isinstance(event, Restored):
            self._head = self._reader.where(Operation, "done ORDER BY rowid")[-1].head
            self.happened["restores"] += 1
        elif isinstance(event, CheckpointTaken):
            taken = self._reader.get(Checkpoint, event.checkpoint)
            self._check_parent(taken)
            self._check_run(taken)
            self._recorded |= self._files(taken)
            self.happened["pauses" if taken.label == "Paused" else "checkpoints"] += 1

    def check_end(self, root, writes_failed):
        reader, require = self._reader, self._require
        self._store = None  # so that nothing is read from a cache
        log = reader.all(Checkpoint)
        held = {each.id: self._files(each) for each in log if each.snapshot}
        saved = {blob for each in log if each.kind == "safety" for blob in held[each.id]}
        files = filter(Path.is_file, root.iterdir())
        on_disk = {object_id("blob", path.read_bytes()) for path in files}
        lost = set(self._written) - self._overwritten - on_disk - saved
        require(not lost, "no byte is lost", lost)
        for blob in set().union(*held.values()):
            require(self._store.has(blob), "no byte is lost", blob)
        missed = self._by_agents - self._recorded
        require(writes_failed or not missed, "every step is recorded", missed)
        [folder] = reader.all(Folder)
        lost = self.guarded.lost(self._home.folder_state(folder.id))
        require(not lost, "every ignored file that an agent destroyed can be had back", lost)
        self.happened["destroyed"] = len(self.guarded.destroyed)
        runs = {run.id: run.prompt for run in reader.all(Run)}
        asked = sorted(prompt for turns in self._prompts.values() for prompt, _, _ in turns)
        require(sorted(runs.values()) == asked, "each prompt has one run", runs)
        for message in reader.all(Message):
            require(runs.get(message.run) == message.turn, "messages have the right run", message)
        for session in reader.all(Session):
            require(session.state in ("idle", "failed"), "every session has stopped", session)
        for each in log:
            kept = each.id not in self.labelled_and_pinned or (each.name and each.pinned)
            require(kept, "a label and a pin both hold", each)
        require(folder.head == self._head or writes_failed, "right head")
        for name, began, ended in self._waits:
            excused = any(start <= ended and began <= end for start, end in self._excuses)
            require(excused or ended - began < LONGEST_WAIT, "no hook waits for the database", name)
        self.happened["thinned"] = sum(each.folded or not each.snapshot for each in log)
        self.happened["failed writes"] = writes_failed
        assert not self._broken, "\n".join(self._broken)

    def _check_parent(self, taken):
        parent = self._reader.find(Checkpoint, taken.parent)
        # A restore moves to a safety checkpoint that it can use again, before it changes anything.
        reused = parent and parent.kind == "safety" and parent.parent == self._head
        self._require(taken.parent == self._head or reused, "the right parent", taken)
        self._require(taken.created_at >= self._latest_seen, "checkpoints are in order", taken)
        self._head, self._latest_seen = taken.id, taken.created_at

    def _check_run(self, taken):
        if taken.kind == "safety" or (taken.kind == "manual" and not taken.run):
            return
        run = self._reader.find(Run, taken.run)
        turns = self._prompts[self._reader.get(Conversation, taken.conversation).native_id]
        begun = [each for each in turns if each[1] <= taken.created_at]
        allowed = [begun[-1][0]]
        if taken.kind != "prompt" and taken.created_at <= begun[-1][2]:  # before it was handled
            allowed += [each[0] for each in begun[-2:-1]]
        right = run and run.prompt in allowed and run.session == taken.session
        labelled = taken.kind not in ("prompt", "turn") or taken.label in allowed
        self._require(right and labelled, "the right run and prompt", (taken, run, allowed))

    def _files(self, checkpoint):
        self._store = self._store or ObjectStore(self._home.store(checkpoint.project))
        return {entry.blob for entry in list_folder(self._store, checkpoint.snapshot).values()}

    def _require(self, holds, rule, detail=""):
        if not holds:
            self._broken.append(f"{rule}: {detail}")
