"""Taking turns at a model, so that a slow change does not lose every race to quick ones.

A quick change just tries. One that is slow, or has lost once, claims the model, and the oldest
claim wins. Turns are only about fairness: a claim that lapses costs time and nothing else.
"""

import secrets
import time
from contextlib import suppress
from math import inf

from nextsym_worker.named.log import ModelLog
from nextsym_worker.problems import Refusal
from nextsym_worker.submission import NeedsJob, Watch

_LONG = "long"
_LONG_SECONDS = 0.5  # inline changes do not wait for one that takes this long
_INLINE_LEASE_SECONDS = 1.0
_RENEWAL_SECONDS = 0.25


class Overtaken(Exception):
    """The model changed under the work."""


class Turn:
    def __init__(self, log: ModelLog, caller: str, name: str, watch: Watch, lease: float) -> None:
        self.id = f"{time.time_ns():020}{secrets.token_hex(4)}"
        self.expected: str | None = None  # the head that the work builds on
        self._log = log
        self._model = caller, name
        self._watch = watch
        self._lease = lease if watch.job_id else _INLINE_LEASE_SECONDS
        self._renewed = inf

    def take(self, seconds: float, memory_bytes: float) -> None:
        """Wait until the model is this turn's, for work of that size."""
        if seconds > _LONG_SECONDS and self._renewed == inf:
            self.id += _LONG
        pause = 0.001
        with self._watch.untimed():
            while (holder := self._claim()) != self.id:
                if holder.endswith(_LONG) and not self._watch.job_id:
                    raise NeedsJob(inf, memory_bytes)  # waiting is not for the short pool either
                self._watch(0)
                time.sleep(pause := min(1.5 * pause, 0.05))

    def tick(self, fraction: float) -> None:
        self._watch(fraction)
        if time.monotonic() - self._renewed > _RENEWAL_SECONDS:
            self._claim()
            if self.expected is not None and self.expected != self._log.head(*self._model):
                raise Overtaken

    def end(self) -> None:
        if self._renewed < inf:
            with suppress(Refusal):
                self._log.claim(*self._model, self.id, 0)

    def _claim(self) -> str:
        self._renewed = time.monotonic()
        return self._log.claim(*self._model, self.id, self._lease)
