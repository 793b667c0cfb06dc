"""Format 1 in the terms of format 2. Its files are used where they are."""

import re
from typing import Any

is_entry = re.compile(r"log/\d{6,}-[0-9a-f]{16}").fullmatch
is_snapshot = re.compile(r"learned/[0-9a-f]{16}\.bin|run-[0-9a-f]{32}").fullmatch


def looks_like_a_state(names: set[str]) -> bool:
    is_sharded = "shards.json" in names and any(map(is_snapshot, names))
    return is_sharded or {"hedgerow.json", "learned"} <= names


def settings_of(old: dict[str, Any]) -> dict[str, Any]:
    """There False was the default of `pool`, and so becomes today's."""
    return old["settings"] | {"pool": old["settings"]["pool"] or None}


def shards_of(old: dict[str, Any]) -> list[dict[str, Any]]:
    if "head" in old:
        snapshots = {
            role: old[role] | {"path": f"learned/{old[role]['name']}.bin", "format": 1}
            for role in ("current", "before")
        }
        return [{"head": old["head"] and f"log/{old['head']}", "origin": None, **snapshots}]
    shards = []
    for shard in range(len(old["current"]["files"])):
        current, before = (_snapshot(old[role], shard) for role in ("current", "previous"))
        shards.append({"head": None, "current": current, "before": before, "origin": current})
    return shards


def _snapshot(run: dict[str, Any], shard: int) -> dict[str, Any]:
    file, checksum = (run["name"] and run["files"][shard]) or (None, None)
    tracks = {name: {"experts": experts} for name, experts in run["tracks"].items()}
    return {
        "name": f"{run['name'] or 'blank'}-{shard}",
        "path": file and f"{run['name']}/{file}",
        "checksum": checksum,
        "format": 1,
        "shared": {"time_kind": None, "ignored": run["counters"], "tracks": tracks},
    }
