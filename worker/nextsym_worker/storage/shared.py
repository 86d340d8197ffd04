"""The stores that all the processes of a service share."""

from dataclasses import dataclass

from nextsym_worker.named.log import ModelLog
from nextsym_worker.named.redis_log import RedisLog
from nextsym_worker.named.sqlite_log import SqliteLog
from nextsym_worker.settings import DAY, Settings, redis_server
from nextsym_worker.storage.redis_store import GuestStore, RedisStore
from nextsym_worker.storage.store import MemoryStore, Store, size_of

CACHE_SECONDS = DAY


def renewal_interval(settings: Settings) -> float:
    """How long a process may go on using a state before it renews it on the store."""
    return min(1.0, settings.state_seconds / 10)


@dataclass(frozen=True, slots=True)
class Stores:
    cache: Store  # whole answers, and in Redis prefixes too
    states: Store
    results: Store
    models: ModelLog

    @classmethod
    def open(cls, settings: Settings) -> "Stores":
        results = settings.result_bytes, settings.result_seconds
        states = settings.state_bytes, settings.state_seconds + renewal_interval(settings)
        if settings.redis_url is None:
            return cls(
                MemoryStore(settings.memory_cache_bytes // 4, CACHE_SECONDS, size_of),
                MemoryStore(*states, size_of),
                MemoryStore(*results, size_of),
                SqliteLog(settings.data_dir.expanduser(), settings.model_bytes),
            )
        # States, results and models were promised, so they go to the Redis that never evicts.
        url, cache_url = settings.redis_url, settings.cache_url or settings.redis_url
        cache = cache_url, "cache", settings.redis_cache_bytes, CACHE_SECONDS
        promised = settings.max_queued_bytes + settings.model_bytes + states[0] + results[0]
        return cls(
            GuestStore(*cache, timeout=1, promised=promised)
            if redis_server(cache_url) == redis_server(url)
            else RedisStore(*cache, timeout=1),
            RedisStore(url, "states", *states, timeout=3),
            RedisStore(url, "results", *results, timeout=3, when_full=True),
            RedisLog(url, settings.model_bytes),
        )

    def close(self) -> None:
        for store in (self.cache, self.states, self.results, self.models):
            store.close()
