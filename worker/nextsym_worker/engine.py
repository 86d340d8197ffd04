"""From a request's body to its result, through the caches, kept states and named models.

API processes and workers run the same engine. All of it blocks, except where it says otherwise.
"""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Protocol

from nextsym.core.contract import Tick, portion
from nextsym.core.threads import computing, processor_seconds
from nextsym.errors import InvalidRequest
from nextsym.inference.caching import digest
from nextsym.inference.planner import plan
from nextsym.inference.task import Task
from nextsym.io.packing import as_array
from nextsym.schemas.kinds import KINDS
from nextsym.schemas.requests import DataRequest
from nextsym.schemas.results import Answer, RealResult, SymbolResult
from nextsym.schemas.validation import from_json
from nextsym_worker.named.changes import Changes
from nextsym_worker.named.copies import Copies, Copy, plan_using
from nextsym_worker.named.log import Head
from nextsym_worker.problems import ProblemType, Refusal, Unreachable
from nextsym_worker.settings import Settings, variable
from nextsym_worker.storage.prefixes import Levels, Prefixes
from nextsym_worker.storage.shared import CACHE_SECONDS, Stores
from nextsym_worker.storage.states import OpenState, States
from nextsym_worker.storage.store import MemoryStore, size_of
from nextsym_worker.submission import Done, Estimate, NeedsJob, Stopped, Submission, Watch, as_json
from nextsym_worker.warmup import warm_up

# Less than this costs about as much as handing it to a thread would.
_INSTANT_SECONDS = 1e-3
# Inline work that runs this long was misjudged, and starts again as a job.
_OVERRUN_SECONDS = 2.0


@dataclass(slots=True)
class Work:
    """A submission that has been checked and planned."""

    submission: Submission
    task: Task[Any]
    parent: OpenState | None
    model: Head | None = None  # of the named model that it uses

    @property
    def is_instant(self) -> bool:
        """Whether the event loop may do it. A sampler's step is at times far over its mean."""
        task = self.task
        return (
            task.cost.seconds < _INSTANT_SECONDS
            and not task.keeps
            and task.setup.model.method != "sampled"
        )

    def stamped(self, result: Answer) -> Answer:
        if self.model and isinstance(result, SymbolResult | RealResult):
            result.revision = self.model.revision
        return result

    def answer_key(self) -> str:
        after = self.parent.key if self.parent else self.model.dump() if self.model else ""
        return f"{self.submission.caller}:answer.{digest(after, self.task.key().hex()).hex()}"


class JobEngine(Protocol):
    """What running jobs takes, from this process or another."""

    def run(self, job_id: str, submission: Submission) -> Done: ...
    def progress(self, job_id: str) -> float: ...
    def stop(self, job_id: str) -> None: ...


class Engine:
    def __init__(self, settings: Settings, stores: Stores, runs_jobs: bool) -> None:
        self._settings = settings
        self._limits = settings.limits()
        self._answers = stores.cache
        self._states = States(settings, stores.states)
        # Inline work has small states, which it recomputes faster than Redis would return them.
        budget = settings.memory_cache_bytes // (1 if runs_jobs else 8)
        shared = stores.cache if runs_jobs and settings.redis_url else None
        self._levels = Levels(MemoryStore(budget, CACHE_SECONDS, size_of), shared)
        snapshots = stores.cache if settings.redis_url else stores.states
        self.copies = Copies(settings, stores.models, snapshots)
        self._changes = Changes(settings, stores.models, self.copies)
        self._watches: dict[str, Watch] = {}

    async def plan_at_once(self, submission: Submission) -> Work | None:
        """Without blocking, so None if the submission names a state that is not at hand."""
        if submission.target:
            return None
        request, caller = _parsed(submission), submission.caller
        if request.using is not None:
            model = await self.copies.at_hand(caller, request.using)
            return self._planned_using(submission, request, model) if model else None
        if request.after is None:
            return self._planned(submission, request, None)
        parent = self._states.at_hand(caller, request.after)
        return self._planned(submission, request, parent) if parent else None

    def answer_at_once(self, work: Work) -> bytes:
        """For instant work, which is quicker than any cache."""
        return as_json(work.stamped(work.task.run().result))

    def attempt(self, submission: Submission, work: Work | None = None) -> Done | Estimate:
        """The result if it is cheap or cached, and otherwise what a job would need."""
        with computing(self._settings.job_threads):
            return self._attempt(submission, work)

    def _attempt(self, submission: Submission, work: Work | None) -> Done | Estimate:
        watch = Watch(_OVERRUN_SECONDS, NeedsJob(_OVERRUN_SECONDS, 0))
        try:
            if submission.target:
                return self._changes.apply(submission, watch)
            work = work or self._plan(submission, watch)
        except NeedsJob as need:
            return submission.estimate(need.cost)
        if work.task.cost.seconds < self._settings.inline_seconds:
            with suppress(Stopped):
                result, cache = self._compute(work, Watch(_OVERRUN_SECONDS, Stopped()))
                return Done(as_json(result), cache)
        return self._recall(work) or submission.estimate(work.task.cost)

    def run(self, job_id: str, submission: Submission) -> Done:
        watch = Watch(self._settings.job_timeout_seconds, self._timed_out(), job_id)
        self._watches[job_id] = watch
        try:
            with computing(self._settings.job_threads):
                return self._run(submission, watch)
        finally:
            self._watches.pop(job_id, None)

    def _run(self, submission: Submission, watch: Watch) -> Done:
        if submission.target:
            return self._changes.apply(submission, watch)
        work = self._plan(submission, watch)
        if done := self._recall(work):
            return done
        result, cache = self._compute(work, watch)
        self._remember(work, result)
        return Done(as_json(result), cache)

    def progress(self, job_id: str) -> float:
        watch = self._watches.get(job_id)
        return watch.progress if watch else 0.0

    def stop(self, job_id: str) -> None:
        if watch := self._watches.get(job_id):
            watch.stopped.set()

    def warm_up(self) -> None:
        warm_up()

    def cache_bytes(self) -> int:
        return self._levels.memory.size()

    def _plan(self, submission: Submission, watch: Watch) -> Work:
        request, caller = _parsed(submission), submission.caller
        if request.using is not None:
            model = self.copies.open(caller, request.using, "using", watch, portion(watch, 0, 0.9))
            if watch.job_id:
                self.copies.share(caller, request.using, model)
            return self._planned_using(submission, request, model)
        parent = None if request.after is None else self._states.open(caller, request.after)
        return self._planned(submission, request, parent)

    def _planned(
        self, submission: Submission, request: DataRequest, parent: OpenState | None
    ) -> Work:
        limits, after = submission.within(self._limits), parent.learned if parent else None
        return Work(submission, plan(request, limits, after), parent)

    def _planned_using(self, submission: Submission, request: DataRequest, model: Copy) -> Work:
        task = plan_using(request, submission.within(self._limits), model, "using")
        return Work(submission, task, None, model.head)

    def _compute(self, work: Work, tick: Tick) -> tuple[Answer, str]:
        task, caller, began = work.task, work.submission.caller, processor_seconds()
        prefixes = Prefixes(self._levels, caller)
        outcome = task.run(prefixes, tick)
        result = work.stamped(outcome.result)
        if task.keeps:
            assert outcome.learned
            seconds = processor_seconds() - began
            state_id = self._states.keep(caller, outcome.learned, work.parent, task.stream, seconds)
            result = result.model_copy(update={"state_id": state_id})
        return result, "unused" if task.after else "prefix" if prefixes.found else "miss"

    def _recall(self, work: Work) -> Done | None:
        with suppress(Unreachable):
            if not work.task.keeps and (found := self._answers.get(key := work.answer_key())):
                with suppress(Unreachable):
                    self._answers.renew([key], 1)
                return Done(found["result"].tobytes(), "answer")
        return None

    def _remember(self, work: Work, result: Answer) -> None:
        if work.task.keeps:
            return
        result = result.model_copy(update={"cached_symbols": work.task.shape.length})
        with suppress(Unreachable):
            self._answers.put(work.answer_key(), {"result": as_array(as_json(result))})

    def _timed_out(self) -> Refusal:
        cause = f"The job ran past the limit of {self._settings.job_timeout_seconds:g} s "
        cause += f"({variable('job_timeout_seconds')})."
        return Refusal(
            ProblemType.OVER_LIMIT, "sequence", cause, "Use less data or a smaller model."
        )


def _parsed(submission: Submission) -> DataRequest:
    request = from_json(KINDS[submission.kind].request, submission.body)
    if request.using is not None and request.after is not None:
        raise InvalidRequest("using", "It does not go with `after`.", "Send one of the two.")
    return request
