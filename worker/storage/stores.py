"""The shelves that all the processes of a service share."""

from dataclasses import dataclass

from worker.settings import DAY, Settings
from worker.storage.redis_shelf import RedisShelf
from worker.storage.shelf import MemoryShelf, Shelf, size_of

CACHE_SECONDS = DAY


def renewal_interval(settings: Settings) -> float:
    """How long a process may go on using a state before it renews it on the shelf."""
    return min(1.0, settings.state_seconds / 10)


@dataclass(frozen=True, slots=True)
class Stores:
    cache: Shelf  # whole answers, and in Redis prefixes too
    states: Shelf
    results: Shelf

    @classmethod
    def open(cls, settings: Settings) -> "Stores":
        results = settings.result_bytes, settings.result_seconds
        states = settings.state_bytes, settings.state_seconds + renewal_interval(settings)
        if settings.redis_url is None:
            return cls(
                MemoryShelf(settings.memory_cache_bytes // 4, CACHE_SECONDS, size_of),
                MemoryShelf(*states, size_of),
                MemoryShelf(*results, size_of),
            )
        # States and results were promised, so they go to the Redis that never evicts.
        url, cache_url = str(settings.redis_url), str(settings.cache_url or settings.redis_url)
        return cls(
            RedisShelf(cache_url, "cache", settings.redis_cache_bytes, CACHE_SECONDS, timeout=1),
            RedisShelf(url, "states", *states, timeout=3),
            RedisShelf(url, "results", *results, timeout=3),
        )
