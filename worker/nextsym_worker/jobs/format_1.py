"""Taking over the jobs of format 1, which release 0.1.0 stores.

Their records, bodies and charges are where format 2 keeps them, so each needs only an entry in a
stream. Its API may still be adding jobs, and can poll and cancel them as before.
"""

from collections.abc import AsyncIterator
from typing import Any

_UNFINISHED = "nextsym:jobs:seen"  # by when each was last known to be in hand
_POOLS = ("short", "long")
# Gives the job up in the old indexes. It runs in a full Redis too, since it only deletes.
_FORGET = """
redis.call('ZREM', KEYS[1], ARGV[1])
redis.call('SREM', KEYS[2], ARGV[1])
redis.call('UNLINK', KEYS[3])
redis.call('LREM', KEYS[4], 0, KEYS[3])
redis.call('LREM', KEYS[5], 0, KEYS[3])
redis.call('ZREM', KEYS[6], KEYS[3])
"""


def upgraded(stored: dict[str, Any]) -> dict[str, Any]:
    if stored["version"] != 1:
        return stored
    kind = stored["route"].strip("/").replace("/", "_")
    return stored | {"kind": kind, "pool": stored["lane"], "version": 2}


async def left_jobs(redis: Any, lease_seconds: float) -> AsyncIterator[bytes]:
    """The jobs that no old worker holds. Each is forgotten once the caller asks for the next."""
    unfinished = await redis.zrange(_UNFINISHED, 0, -1, withscores=True)
    if not unfinished:
        return
    seconds, _ = await redis.time()
    lists = [await redis.lrange(f"saq:nextsym-{pool}:queued", 0, -1) for pool in _POOLS]
    places = {name.split(b":")[-1]: place for names in lists for place, name in enumerate(names)}
    for name, seen in sorted(unfinished, key=lambda pair: places.get(pair[0], -1)):
        job_id = name.decode()
        job, holder = await redis.hmget(f"nextsym:jobs:job:{job_id}", "job", "holder")
        if holder and seconds - seen < lease_seconds:
            continue
        if job:
            yield job
        for pool in _POOLS:
            keys = [_UNFINISHED, "nextsym:jobs:running", f"saq:job:nextsym-{pool}:{job_id}"]
            keys += [f"saq:nextsym-{pool}:{part}" for part in ("queued", "active", "incomplete")]
            await redis.eval(_FORGET, len(keys), *keys, job_id)
