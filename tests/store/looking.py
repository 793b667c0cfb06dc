"""What a place holds, whether it is a folder or a URL."""

import fsspec


def files_at(place):
    system, root = fsspec.url_to_fs(str(place), use_listings_cache=False)
    return {path[len(root) + 1 :]: system.cat_file(path) for path in system.find(root)}


def counts(place):
    """How many manifests, snapshots and entries there are. Nothing else may be there."""
    names = set(files_at(place)) - {"hedgerow.json", "hedgerow.lock"}
    manifests = {name for name in names if name.startswith("manifest-")}
    snapshots = {name for name in names if name.startswith("learned/")}
    entries = {name.removesuffix("/note.json") for name in names if name.endswith("/note.json")}
    assert {name.rpartition("/")[0] for name in names - manifests - snapshots} == entries
    return len(manifests), len(snapshots), len(entries)
