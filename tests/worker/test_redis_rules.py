"""How the job store uses real Redis servers: many threads, a failover, TLS and declared keys."""

import socket
import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from redis import Redis

from tests.harness.processes import free_port
from tests.harness.servers import RedisServer, tool
from worker.errors import Unavailable
from worker.stores.job_store import Change
from worker.stores.redis import RedisJobStore, split_url


@pytest.fixture
def start(tmp_path):
    started = []

    def start():
        started.append(RedisServer(tmp_path / str(len(started))))
        return started[-1]

    yield start
    for server in started:
        server.kill()


def test_url_options_are_split_off_in_the_form_that_both_clients_take():
    address, options = split_url(
        "rediss://:a%3Fb@h/0?socket_timeout=9&ssl_cert_reqs=CERT_NONE&db=3"
    )
    assert address == "rediss://:a%3Fb@h/3"
    assert (options["socket_timeout"], options["ssl_cert_reqs"]) == (9, ssl.CERT_NONE)
    assert split_url("rediss://h")[1]["ssl_cert_reqs"] == ssl.CERT_REQUIRED
    assert "ssl_cert_reqs" not in split_url("redis://h?ssl_cert_reqs=none")[1]
    with pytest.raises(ValueError, match="ssl_cert_reqs"):
        split_url("rediss://h?ssl_cert_reqs=maybe")


@pytest.mark.slow
def test_more_threads_than_connections_all_get_an_answer(start):
    server = start()
    store = RedisJobStore(server.url)
    server.client.client_pause(700)
    with ThreadPoolExecutor(200) as pool:
        assert list(pool.map(lambda _: store.get(["a"]), range(200))) == [[None]] * 200


@pytest.mark.slow
def test_after_a_failover_the_store_leaves_the_demoted_primary(start, monkeypatch):
    old, new = start(), start()
    ports = [server.client.config_get("port")["port"] for server in (old, new)]
    primary, resolve = ports[0], socket.getaddrinfo
    # The name's record, which a managed service moves.
    monkeypatch.setattr(socket, "getaddrinfo", lambda host, _, *rest: resolve(host, primary, *rest))
    writer, prober = RedisJobStore(old.url), RedisJobStore(old.url)
    writer.ping()
    prober.ping()
    old.client.replicaof("127.0.0.1", ports[1])
    with pytest.raises(Unavailable):
        prober.ping()

    primary = ports[1]
    assert writer.commit(Change({"a": None}, {"a": "1"}))
    prober.ping()
    assert new.client.get("segcore:record:a") == b"1"


@pytest.mark.slow
def test_the_script_declares_every_key_that_it_touches(start):
    server = start()
    server.client.config_set("slowlog-log-slower-than", 0)
    change = Change({"a": None}, {"b": "1", "c": None}, [("i", "x")], [("j", "y")])
    assert RedisJobStore(server.url).commit(change)
    commands = [entry["command"].split() for entry in server.client.slowlog_get()]
    script = next(command for command in commands if command[0] == b"EVALSHA")
    touched = {c[1] for c in commands if c[0] in (b"GET", b"SET", b"DEL", b"ZREM", b"ZADD")}
    assert len(touched) == 5 and touched == set(script[3 : 3 + int(script[2])])


@pytest.mark.slow
def test_tls_checks_the_certificate_unless_the_url_says_otherwise(start, tmp_path):
    key, cert, port = tmp_path / "key.pem", tmp_path / "cert.pem", free_port()
    names = "-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1", "-config", "/dev/null"
    command = [tool("openssl"), "req", "-x509", "-nodes", "-keyout", key, "-out", cert, *names]
    subprocess.run(command, check=True, capture_output=True)
    server = start()
    files = "tls-cert-file", str(cert), "tls-key-file", str(key)
    Redis.config_set(server.client, "tls-port", port, "tls-auth-clients", "no", *files)
    url = f"{server.url.replace('redis:', 'rediss:', 1).rpartition(':')[0]}:{port}/0"
    with pytest.raises(Unavailable):
        RedisJobStore(url).ping()
    for query in ("ssl_cert_reqs=CERT_NONE", f"ssl_cert_reqs=CERT_REQUIRED&ssl_ca_certs={cert}"):
        assert RedisJobStore(f"{url}?socket_timeout=5&{query}").get(["a"]) == [None]
