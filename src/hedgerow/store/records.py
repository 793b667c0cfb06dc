"""A `State` as a tree of dicts, lists, plain values, arrays and tables, and back."""

from typing import Any

from hedgerow.panel.state import Issued, Keys, Pending, Slots, State, Timeline, Track


def to_tree(state: State) -> Any:
    tracks = {}
    for name, track in state.tracks.items():
        parts = track.pending and {n: part._asdict() for n, part in track.pending._asdict().items()}
        plain = {"seen": sorted(track.seen), "keys": vars(track.keys), "pending": parts}
        tracks[name] = vars(track) | plain
    return {"time_kind": state.time_kind, "ignored": sorted(state.ignored), "tracks": tracks}


def from_tree(tree: Any, format: int) -> State:
    tracks = {}
    for name, track in tree["tracks"].items():
        records = {"experts": tuple(track["experts"]), "seen": frozenset(track.get("seen", ()))}
        if parts := track.get("pending"):
            slots, timeline = Slots(**parts["slots"]), Timeline(**parts["timeline"])
            track = track | {"pending": Pending(slots, timeline, Issued(**parts["issued"]))}
        tracks[name] = Track(**track | records | {"keys": Keys(**track.get("keys", {}))})
    return State(tree["time_kind"], frozenset(tree["ignored"]), tracks)
