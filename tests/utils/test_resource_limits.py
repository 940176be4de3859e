import math
import os
import shutil
from types import SimpleNamespace

import numpy as np
import pytest

import wavemedoids as wm
from tests.support.cli import run_command
from wavemedoids.evaluation.k_selection import check_k_values
from wavemedoids.utils import cgroups, disk, memory
from wavemedoids.utils.disk import check_scratch_space

PERIOD = {"cpu/job/cpu.cfs_period_us": "100000", "cpu/job/step/cpu.cfs_period_us": "100000"}
VERSION_1 = "5:memory:/job/step\n4:cpu,cpuacct:/job/step\n1:name=systemd:/other\n"


@pytest.mark.parametrize(
    ("membership", "files", "cores", "n_bytes"),
    [
        ("", {}, math.inf, math.inf),
        ("0::/\n", {"cpu.max": "150000 100000", "memory.max": "4096"}, 1.5, 4096),
        ("0::/\n", {"cpu.max": "max 100000", "memory.max": "max"}, math.inf, math.inf),
        (
            "0::/job/step\n",
            {"job/memory.max": "4096", "job/step/memory.max": "max"},
            math.inf,
            4096,
        ),
        (
            VERSION_1,
            PERIOD
            | {
                "cpu/job/cpu.cfs_quota_us": "200000",
                "cpu/job/step/cpu.cfs_quota_us": "-1",
                "memory/job/memory.limit_in_bytes": "8192",
                "memory/job/step/memory.limit_in_bytes": "9223372036854771712",
            },
            2,
            8192,
        ),
        # A container that has /job mounted as its root.
        (VERSION_1, {"memory/step/memory.limit_in_bytes": "4096"}, math.inf, 4096),
    ],
)
def test_cgroup_limits_include_ancestors(tmp_path, membership, files, cores, n_bytes):
    for name, text in (files | {"membership": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert cgroups.read_cpu_quota(tmp_path, tmp_path / "membership") == cores
    assert cgroups.read_memory_limit(tmp_path, tmp_path / "membership") == n_bytes


def test_allocation_respects_cgroup_limit(monkeypatch):
    monkeypatch.setattr(memory, "read_memory_limit", lambda: 10**8)
    with pytest.raises(wm.ResourceError, match=r"needs 800\.0 MB .* cgroup allows 100\.0 MB"):
        wm.pairwise_distances(np.zeros((10_000, 1)))


def test_disk_space_is_checked_before_writing(tmp_path, monkeypatch, rng):
    np.save(tmp_path / "curves.npy", rng.random((100, 16)))
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(total=10**9, free=100))
    with pytest.raises(wm.ResourceError, match="Set TMPDIR"):
        check_scratch_space(101, "the curves")
    for command in (["convert"], ["features"], ["cluster", "-k", 2]):
        with pytest.raises(wm.ResourceError, match=r"Cannot write .*out\.npy: it needs"):
            run_command(*command, tmp_path / "curves.npy", "-o", tmp_path / "out.npy")


def test_scratch_space_on_tmpfs_counts_as_memory(tmp_path, monkeypatch):
    device = tmp_path.stat().st_dev
    mount = f"1 0 {os.major(device)}:{os.minor(device)} / /tmp rw - tmpfs tmpfs rw"
    (tmp_path / "mountinfo").write_text(mount)
    monkeypatch.setattr(disk, "MOUNTS_FILE", tmp_path / "mountinfo")
    monkeypatch.setattr(memory, "read_memory_limit", lambda: 1000)
    with pytest.raises(wm.ResourceError, match="counts toward the memory limit"):
        disk.check_free_space(1001, tmp_path)


@pytest.mark.parametrize("n_clusters", [100_000, range(2, 401), [10, 100_000]])
def test_cluster_count_limit_applies_before_reading(n_clusters):
    with pytest.raises(wm.OptionError, match=r"limit (of|is) 20,000"):
        wm.cluster_curves("absent.csv", n_clusters)


def test_cluster_count_limit_admits_ordinary_values():
    for value in (2000, 20_000, range(2, 101), range(100, 1001, 100)):
        assert check_k_values(value, "n_clusters")
    with pytest.raises(wm.OptionError, match="limit of 20,000"):
        wm.kmedoids(np.zeros((10**5, 1)), 10**5)
