import os

import psutil
import pytest

from segcore._util.machine import free_memory, usable_cores

V1 = "4:cpu,cpuacct:/docker/1\n3:memory:/docker/1\n"


def machine(root, groups, files):
    for name, text in {"proc/self/cgroup": groups, **files}.items():
        path = root / name if name.startswith("proc") else root / "sys/fs/cgroup" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return root


@pytest.mark.parametrize(
    ("groups", "files", "cores"),
    [
        ("0::/\n", {"cpu.max": "max 100000\n"}, 16),
        ("0::/\n", {"cpu.max": "250000 100000\n"}, 3),
        ("0::/a/b\n", {"a/cpu.max": "50000 100000\n", "a/b/cpu.max": "max 100000\n"}, 1),
        (V1, {"cpu,cpuacct/cpu.cfs_quota_us": "400", "cpu,cpuacct/cpu.cfs_period_us": "100"}, 4),
        (V1, {"cpu,cpuacct/cpu.cfs_quota_us": "-1", "cpu,cpuacct/cpu.cfs_period_us": "100"}, 16),
    ],
)
def test_a_cpu_quota_caps_the_cores(groups, files, cores, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16), raising=False)
    assert usable_cores(machine(tmp_path, groups, files)) == cores


@pytest.mark.parametrize(
    ("groups", "file"), [("0::/\n", "memory.max"), (V1, "memory/memory.limit_in_bytes")]
)
def test_a_memory_limit_caps_the_free_memory(groups, file, tmp_path):
    limit = psutil.Process().memory_info().rss + 10**8
    assert free_memory(machine(tmp_path, groups, {file: str(limit)})) == pytest.approx(1e8, 0.2)
