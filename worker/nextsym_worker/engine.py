"""From a request's body to its result, through the caches and the kept states.

API processes and workers run the same engine. All of it blocks, except where it says otherwise.
"""

import time
from contextlib import suppress
from dataclasses import dataclass, replace
from threading import Event
from typing import Any, NamedTuple, Protocol

from nextsym.core.contract import Tick
from nextsym.inference.caching import digest
from nextsym.inference.planner import plan
from nextsym.inference.task import Task
from nextsym.io.packing import as_array
from nextsym.schemas.kinds import KINDS
from nextsym.schemas.requests import DataRequest
from nextsym.schemas.results import Answer
from nextsym.schemas.validation import from_json
from nextsym_worker.problems import ProblemType, Refusal, Unreachable
from nextsym_worker.settings import MIB, Settings, variable
from nextsym_worker.storage.prefixes import Levels, Prefixes
from nextsym_worker.storage.shared import CACHE_SECONDS, Stores
from nextsym_worker.storage.states import OpenState, States
from nextsym_worker.storage.store import MemoryStore, size_of
from nextsym_worker.warmup import warm_up

# Less than this costs about as much as handing it to a thread would.
_INSTANT_SECONDS = 1e-3
# Inline work that runs this long was misjudged, and starts again as a job.
_OVERRUN_SECONDS = 2.0
# Seconds and bytes to parse and encode a body: for any byte, and for those that mark an item, an
# end of a string and a list.
_PARSING = {b"": (1e-8, 4), b",": (1e-7, 50), b'"': (2e-7, 20), b"[": (1.2e-6, 150)}


class Submission(NamedTuple):
    """A request as it arrived."""

    kind: str
    caller: str
    body: bytes

    def parsing(self) -> "Estimate":
        marks = [(self.body.count(mark), *cost) for mark, cost in _PARSING.items()]
        return Estimate(sum(n * s for n, s, _ in marks), sum(n * size for n, _, size in marks))


class Estimate(NamedTuple):
    """What a submission needs as a job."""

    seconds: float
    bytes: int


class Done(NamedTuple):
    result: bytes  # JSON
    cache: str  # what the cache gave: "answer", "prefix" or "miss", or "unused"


class Stopped(Exception):
    """The work was told to stop."""


@dataclass(slots=True)
class Work:
    """A submission that has been checked and planned."""

    submission: Submission
    task: Task[Any]
    parent: OpenState | None

    @property
    def is_instant(self) -> bool:
        """Whether the event loop may do it. A sampler's step is at times far over its mean."""
        task = self.task
        return (
            task.cost.seconds < _INSTANT_SECONDS
            and not task.keeps
            and task.setup.model.method != "sampled"
        )

    def estimate(self) -> Estimate:
        cost, parsing = self.task.cost, self.submission.parsing()
        return Estimate(cost.seconds + parsing.seconds, int(cost.bytes) + parsing.bytes)

    def answer_key(self) -> str:
        after = self.parent.key if self.parent else ""
        return "answer:" + digest(self.submission.caller, after, self.task.key().hex()).hex()


class JobEngine(Protocol):
    """What running jobs takes, from this process or another."""

    def run(self, job_id: str, submission: Submission) -> Done: ...
    def progress(self, job_id: str) -> float: ...
    def stop(self, job_id: str) -> None: ...


class _Watch:
    """The tick of one run: it records progress, and raises to stop the work."""

    def __init__(self, seconds: float, late: Exception) -> None:
        self.progress = 0.0
        self.stopped = Event()
        self._deadline = time.monotonic() + seconds
        self._late = late

    def __call__(self, fraction: float) -> None:
        self.progress = min(max(self.progress, fraction), 1.0)
        if self.stopped.is_set():
            raise Stopped
        if time.monotonic() > self._deadline:
            raise self._late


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
        self._watches: dict[str, _Watch] = {}

    def plan_at_once(self, submission: Submission) -> Work | None:
        """Without blocking, so None if the submission names a state that is not at hand."""
        request = from_json(KINDS[submission.kind].request, submission.body)
        state_id = request.after
        if state_id is None:
            return self._planned(submission, request, None)
        parent = self._states.at_hand(submission.caller, state_id)
        return self._planned(submission, request, parent) if parent else None

    def answer_at_once(self, work: Work) -> bytes:
        """For instant work, which is quicker than any cache."""
        return _json(work.task.run().result)

    def attempt(self, submission: Submission, work: Work | None = None) -> Done | Estimate:
        """The result if it is cheap or cached, and otherwise what a job would need."""
        work = work or self._plan(submission)
        if work.task.cost.seconds < self._settings.inline_seconds:
            with suppress(Stopped):
                result, cache = self._compute(work, _Watch(_OVERRUN_SECONDS, Stopped()))
                return Done(_json(result), cache)
        return self._recall(work) or work.estimate()

    def run(self, job_id: str, submission: Submission) -> Done:
        watch = _Watch(self._settings.job_timeout_seconds, self._timed_out())
        self._watches[job_id] = watch
        try:
            work = self._plan(submission)
            if done := self._recall(work):
                return done
            result, cache = self._compute(work, watch)
            self._remember(work, result)
            return Done(_json(result), cache)
        finally:
            self._watches.pop(job_id, None)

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

    def _plan(self, submission: Submission) -> Work:
        request = from_json(KINDS[submission.kind].request, submission.body)
        state_id = request.after
        parent = None if state_id is None else self._states.open(submission.caller, state_id)
        return self._planned(submission, request, parent)

    def _planned(
        self, submission: Submission, request: DataRequest, parent: OpenState | None
    ) -> Work:
        limits, after = self._limits, parent.learned if parent else None
        if len(submission.body) > MIB:  # the parsed body takes its share of the job's memory
            left = max(limits.memory_bytes - submission.parsing().bytes, 0)
            limits = replace(limits, memory_bytes=left)
        return Work(submission, plan(request, limits, after), parent)

    def _compute(self, work: Work, tick: Tick) -> tuple[Answer, str]:
        task, caller, began = work.task, work.submission.caller, time.thread_time()
        prefixes = Prefixes(self._levels, caller)
        outcome = task.run(prefixes, tick)
        result = outcome.result
        if task.keeps:
            assert outcome.learned
            seconds = time.thread_time() - began
            state_id = self._states.keep(caller, outcome.learned, work.parent, task.stream, seconds)
            result = result.model_copy(update={"state_id": state_id})
        return result, "unused" if work.parent else "prefix" if prefixes.found else "miss"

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
            self._answers.put(work.answer_key(), {"result": as_array(_json(result))})

    def _timed_out(self) -> Refusal:
        cause = f"The job ran past the limit of {self._settings.job_timeout_seconds:g} s "
        cause += f"({variable('job_timeout_seconds')})."
        return Refusal(
            ProblemType.OVER_LIMIT, "sequence", cause, "Use less data or a smaller model."
        )


def _json(result: Answer) -> bytes:
    return result.__pydantic_serializer__.to_json(result)
