"""A combiner's shards in a folder or at a URL, in the format that docs/state.md describes."""

from hedgerow.store.loading import check, existing, load
from hedgerow.store.saving import check_destination, locked, save

__all__ = ["check", "check_destination", "existing", "load", "locked", "save"]
