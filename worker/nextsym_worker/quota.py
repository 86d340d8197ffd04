"""Limits on how much may be under way at once, in all and for each key."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from nextsym_worker.problems import ProblemType, Refusal
from nextsym_worker.settings import Settings, variable

# The caller where no keys are set. Limits for each key do not apply to it.
ANYONE = ""


class Quota:
    """The setting `max_<name>` and its twin `max_<name>_per_key`. For one thread."""

    def __init__(self, settings: Settings, name: str) -> None:
        self.name = name
        self.limit: int = getattr(settings, f"max_{name}")
        self._key_limit: int = getattr(settings, f"max_{name}_per_key")
        self.used = 0
        self._used_by: Counter[str] = Counter()

    def limit_for(self, caller: str) -> int:
        return self.limit if caller == ANYONE else self._key_limit

    def refusal(self, per_key: bool) -> Refusal:
        limit = self._key_limit if per_key else self.limit
        setting = variable(f"max_{self.name}{'_per_key' * per_key}")
        cause = f"The limit of {limit:,} {self.name.replace('_', ' ')} is reached ({setting})."
        return Refusal(ProblemType.BUSY, None, cause, "Try again after the time in Retry-After.")

    def take(self, caller: str, amount: int = 1) -> None:
        if self.used + amount > self.limit:
            raise self.refusal(per_key=False)
        if self._used_by[caller] + amount > self.limit_for(caller):
            raise self.refusal(per_key=True)
        self.used += amount
        self._used_by[caller] += amount

    def give_back(self, caller: str, amount: int = 1) -> None:
        self.used -= amount
        self._used_by[caller] -= amount

    @contextmanager
    def holding(self, caller: str, amount: int = 1) -> Iterator[None]:
        self.take(caller, amount)
        try:
            yield
        finally:
            self.give_back(caller, amount)
