"""An entry of the log as a folder: its note, and a Parquet file for each of its tables."""

import re
from dataclasses import asdict, dataclass
from pathlib import Path

import polars as pl

from hedgerow.history.log import FORECASTS, OUTCOMES, Entry, Note, new_name
from hedgerow.store import disk
from hedgerow.store.learned import from_parquet, to_parquet

NOTE = "note.json"
ENTRY_NAME = re.compile(r"\d{6,}-[0-9a-f]{16}")
PARTIAL_NAME = re.compile(r"partial-[0-9a-f]{16}")


@dataclass(frozen=True, eq=False)
class StoredEntry:
    path: Path
    note: Note
    checksums: dict[str, str]  # by table

    @classmethod
    def open(cls, log: Path, name: str) -> "StoredEntry":
        path = log / name
        if not ENTRY_NAME.fullmatch(name):
            raise disk.damaged(path, "is not the name of an entry")
        content = disk.read_json(path / NOTE)
        with disk.understanding(path / NOTE):
            note = Note(**content["note"])
            if note.name != name or (note.previous and number_of(note.previous) >= number_of(name)):
                raise disk.damaged(path / NOTE, "belongs to another entry")
            return cls(path, note, content["tables"])

    def earlier(self) -> "StoredEntry | None":
        return self.open(self.path.parent, self.note.previous) if self.note.previous else None

    def table(self, name: str) -> pl.DataFrame:
        return from_parquet(disk.read_file(self.path / f"{name}.parquet", self.checksums[name]))

    def check(self) -> None:
        for name, checksum in self.checksums.items():
            disk.read_file(self.path / f"{name}.parquet", checksum)


def write_entry(log: Path, entry: Entry) -> None:
    """The entry gets its name only once it is whole."""
    note, partial = entry.note, partial_in(log)
    names = [FORECASTS, *note.tracks] if note.has_forecasts else []
    names += [OUTCOMES] if OUTCOMES in note.spans else []
    partial.mkdir()
    checksums = {
        name: disk.write_file(partial / f"{name}.parquet", [to_parquet(entry.table(name))])
        for name in names
    }
    disk.write_json(partial / NOTE, {"note": asdict(note), "tables": checksums})
    disk.sync_folder(partial)
    partial.rename(log / note.name)


def partial_in(log: Path) -> Path:
    return log / f"partial-{new_name()}"


def number_of(name: str) -> int:
    return int(name.partition("-")[0])
