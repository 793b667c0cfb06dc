"""Save and load a ledger.

A save only adds files under new names, and then replaces the manifest that points to them. That
one rename is the commit, so a reader needs no lock, and a crash leaves nothing but litter.
"""

import logging
import re
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from hedgerow.errors import InputError
from hedgerow.history.log import Entry, Ledger, Log, hold, new_name
from hedgerow.panel.state import State
from hedgerow.staging import Destination
from hedgerow.store import disk, entries
from hedgerow.store.entries import StoredEntry
from hedgerow.store.learned import StoredSnapshot, write_state
from hedgerow.store.options import settings_from_json, settings_to_json

MANIFEST, LOCK, LOG, LEARNED = "hedgerow.json", "hedgerow.lock", "log", "learned"
# The manifest's name until the commit. Alone, it marks a first save that was cut short.
DRAFT = "hedgerow.json.draft"
SHARDED_MANIFEST = "shards.json"
WAIT_SECONDS = 600.0
_SNAPSHOT_NAME = re.compile(r"[0-9a-f]{16}\.bin")
_SNAPSHOTS = ("current", "before")


def load(source: Destination, custom: Iterable[type] = (), learned: bool = True) -> Ledger:
    """The log stays on disk. Without `learned`, the ledger is fit only for a rebuild."""
    folder, custom = existing(source), list(custom)
    manifest = disk.read_json(folder / MANIFEST)
    while True:
        try:
            with disk.understanding(folder / MANIFEST):
                return _open(folder, manifest, custom, learned)
        except disk.DamagedError:
            # A save may have cleared away these files since the manifest was read.
            tried, manifest = manifest, disk.read_json(folder / MANIFEST)
            if manifest == tried:
                raise


def save(ledger: Ledger, destination: Destination, force: bool = False) -> None:
    """Refuses to lose any run that the folder holds, unless forced."""
    folder, settings = _path(destination), settings_to_json(ledger.settings)
    _refuse_unrelated(folder)
    folder.mkdir(parents=True, exist_ok=True)
    with locked(folder):
        old = None if force else _manifest(folder)
        missing = _missing_entries(ledger, folder, old, settings)
        if old is not None and not missing and old["current"]["name"] == ledger.current.name:
            _tidy(folder)
            return
        if not (folder / MANIFEST).exists() and _is_vacant(folder):
            (folder / DRAFT).touch()
        _tidy(folder)  # First too, in case litter is what fills the disk.
        try:
            _write(ledger, folder, missing, old, settings)
        finally:
            _tidy(folder)


def check(source: Destination) -> None:
    """Verify the checksum of every file that the state needs."""
    folder = existing(source)
    with locked(folder):
        manifest = disk.read_json(folder / MANIFEST)
        for role in _SNAPSHOTS:
            snapshot = _snapshot(folder, manifest[role])
            disk.read_file(snapshot.path, snapshot.checksum)
        for entry in _stored(folder, manifest):
            entry.check()


def check_destination(destination: Destination, force: bool = False) -> None:
    """Refuse, before any long work, a folder that a new combiner could not be saved to."""
    folder = _path(destination)
    _refuse_unrelated(folder)
    if not force and _manifest(folder) is not None:
        raise InputError(
            f"{folder} holds a state already. Save to another folder, or replace that state and "
            "its whole log with force=True."
        )


def existing(source: Destination) -> Path:
    folder = _path(source)
    _refuse_sharded(folder)
    if not (folder / MANIFEST).exists() and _is_vacant(folder, or_unrelated=True):
        raise InputError(
            f"There is no state in {folder}. Make one with `hedgerow backtest FILE --save STATE`, "
            "or with Combiner.save."
        )
    return folder


@contextmanager
def locked(source: Destination, wait: float = WAIT_SECONDS) -> Iterator[None]:
    """Keep other writers out of a folder. The system frees the lock if the process dies."""
    folder = _path(source)
    lock = FileLock(folder / LOCK, is_singleton=True)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        logging.getLogger("hedgerow").info("Waiting for another run on %s", folder)
        try:
            lock.acquire(timeout=wait)
        except Timeout:
            raise InputError(
                f"Another run has held {folder} for {wait:g} seconds. Try again when it has ended."
            ) from None
    try:
        yield
    finally:
        lock.release()


def _path(folder: Destination) -> Path:
    return Path(folder).expanduser().resolve()


def _is_vacant(folder: Path, or_unrelated: bool = False) -> bool:
    """Whether a folder without a manifest holds no state, not even a damaged one."""
    names = {path.name for path in folder.iterdir()} if folder.is_dir() else set()
    return names <= {LOCK} or DRAFT in names or (or_unrelated and LOCK not in names)


def _refuse_sharded(folder: Path) -> None:
    if (folder / SHARDED_MANIFEST).exists():
        raise InputError(
            f"{folder} holds the sharded state of a Dask or Spark job. Use it from Python with "
            "such DataFrames, or name another folder."
        )


def _refuse_unrelated(folder: Path) -> None:
    _refuse_sharded(folder)
    is_ours = (folder / LOCK).exists() or all((folder / n).exists() for n in (MANIFEST, LEARNED))
    if folder.exists() and not (folder.is_dir() and (is_ours or _is_vacant(folder))):
        raise InputError(
            f"{folder} is not a hedgerow state, and is not an empty folder. Name a new folder."
        )


def _manifest(folder: Path) -> dict[str, Any] | None:
    if not (folder / MANIFEST).exists() and _is_vacant(folder):
        return None
    return disk.read_json(folder / MANIFEST)


def _open(folder: Path, manifest: dict[str, Any], custom: list[type], learned: bool) -> Ledger:
    settings = settings_from_json(manifest["settings"], custom)
    log = Log(next(_stored(folder, manifest), None))
    if not learned:
        return Ledger(settings, hold(State()), hold(State()), log)
    current, before = (_snapshot(folder, manifest[role]) for role in _SNAPSHOTS)
    if not isinstance(current.state, State):
        raise disk.damaged(current.path, "holds no learned state")
    return Ledger(settings, current, before, log)


def _snapshot(folder: Path, record: dict[str, str]) -> StoredSnapshot:
    path = folder / LEARNED / f"{record['name']}.bin"
    if not _SNAPSHOT_NAME.fullmatch(f"{record['name']}.bin"):
        raise disk.damaged(folder / MANIFEST, "names a file outside the state")
    return StoredSnapshot(record["name"], path, record["checksum"])


def _stored(folder: Path, manifest: dict[str, Any] | None) -> Iterator[StoredEntry]:
    entry = (
        StoredEntry.open(folder / LOG, manifest["head"]) if manifest and manifest["head"] else None
    )
    while entry is not None:
        yield entry
        entry = entry.earlier()


def _missing_entries(
    ledger: Ledger, folder: Path, old: dict[str, Any] | None, settings: dict[str, Any]
) -> list[Entry]:
    """What the folder lacks of the ledger's log, newest first. It must have nothing more."""
    if old is None or (old["head"] is None and old["settings"] == settings):
        return list(ledger.log)
    missing: list[Entry] = []
    # A redo by someone else removes an entry that this log may still lead to.
    with suppress(disk.DamagedError):
        for entry in ledger.log:
            if entry.note.name == old["head"]:
                return missing
            missing.append(entry)
            if old["head"] in entry.note.replaces:
                return missing
    raise InputError(
        f"{folder} holds runs that this combiner does not have: it was saved by another one, or "
        "has been since this one was loaded. Nothing was saved. Load it and run again, save to "
        "another folder, or replace that state and its whole log with force=True."
    )


def _write(
    ledger: Ledger,
    folder: Path,
    missing: list[Entry],
    old: dict[str, Any] | None,
    settings: dict[str, Any],
) -> None:
    for name in (LOG, LEARNED):
        (folder / name).mkdir(exist_ok=True)
    for entry in reversed(missing):
        if not (folder / LOG / entry.note.name).exists():
            entries.write_entry(folder / LOG, entry)
    head = ledger.log.head
    manifest: dict[str, Any] = {"settings": settings, "head": head.name if head else None}
    checksums = {old[role]["name"]: old[role]["checksum"] for role in _SNAPSHOTS} if old else {}
    for role in _SNAPSHOTS:
        snapshot = getattr(ledger, role)
        if snapshot.name not in checksums:
            # Through a draft: a forced save may be writing a name that is in use.
            path = folder / LEARNED / f"{snapshot.name}.bin"
            draft = folder / LEARNED / f"{new_name()}.bin"
            checksums[snapshot.name] = write_state(draft, snapshot.state)
            draft.replace(path)
        manifest[role] = {"name": snapshot.name, "checksum": checksums[snapshot.name]}
    disk.write_json(folder / DRAFT, manifest)
    for path in (folder / LOG, folder / LEARNED, folder):
        disk.sync_folder(path)
    (folder / DRAFT).replace(folder / MANIFEST)
    disk.sync_folder(folder)
    if old is None:
        disk.sync_folder(folder.parent)


def _tidy(folder: Path) -> None:
    """Remove the files of ours that the manifest on disk does not lead to, as far as possible."""
    with suppress(OSError, InputError):
        manifest = _manifest(folder)
        needed = {f"{manifest[role]['name']}.bin" for role in _SNAPSHOTS} if manifest else set()
        for path in (folder / LEARNED).glob("*.bin"):
            if _SNAPSHOT_NAME.fullmatch(path.name) and path.name not in needed:
                path.unlink()
        for path in _litter(folder, manifest):
            # Renamed first, so that an entry under its own name is always whole.
            shutil.rmtree(path.rename(entries.partial_in(folder / LOG)))
        if manifest is not None:
            (folder / DRAFT).unlink(missing_ok=True)


def _litter(folder: Path, manifest: dict[str, Any] | None) -> list[Path]:
    names = [path.name for path in (folder / LOG).iterdir()]
    numbers = {
        name: entries.number_of(name) for name in names if entries.ENTRY_NAME.fullmatch(name)
    }
    last = entries.number_of(manifest["head"]) if manifest and manifest["head"] else 0
    # The log has one entry of each number, so only a number that two share needs a look.
    counts = Counter(numbers.values())
    suspects = {name for name, number in numbers.items() if number > last or counts[number] > 1}
    lowest = min((numbers[name] for name in suspects), default=last + 1)
    for entry in _stored(folder, manifest):
        suspects.discard(entry.note.name)
        if entry.note.number <= lowest:
            break
    return [folder / LOG / n for n in names if n in suspects or entries.PARTIAL_NAME.fullmatch(n)]
