"""What backends learn of the machine: where the cache is, whom it trusts, how many CPUs to use."""

import os
import pwd
import warnings

import pytest

from armnn.backend import DiskCache, GraphConfig, cache_folder, config


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ARMNN_CACHE_DIR", str(tmp_path))
    cache = DiskCache("kernels")
    cache.put("../key", b"code")
    return cache


def test_the_cache_forgets_damage(cache):
    assert (cache.get("../key"), cache.get("other")) == (b"code", None)
    (entry,) = cache.folder.iterdir()
    entry.write_bytes(entry.read_bytes()[:-1])
    assert cache.get("../key") is None


def test_a_cache_that_cannot_be_written_says_so(cache, monkeypatch):
    monkeypatch.setenv("ARMNN_CACHE_DIR", str(next(cache.folder.iterdir())))
    with pytest.warns(RuntimeWarning, match="cannot be written.*ARMNN_CACHE_DIR"):
        DiskCache("kernels").put("key", b"code")
    assert DiskCache("kernels").get("key") is None


@pytest.mark.parametrize(("pattern", "mode"), [("*/*", 0o646), ("*/*", 0o664), ("*", 0o777)])
def test_what_others_may_write_is_not_trusted(cache, pattern, mode):
    next(cache.folder.parent.glob(pattern)).chmod(mode)
    with pytest.warns(RuntimeWarning, match="other users"):
        assert cache.get("../key") is None


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_another_users_entry_is_not_trusted(cache):
    os.chown(next(cache.folder.iterdir()), 54321, -1)
    with pytest.warns(RuntimeWarning, match="other users"):
        assert cache.get("../key") is None


def test_a_pipe_in_place_of_an_entry_counts_as_missing(cache):
    (entry,) = cache.folder.iterdir()
    entry.unlink()
    os.mkfifo(entry, 0o600)
    assert cache.get("../key") is None


def test_new_entries_are_trusted_whatever_the_umask(cache):
    umask = os.umask(0)
    try:
        DiskCache("more").put("key", b"code")
    finally:
        os.umask(umask)
    with warnings.catch_warnings(action="error"):
        assert DiskCache("more").get("key") == b"code"


def test_a_user_with_no_home_gets_a_temporary_folder(tmp_path, monkeypatch):
    for name in ("HOME", "ARMNN_CACHE_DIR", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr(pwd, "getpwuid", {}.__getitem__)
    assert cache_folder() == tmp_path / f"armnn-{os.geteuid()}"


V1 = {"cpu/cpu.cfs_period_us": "100000\n"}


@pytest.mark.parametrize(
    ("membership", "files", "threads"),
    [
        ("0::/", {"cpu.max": "250000 100000\n"}, 3),
        ("0::/", {"cpu.max": "10000 100000\n"}, 1),
        ("0::/", {"cpu.max": "max 100000\n"}, 8),
        ("0::/", {"cpu.max": "6400000 100000\n"}, 8),
        ("0::/pod/app", {"pod/cpu.max": "200000 100000", "pod/app/cpu.max": "max 100000"}, 2),
        ("3:cpu,cpuacct:/docker/1f\n0::/", V1 | {"cpu/cpu.cfs_quota_us": "400000\n"}, 4),
        ("3:cpu,cpuacct:/\n0::/", V1 | {"cpu/cpu.cfs_quota_us": "-1\n"}, 8),
    ],
)
def test_the_default_thread_count_honours_a_quota(
    tmp_path, monkeypatch, membership, files, threads
):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(config, "_ROOT", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8))
    assert GraphConfig().threads == threads
