"""URLs, and file systems that lack something."""

import errno
import json
import os
import stat
import subprocess
import sys
from pathlib import Path

import fsspec
import numpy as np
import polars as pl
import pytest
from fsspec.implementations.memory import MemoryFileSystem

import hedgerow as hr
from hedgerow.arrays.archive import write_archive
from hedgerow.places import FORMAT
from hedgerow.staging import staged

SAVED = {"combiner": lambda: hr.Combiner("mlpoly"), "mixture": lambda: hr.Mixture(2, "mlpoly")}


@pytest.fixture(params=SAVED)
def thing(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return SAVED[request.param]()


@pytest.mark.parametrize("spell", [str, Path])
def test_a_url_is_never_a_local_folder(spell, thing, url, tmp_path):
    fsspec.register_implementation("absent", "absent_package.System", True, "Install absent")
    for wrong, cause in (("nosuch", "not known"), ("absent", "Install absent")):
        for call in (thing.save, type(thing).load):
            with pytest.raises(hr.InputError, match=f"{wrong}://bucket/state .*{cause}"):
                call(spell(f"{wrong}://bucket/state"))
    with pytest.raises(hr.InputError, match="wildcard"):
        thing.save(spell(f"{url}*"))
    thing.save(spell(url))
    assert type(type(thing).load(url)) is type(thing)
    assert not list(tmp_path.iterdir())
    thing.save(spell(f"file://{tmp_path}/state"))
    assert type(type(thing).load(tmp_path / "state")) is type(thing)


@pytest.mark.parametrize("spell", [str, Path])
def test_a_table_or_a_report_is_not_written_to_a_url(spell, url):
    with pytest.raises(hr.InputError, match=f"{url} is a URL"), staged(spell(url)):
        pass


def test_a_local_save_does_not_import_fsspec(tmp_path):
    code = (
        "import sys, hedgerow.store as store\n"
        f"store.check_destination({str(tmp_path)!r})\n"
        "assert 'fsspec' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


class Overwriting(MemoryFileSystem):
    def pipe_file(self, path, value, mode="overwrite"):
        super().pipe_file(path, value)


class LookingFirst(MemoryFileSystem):
    pipe_file = fsspec.AbstractFileSystem.pipe_file


@pytest.mark.parametrize("kind", [Overwriting, LookingFirst])
def test_storage_that_cannot_create_exclusively_is_refused(kind, url, monkeypatch):
    hr.Combiner("mlpoly").save(url)
    combiner = hr.Combiner.load(url)
    combiner.run(pl.DataFrame({"ds": [1], "cutoff": [0], "a": [1.0], "b": [2.0]}))
    monkeypatch.setattr(fsspec, "url_to_fs", lambda url, **_: (kind(), kind._strip_protocol(url)))
    for place in (url, f"{url}-new"):
        with pytest.raises(hr.InputError, match="only if it is absent"):
            combiner.save(place)
    assert hr.Combiner.load(url).status().runs == 0


def test_a_refusal_to_create_may_be_any_error(url, monkeypatch):
    def pipe_file(system, path, value, mode="overwrite"):
        if mode == "create" and system.exists(path):
            raise OSError(errno.EINVAL, "At least one of the preconditions did not hold")
        original(system, path, value)

    original = MemoryFileSystem.pipe_file
    monkeypatch.setattr(MemoryFileSystem, "pipe_file", pipe_file)
    hr.Combiner(seed=3).save(url)
    assert hr.Combiner.load(url).settings.seed == 3


def test_a_clients_own_error_names_the_place(thing, url, monkeypatch):
    def refusing(*arguments, **keywords):
        raise RuntimeError("Unable to locate credentials")

    monkeypatch.setattr(MemoryFileSystem, "pipe_file", refusing)
    with pytest.raises(OSError, match=f"Unable to locate credentials: '{url}"):
        thing.save(url)


@pytest.mark.skipif(sys.platform != "linux", reason="patches fsync, of folders too")
@pytest.mark.parametrize("code", [errno.EINVAL, errno.ENOTSUP, errno.EIO])
def test_a_folder_that_cannot_be_synced_is_no_error_but_a_failing_disk_is(code, thing, monkeypatch):
    def fsync(descriptor):
        if stat.S_ISDIR(os.fstat(descriptor).st_mode):
            raise OSError(code, os.strerror(code))

    monkeypatch.setattr(os, "fsync", fsync)
    if code == errno.EIO:
        with pytest.raises(OSError, match="Input/output"):
            thing.save("state")
    else:
        thing.save("state")
        assert type(type(thing).load("state")) is type(thing)


@pytest.mark.parametrize("is_supported", [True, False])
def test_macos_flushes_the_drive_where_it_can(is_supported, tmp_path, monkeypatch):
    fcntl, calls = pytest.importorskip("fcntl"), []

    def control(descriptor, command):
        calls.append(command)
        if not is_supported:
            raise OSError(errno.ENOTSUP, "Not supported")

    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "darwin")
        patch.setattr(fcntl, "F_FULLFSYNC", "full", raising=False)
        patch.setattr(fcntl, "fcntl", control)
        patch.setattr(os, "fsync", lambda descriptor: calls.append("plain"))
        write_archive(tmp_path / "file", "Mixture", {}, {})
    assert calls == (["full"] if is_supported else ["full", "plain"]) * 2  # file, then folder


def test_a_newer_archive_is_not_called_damaged(tmp_path):
    header = np.frombuffer(json.dumps({"format": FORMAT + 1}).encode(), np.uint8)
    np.savez(tmp_path / "new.npz", **{"header.json": header})
    with pytest.raises(hr.InputError, match=f"newer hedgerow, in format {FORMAT + 1}"):
        hr.Mixture.load(tmp_path / "new.npz")
