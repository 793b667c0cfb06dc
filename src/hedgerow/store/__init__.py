"""A combiner as a folder, in the format that docs/state.md describes."""

from hedgerow.store.folder import check, check_destination, existing, load, locked, save

__all__ = ["check", "check_destination", "existing", "load", "locked", "save"]
