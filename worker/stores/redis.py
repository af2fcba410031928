"""The job store in Redis: strings for values, lexically sorted sets for indexes."""

import json
import ssl
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, TypeVar, cast

from redis import BlockingConnectionPool, ReadOnlyError, Redis, RedisError
from redis.backoff import NoBackoff
from redis.connection import parse_url
from redis.retry import Retry

from worker.errors import Unavailable
from worker.stores.job_store import END, Change

_T = TypeVar("_T")

_RECORD = "segcore:record:"
_INDEX = "segcore:index:"
_DEFAULTS = {"socket_timeout": 3, "socket_connect_timeout": 2, "socket_keepalive": True}
_SILENT_SECONDS = 30  # Then a watcher subscribes afresh, since its server may be gone.
_CERTIFICATES = {
    "none": ssl.CERT_NONE,
    "optional": ssl.CERT_OPTIONAL,
    "required": ssl.CERT_REQUIRED,
}

# Not WATCH: redis-py reports a connection lost during EXEC as a conflict, and a change that had
# been applied would be made twice. Each item of the four lists belongs to the next of KEYS.
_COMMIT = """
local expected, values, removed, added = unpack(cjson.decode(ARGV[1]))
local used = 0
local function key() used = used + 1; return KEYS[used] end
for _, value in ipairs(expected) do
    if (redis.call('GET', key()) or cjson.null) ~= value then return 0 end
end
for _, value in ipairs(values) do
    if value == cjson.null then redis.call('DEL', key()) else redis.call('SET', key(), value) end
end
for _, member in ipairs(removed) do redis.call('ZREM', key(), member) end
for _, member in ipairs(added) do
    local index = key()
    redis.call('ZADD', index, 0, member)
    redis.pcall('PUBLISH', index, '')
end
return 1
"""


def split_url(url: str) -> tuple[str, dict[str, Any]]:
    """A Redis URL without its query, and that query as redis-py's options, over our defaults.

    kombu and redis-py each fail on options that the other takes in a URL. Raises ValueError.
    """
    address = url.partition("?")[0]
    plain, full = parse_url(address), parse_url(url)  # type: ignore[no-untyped-call]
    options: dict[str, Any] = _DEFAULTS | {k: v for k, v in full.items() if plain.get(k) != v}
    if "db" in options:
        address = "/".join([*address.split("/")[:3], str(options.pop("db"))])
    if not address.startswith("rediss:"):
        return address, {name: options[name] for name in options if not name.startswith("ssl_")}
    # Celery's documentation spells these CERT_REQUIRED and so on.
    wanted = options.get("ssl_cert_reqs", "required").lower().removeprefix("cert_")
    if wanted not in _CERTIFICATES:
        raise ValueError("ssl_cert_reqs must be required, optional or none")
    return address, options | {"ssl_cert_reqs": _CERTIFICATES[wanted]}


class RedisJobStore:
    def __init__(self, url: str) -> None:
        address, options = split_url(url)
        # Threads wait for a connection, where the default pool would raise.
        self._pool = BlockingConnectionPool.from_url(
            address,
            **{"max_connections": 64, "timeout": 10} | options,
            decode_responses=True,
            retry=Retry(NoBackoff(), 0),
        )
        self._redis = Redis(connection_pool=self._pool)
        self._commit = self._redis.register_script(_COMMIT)

    def ping(self) -> None:
        # A write that changes nothing, which a replica refuses and a full server does not.
        self._ask(self._redis.delete, f"{_RECORD}ping")

    def get(self, keys: Sequence[str]) -> list[str | None]:
        return cast(list[str | None], self._ask(self._redis.mget, [_RECORD + key for key in keys]))

    def commit(self, change: Change) -> bool:
        keys = [_RECORD + key for key in (*change.expected, *change.values)]
        keys += [_INDEX + index for index, _ in (*change.removed, *change.added)]
        items = [
            list(change.expected.values()),
            list(change.values.values()),
            [member for _, member in change.removed],
            [member for _, member in change.added],
        ]
        return bool(self._ask(self._commit, keys, [json.dumps(items)]))

    def scan(
        self, index: str, after: str = "", before: str = END, limit: int = -1, reverse: bool = False
    ) -> list[str]:
        name, low, high = _INDEX + index, f"({after}", f"({before}"
        if reverse:
            return cast(list[str], self._ask(self._redis.zrevrangebylex, name, high, low, 0, limit))
        return cast(list[str], self._ask(self._redis.zrangebylex, name, low, high, 0, limit))

    def count(self, index: str, after: str = "", before: str = END) -> int:
        return int(self._ask(self._redis.zlexcount, _INDEX + index, f"({after}", f"({before}"))

    def watch(self, indexes: Sequence[str]) -> Iterator[None]:
        with self._redis.pubsub() as listener:
            self._ask(listener.subscribe, *(_INDEX + index for index in indexes))
            while self._ask(partial(listener.get_message, timeout=_SILENT_SECONDS)):
                yield

    def _ask(self, command: Callable[..., _T], *args: object) -> _T:
        try:
            try:
                return command(*args)
            except ReadOnlyError:
                # After a failover the name leads to the new primary, and open connections to the
                # old one. That has written nothing, so the command is safe to repeat.
                self._pool.disconnect(inuse_connections=False)
                return command(*args)
        except RedisError as error:
            raise Unavailable("job store") from error
