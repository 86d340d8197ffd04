"""Creating, replacing and updating named models, each change exactly once.

A change is learned first and stored after, so the log holds nothing that cannot be learned. Its
receipt is stored with it, and answers whatever runs it again: a caller's retry, or a job's.
"""

import json
import time
from contextlib import ExitStack, suppress
from dataclasses import replace
from io import BytesIO
from typing import Any, NamedTuple

from nextsym.core.contract import Tick
from nextsym.core.threads import processor_seconds
from nextsym.inference.planner import plan
from nextsym.inference.task import Outcome, Task
from nextsym.io import files
from nextsym.io.pieces import Piece
from nextsym.io.saved import Recipe, SavedModel
from nextsym.schemas.named import LESSONS, UPDATES, UPLOAD
from nextsym.schemas.requests import DataRequest
from nextsym_worker.named.copies import Copies, Copy, plan_using
from nextsym_worker.named.log import ROW_BYTES, Commit, Head, ModelLog, chained
from nextsym_worker.named.reading import description
from nextsym_worker.named.receipts import answered, barrier, receipt_for
from nextsym_worker.named.turns import Overtaken, Turn
from nextsym_worker.problems import ProblemType, Refusal
from nextsym_worker.settings import Settings, variable
from nextsym_worker.submission import (
    Done,
    Locks,
    NeedsJob,
    Stopped,
    Submission,
    Target,
    Watch,
    as_json,
)

_HEAD_BYTES = 512


class _Draft(NamedTuple):
    """A change that has been checked and planned."""

    task: Task[Any]
    entry: bytes
    base: Copy | None = None  # what an update extends
    about: str = ""  # a new model's settings

    def learn(self, tick: Tick) -> tuple[Outcome, float]:
        began = processor_seconds()
        return self.task.run(tick=tick), processor_seconds() - began

    def stored_bytes(self) -> int:
        before = self.base.head.stored_bytes if self.base else _HEAD_BYTES + len(self.about)
        return before + len(self.entry) + ROW_BYTES

    def head(self, old: Head | None, seconds: float, run_is_empty: bool) -> Head:
        base, task, now = self.base.head if self.base else None, self.task, time.time()
        checksum = chained(base.checksum if base else "", [self.entry])
        return Head(
            revision=old.revision + 1 if old else 1,
            entries=base.entries + 1 if base else 1,
            origin=base.origin if base else checksum,
            checksum=checksum,
            stored_bytes=self.stored_bytes(),
            observations=task.shape.length,
            runs=task.shape.breaks + (not run_is_empty),
            seconds=round(seconds + (base.seconds if base else 0), 6),
            memory_bytes=int(task.cost.bytes),
            created=base.created if base else now,
            updated=now,
        )


class Changes:
    def __init__(self, settings: Settings, log: ModelLog, copies: Copies) -> None:
        self._settings = settings
        self._limits = replace(settings.limits(), state_bytes=None)  # models have their own budget
        self._log = log
        self._copies = copies
        self._updating = Locks()

    def apply(self, submission: Submission, watch: Watch) -> Done:
        """Raises `NeedsJob` if the watch is an inline attempt's, and the change is not quick."""
        caller, target = submission.caller, submission.target
        assert target
        if (target.digest or watch.job_id) and (done := answered(self._log, target)):
            return done
        request = (
            None if submission.kind == UPLOAD else LESSONS[submission.kind].read(submission.body)
        )
        turn = Turn(self._log, caller, target.name, watch, self._settings.lease_seconds)
        with ExitStack() as stack:
            stack.callback(turn.end)
            if submission.kind in UPDATES and not watch.job_id:  # threads need not race
                stack.enter_context(self._updating.holding(f"{caller}:{target.name}", watch))
            done, copy = self._made(submission, target, request, turn, watch)
        if copy and watch.job_id:
            self._copies.share(caller, target.name, copy)
        return done

    def _made(
        self,
        submission: Submission,
        target: Target,
        request: DataRequest | None,
        turn: Turn,
        watch: Watch,
    ) -> tuple[Done, Copy | None]:
        caller = submission.caller

        def drafted() -> _Draft:
            if submission.kind not in UPDATES:
                return self._creation(submission, request)
            assert request
            turn.expected = None
            base = self._copies.open(caller, target.name, "name", watch, lambda _: turn.tick(0))
            task = plan_using(request, submission.within(self._limits), base, "name")
            turn.expected = base.text
            return _Draft(task, Piece.of(task.stream, task.setup.encoding).dump(), base)

        draft, learnt = drafted(), None
        cost = draft.task.cost
        if not watch.job_id:
            watch.late = NeedsJob(cost.seconds, cost.bytes)
        if cost.seconds >= self._settings.inline_seconds:
            self._check_room(caller, target.name, draft)
            if not watch.job_id:
                raise NeedsJob(cost.seconds, cost.bytes)
            if draft.base:
                turn.take(cost.seconds, cost.bytes)
                if draft.base.text != self._log.head(caller, target.name):
                    draft = drafted()
        while True:
            with suppress(Overtaken):
                learnt = learnt or draft.learn(turn.tick)
                return self._commit(caller, target, draft, *learnt, turn, watch)
            if done := answered(self._log, target):
                return done, None
            turn.take(cost.seconds if draft.base else 0, cost.bytes)
            if draft.base:  # a new model does not depend on the one that it replaces
                draft, learnt = drafted(), None

    def _creation(self, submission: Submission, request: DataRequest | None) -> _Draft:
        limits = submission.within(self._limits)
        if request:
            task = plan(request, limits)
        else:
            saved = files.read(BytesIO(submission.body), "body", limits)
            with files.refusals_about("body"):
                task = saved.planned(limits)
        recipe = Recipe.of(task.setup)
        model = SavedModel(recipe, Piece.of(task.stream, task.setup.encoding))
        about = json.dumps(recipe.model_dump(include={"model", "seed", "ends"}))
        return _Draft(task, b"".join(files.file_chunks(model)), about=about)

    def _commit(
        self,
        caller: str,
        target: Target,
        draft: _Draft,
        outcome: Outcome,
        seconds: float,
        turn: Turn,
        watch: Watch,
    ) -> tuple[Done, Copy]:
        assert outcome.learned
        expected, old = self._replaced(caller, target.name, draft)
        head = draft.head(old, seconds, outcome.learned.run_is_empty)
        copy = Copy.of(head, outcome.learned)
        result = outcome.result if draft.base else description(target.name, head, draft.about)
        answer = as_json(result.model_copy(update={"revision": head.revision}))
        receipt = receipt_for(target, answer, watch.job_id, self._settings)
        growth = head.stored_bytes - (old.stored_bytes if old else 0)
        stored = expected, copy.text, draft.entry, draft.about, growth
        guards = receipt, barrier(watch.job_id), turn.id
        match self._log.commit(Commit(caller, target.name, *stored, *guards)):
            case "overtaken":
                raise Overtaken
            case "barred":
                raise Stopped
            case "full":
                raise self._full()
        self._copies.hold(caller, target.name, copy)
        return Done(answer, "unused"), copy

    def _replaced(self, caller: str, name: str, draft: _Draft) -> tuple[str, Head | None]:
        if draft.base:
            return draft.base.text, draft.base.head
        text = self._log.head(caller, name)
        return text, Head.load(text) if text else None

    def _check_room(self, caller: str, name: str, draft: _Draft) -> None:
        old = self._replaced(caller, name, draft)[1]
        growth = draft.stored_bytes() - (old.stored_bytes if old else 0)
        if growth > 0 and self._log.size() + growth > self._settings.model_bytes:
            raise self._full()

    def _full(self) -> Refusal:
        cause = f"It does not fit the budget of {self._settings.model_bytes:,} bytes for named "
        cause += f"models ({variable('model_bytes')})."
        return Refusal(
            ProblemType.OVER_LIMIT, "body", cause, "Delete a model, or raise the budget."
        )
