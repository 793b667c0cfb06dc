"""A sharded state on disk: a folder of files for each run, and a manifest that names two of them.

No file is ever rewritten, so a task may run any number of times. Replacing the manifest commits.
"""

import re
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock, Timeout

from hedgerow.errors import InputError
from hedgerow.options import Settings
from hedgerow.panel.state import State
from hedgerow.staging import Destination
from hedgerow.store import disk
from hedgerow.store.learned import read_state, write_state
from hedgerow.store.options import settings_from_json, settings_to_json

MANIFEST, LOCK, DRAFT = "shards.json", "shards.lock", "shards.json.draft"
_RUN = re.compile(r"run-[0-9a-f]{32}")


@dataclass(frozen=True)
class Generation:
    """All shards after one run, in plain JSON values. By default, before the first."""

    name: str | None = None
    files: Sequence[Sequence[str] | None] = ()  # by shard: name and checksum; None if it is empty
    tracks: Mapping[str, Sequence[str]] = field(default_factory=dict)  # their experts
    counters: Sequence[str] = ()
    day: int | None = None  # with `digest`, what tells that the run is being made again
    digest: int = 0

    @property
    def experts(self) -> set[str]:
        return {name for experts in self.tracks.values() for name in experts}


class Stored(NamedTuple):
    """What a folder held when it was read."""

    folder: Path | None = None
    current: Generation = Generation()
    previous: Generation = Generation()


def holds_shards(folder: Destination) -> bool:
    return (Path(folder).expanduser() / MANIFEST).exists()


def load(source: Destination, custom: Iterable[type]) -> tuple[Settings, Stored]:
    folder = Path(source).expanduser().resolve()
    manifest = disk.read_json(folder / MANIFEST)
    with disk.understanding(folder / MANIFEST):
        runs = [Generation(**manifest[role]) for role in ("current", "previous")]
        if not all(run.name is None or _RUN.fullmatch(run.name) for run in runs):
            raise disk.damaged(folder / MANIFEST, "names a folder outside the state")
        return settings_from_json(manifest["settings"], custom), Stored(folder, *runs)


def read_shard(folder: Path | None, run: Generation, shard: int) -> State:
    if folder is None or run.name is None or (file := run.files[shard]) is None:
        return State()
    if not (folder / run.name).is_dir():
        raise InputError(
            f"{folder / run.name} is missing. Every worker must see the state at that path, and "
            "a result must be computed before the run after it is saved."
        )
    path = folder / run.name / file[0]
    try:
        return read_state(path, file[1])
    except disk.DamagedError:
        raise disk.damaged(path, "is missing, or does not match its checksum") from None


def write_shard(run: Path, shard: int, state: State) -> list[str] | None:
    """Each attempt has a file of its own, so one that was given up for dead harms no other."""
    if not run.is_dir():
        raise InputError(f"A worker cannot see {run}. Save to a folder that all workers share.")
    if not state.tracks:
        return None
    name = f"{shard}-{uuid.uuid4().hex}.bin"
    checksum = write_state(run / name, state)
    disk.sync_folder(run)
    return [name, checksum]


def save(
    destination: Destination,
    settings: Settings,
    stored: Stored,
    unsaved: tuple[Generation, Callable[[Path], Generation]] | None,
    force: bool,
) -> Stored:
    """`unsaved` is the generation that a run starts from, and what writes its own to a folder."""
    folder, options = Path(destination).expanduser().resolve(), settings_to_json(settings)
    with _locked(folder):
        is_guarded = holds_shards(folder) and not force
        if is_guarded and _manifest(folder)["current"]["name"] != stored.current.name:
            raise InputError(
                f"{folder} holds runs that this combiner does not have. Nothing was saved. "
                "Load it and run again, save to another folder, or pass force=True."
            )
        try:
            _, current, previous = stored
            if unsaved is not None:
                previous, write = unsaved
                (run := folder / f"run-{uuid.uuid4().hex}").mkdir()
                current = write(run)
            for each in (current, previous):
                _copy(each, stored.folder, folder)
            runs = {"current": asdict(current), "previous": asdict(previous)}
            disk.write_json(folder / DRAFT, {"settings": options, **runs})
            disk.sync_folder(folder)
            (folder / DRAFT).replace(folder / MANIFEST)
            disk.sync_folder(folder)
        finally:
            _tidy(folder)
    return Stored(folder, current, previous)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    is_ours = holds_shards(folder) or (folder / LOCK).exists()
    if folder.exists() and not is_ours and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder} is neither a sharded state nor empty. Name a new folder.")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(folder / LOCK).acquire(blocking=False)
    except Timeout:
        raise InputError(f"Another run is saving to {folder}. Nothing was saved.") from None
    with held:
        _tidy(folder)
        yield


def _manifest(folder: Path) -> dict[str, Any]:
    return disk.read_json(folder / MANIFEST) if holds_shards(folder) else {}


def _copy(run: Generation, source: Path | None, folder: Path) -> None:
    if run.name is None or source is None or (folder / run.name).exists():
        return
    (folder / run.name).mkdir()
    for name, checksum in filter(None, run.files):
        content = disk.read_file(source / run.name / name, checksum)
        disk.write_file(folder / run.name / name, [content.data])
    disk.sync_folder(folder / run.name)


def _tidy(folder: Path) -> None:
    """Remove the runs that the manifest on disk does not name."""
    try:
        manifest = _manifest(folder)
    except InputError:
        return
    needed = {manifest[role]["name"] for role in ("current", "previous") if role in manifest}
    for path in folder.iterdir():
        if _RUN.fullmatch(path.name) and path.name not in needed:
            shutil.rmtree(path, ignore_errors=True)
