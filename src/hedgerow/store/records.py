"""A `State` as a tree of dicts, lists, plain values, arrays and tables, and back.

Each field is stored under its own name, which tests pin: renaming one needs a migration here.
"""

from typing import Any

from hedgerow.panel.edits import Edits, Names
from hedgerow.panel.rows import NONE_PENDING, Pending
from hedgerow.panel.state import State, Track

_FORMER_NAMES = {"member": "seat", "members": "seats", "levels": "advice_sizes"}


def to_tree(state: State) -> Any:
    tracks = {
        kind: vars(track) | {"seen": sorted(track.seen), "pending": _filled(vars(track.pending))}
        for kind, track in state.tracks.items()
    }
    names = {n: vars(each) for n in ("models", "series") if (each := getattr(state.edits, n))}
    edits = {"banned": sorted(state.edits.banned), "pinned": state.edits.pinned, **names}
    ignored = sorted(state.ignored)
    return {"time_kind": state.time_kind, "ignored": ignored, "tracks": tracks, "edits": edits}


def from_tree(tree: Any, format: int) -> State:
    tracks = {}
    for kind, fields in tree["tracks"].items():
        fields = _renamed(_from_format_1(fields) if format == 1 else fields)
        pending = _renamed(fields.get("pending", {}))
        records: dict[str, Any] = {
            "experts": tuple(fields["experts"]),
            "seen": frozenset(fields.get("seen", ())),
            "pending": Pending(**pending) if "time" in pending else NONE_PENDING,
        }
        tracks[kind] = Track(**fields | records)
    found = tree.get("edits", {})
    models, series = (Names(**found.get(name, {})) for name in ("models", "series"))
    edits = Edits(models, series, frozenset(found.get("banned", ())), found.get("pinned"))
    return State(tree["time_kind"], frozenset(tree["ignored"]), tracks, edits)


def _from_format_1(track: dict[str, Any]) -> dict[str, Any]:
    """There the keys were a record of their own, and the pending rows three."""
    fields = dict(track)
    keys = {name: each for name, each in fields.pop("keys", {}).items() if each is not None}
    parts = (fields.get("pending") or {}).values()
    return fields | keys | {"pending": _filled({n: c for part in parts for n, c in part.items()})}


def _renamed(fields: dict[str, Any]) -> dict[str, Any]:
    return {_FORMER_NAMES.get(name, name): value for name, value in fields.items()}


def _filled(columns: dict[str, Any]) -> dict[str, Any]:
    return {name: each for name, each in columns.items() if each is not None and len(each)}
