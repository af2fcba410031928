"""The job store in Redis: strings for values, lexically sorted sets for indexes."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import cast

from redis import Redis, RedisError
from redis.backoff import NoBackoff
from redis.retry import Retry

from worker.errors import Unavailable
from worker.stores.job_store import END, Change

_RECORD = "segcore:record:"
_INDEX = "segcore:index:"

# Not WATCH: redis-py reports a connection lost during EXEC as a conflict, and a change that had
# been applied would be made twice.
_COMMIT = """
local change, record, index = cjson.decode(ARGV[1]), ARGV[2], ARGV[3]
for key, value in pairs(change.expected) do
    if (redis.call('GET', record .. key) or cjson.null) ~= value then return 0 end
end
for key, value in pairs(change.values) do
    if value == cjson.null then redis.call('DEL', record .. key)
    else redis.call('SET', record .. key, value) end
end
for _, entry in ipairs(change.removed) do redis.call('ZREM', index .. entry[1], entry[2]) end
for _, entry in ipairs(change.added) do redis.call('ZADD', index .. entry[1], 0, entry[2]) end
return 1
"""


class RedisJobStore:
    def __init__(self, url: str) -> None:
        self._redis = Redis.from_url(
            url,
            decode_responses=True,
            socket_timeout=3,
            socket_connect_timeout=2,
            socket_keepalive=True,
            retry=Retry(NoBackoff(), 0),
        )
        self._commit = self._redis.register_script(_COMMIT)

    def get(self, keys: Sequence[str]) -> list[str | None]:
        with _reachable():
            return cast(list[str | None], self._redis.mget([_RECORD + key for key in keys]))

    def commit(self, change: Change) -> bool:
        with _reachable():
            return bool(self._commit(args=[json.dumps(vars(change)), _RECORD, _INDEX]))

    def scan(
        self, index: str, after: str = "", before: str = END, limit: int = -1, reverse: bool = False
    ) -> list[str]:
        name, low, high = _INDEX + index, f"({after}", f"({before}"
        with _reachable():
            if reverse:
                return cast(list[str], self._redis.zrevrangebylex(name, high, low, 0, limit))
            return cast(list[str], self._redis.zrangebylex(name, low, high, 0, limit))

    def count(self, index: str, after: str = "", before: str = END) -> int:
        with _reachable():
            return int(self._redis.zlexcount(_INDEX + index, f"({after}", f"({before}"))


@contextmanager
def _reachable() -> Iterator[None]:
    try:
        yield
    except RedisError as error:
        raise Unavailable("job store") from error
