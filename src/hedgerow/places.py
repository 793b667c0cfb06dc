"""Where states are kept: on this machine, or at an fsspec URL. Either is used like a path."""

import errno
import logging
import os
import re
import shutil
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from hedgerow.errors import InputError
from hedgerow.staging import Destination, as_url, staged

FORMAT = 3
DRAFT = "draft-"  # tells what a killed `replace` leaves from a table that is being staged
_UNSUPPORTED = (errno.EINVAL, errno.ENOTSUP, errno.EOPNOTSUPP, errno.ENOSYS, errno.ENOTTY)
_CACHES = re.compile(r"^((blockcache|cached|filecache|simplecache)::)+")
_CONFLICT = "ConditionalRequestConflict"  # S3's 409: another request for the file came between
_PAUSES = (0.0, 0.05, 0.2, 0.8, 3.2)  # in seconds, before each attempt to create a file


def refuse_newer(source: object, version: int) -> None:
    if version > FORMAT:
        raise InputError(
            f"{source} was saved by a newer hedgerow, in format {version}; this one reads up to "
            f"format {FORMAT}. Upgrade hedgerow."
        )


def locate(destination: Destination) -> "Place":
    if url := as_url(destination):
        # A cache would read stale files, and write without the condition that a commit needs.
        destination = _CACHES.sub("", str(destination))
        url = as_url(destination)
    if url is None or url.startswith(("file:", "local:")):
        path = destination if url is None else re.sub(r"^\w+:(//)?", "", str(destination))
        return Local(str(Path(path).expanduser().resolve()))
    if any(sign in url for sign in "*?["):  # fsspec would delete whatever they match
        raise InputError(f"{url} has a wildcard. Choose a name without *, ? and [.")
    _file_system(url)
    return Remote(url.rstrip("/"))


@dataclass(frozen=True)
class _Address:
    address: str

    def __truediv__(self, name: str) -> Self:
        return type(self)(f"{self.address}/{name}")

    def __str__(self) -> str:
        return self.address


class Local(_Address):
    def names(self) -> set[str]:
        """What a folder holds. A file holds the empty name."""
        path = Path(self.address)
        if path.is_dir():
            return {each.name for each in path.iterdir()}
        return {""} if path.exists() else set()

    def read(self) -> np.ndarray:
        """The bytes of a file, in an array so that other arrays can be views of them."""
        return np.fromfile(self.address, np.uint8)

    def write(self, chunks: Iterable[Any]) -> None:
        """Write buffers through to the disk, under a name that nothing leads to yet."""
        path = Path(self.address)
        if not path.parent.is_dir():
            path.parent.mkdir(parents=True, exist_ok=True)
        with _naming(self), path.open("wb") as file:
            file.writelines(chunks)
            file.flush()
            _flush(file.fileno())

    def replace(self, content: bytes) -> None:
        """Write a file whole or not at all."""
        with staged(self.address, DRAFT) as draft:
            Local(str(draft)).write([content])
        Local(str(Path(self.address).parent)).sync()

    def create(self, content: bytes) -> None:
        """`replace`, or FileExistsError. The caller's lock is what makes this one step."""
        if Path(self.address).exists():
            raise FileExistsError(self.address)
        self.replace(content)

    def sync(self) -> None:
        """Make the names in a folder durable. Windows cannot open a folder, and journals them."""
        with suppress(PermissionError), _naming(self), _if_supported():
            descriptor = os.open(self.address, os.O_RDONLY)
            try:
                _flush(descriptor)
            finally:
                os.close(descriptor)

    def remove(self, names: Iterable[str]) -> None:
        for path in (Path(self.address, name) for name in names):
            with suppress(OSError):
                shutil.rmtree(path) if path.is_dir() else path.unlink()
                path.parent.rmdir()  # if that was its last

    @contextmanager
    def locked(self, wait: float) -> Iterator[None]:
        """Hold this file as a lock. The system frees it if the process dies."""
        from filelock import FileLock, Timeout

        lock, folder = FileLock(self.address, is_singleton=True), Path(self.address).parent
        try:
            held = lock.acquire(blocking=False)
        except Timeout:
            logging.getLogger("hedgerow").info("Waiting for another run on %s", folder)
            try:
                held = lock.acquire(timeout=wait)
            except Timeout:
                raise InputError(
                    f"Another run has held {folder} for {wait:g} seconds. Try again when it has "
                    "ended."
                ) from None
        with held:
            yield


class Remote(_Address):
    """Object storage: a file appears whole, and there are no folders to sync and no locks."""

    def names(self) -> set[str]:
        with suppress(FileNotFoundError), self._opened() as (system, path):
            found = (name.strip("/") for name in system.ls(path, detail=False))
            names = {name.removeprefix(path.strip("/")).strip("/") for name in found}
            return names if names == {""} and system.isfile(path) else names - {""}
        return set()

    def read(self) -> np.ndarray:
        with self._opened() as (system, path):
            return np.frombuffer(system.cat_file(path), np.uint8).copy()  # to be writable

    def write(self, chunks: Iterable[Any]) -> None:
        self.replace(b"".join(chunks))

    def replace(self, content: bytes) -> None:
        with self._opened() as (system, path):
            system.pipe_file(path, content)

    def create(self, content: bytes) -> None:
        """`replace`, or FileExistsError. The server tests and writes in one step."""
        with self._opened() as (system, path):
            if "::" in self.address or not _creates_in_one_step(system):
                raise not_exclusive(self)
            for pause in _PAUSES:
                time.sleep(pause)
                try:
                    system.pipe_file(path, content, mode="create")
                    return
                except OSError as error:  # Servers word their refusal in several ways.
                    if system.exists(path):
                        raise FileExistsError(errno.EEXIST, "File exists") from error
                    if _CONFLICT not in f"{error} {error.__cause__}":
                        raise
        raise InputError(
            f"Other requests for {self} kept getting in the way. Nothing was saved. Try again."
        )

    def sync(self) -> None:
        pass

    def remove(self, names: Iterable[str]) -> None:
        with self._opened() as (system, path):
            found = ([f"{path}/{n}"] if "." in n else system.find(f"{path}/{n}") for n in names)
            if files := [file for each in found for file in each]:
                system.rm(files)

    def locked(self, wait: float) -> AbstractContextManager[None]:
        return nullcontext()

    @contextmanager
    def _opened(self) -> Iterator[tuple[Any, str]]:
        try:
            with _naming(self):
                yield _file_system(self.address)
        except (OSError, InputError):
            raise
        except Exception as error:  # Each client has its own, for lost connections and keys.
            raise OSError(errno.EIO, str(error), self.address) from error


Place = Local | Remote


def not_exclusive(place: Place) -> InputError:
    return InputError(
        f"The storage of {place} cannot create a file only if it is absent, so two saves at once "
        "could lose a run. Nothing was saved. Use S3 or another that can, with no wrapper "
        "before it in the URL, or a local folder."
    )


def _creates_in_one_step(system: Any) -> bool:
    """Not the base class, which looks and then writes, nor a wrapper, which may hide one."""
    from fsspec import AbstractFileSystem

    looks_first = getattr(system.pipe_file, "__func__", None) is AbstractFileSystem.pipe_file
    return not looks_first and not hasattr(system, "fs")


def _file_system(url: str) -> tuple[Any, str]:
    import fsspec

    try:
        return fsspec.url_to_fs(url, use_listings_cache=False)
    except (ImportError, ValueError) as error:
        remedy = "install hedgerow[s3]" if url.startswith("s3") else "check the protocol"
        cause = "{url} cannot be opened: {reason}."
        reason = str(error).rstrip(".")
        raise InputError(cause, remedy, "name a local path", url=url, reason=reason) from None


def _flush(descriptor: int) -> None:
    if sys.platform == "darwin":  # There fsync stops at the drive's cache.
        import fcntl

        with _if_supported():
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)


@contextmanager
def _if_supported() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in _UNSUPPORTED:
            raise


@contextmanager
def _naming(place: Place) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        error.strerror = error.strerror or str(error)
        error.filename = error.filename or place.address
        raise
