"""Size and speed against xz -9 and bzip2 -9, on text that comes with Python.

Every input fits in one block, so each compressor runs on one thread.
"""

import bz2
import lzma
import sysconfig
from functools import partial
from pathlib import Path
from pydoc_data.topics import topics

import hedgerow as hr
from benchmarks.timing import Figure, best_time


def compare(name, data):
    name = f"{name}, {len(data) / 1000:,.0f} kB"
    ours = partial(hr.compression.compress, data)
    packed = ours()
    if hr.compression.decompress(packed) != data:
        raise AssertionError(f"{name} does not round-trip")
    seconds = best_time(ours)
    for rival, compress, target in [
        ("xz -9", partial(lzma.compress, data, preset=9), 1 / 3),
        ("bzip2 -9", partial(bz2.compress, data, 9), None),
    ]:
        yield Figure(f"{name}: size / {rival}", len(packed) / len(compress()), 1, False)
        yield Figure(f"{name}: speed / {rival}", best_time(compress) / seconds, target)
    back = best_time(partial(hr.compression.decompress, packed))
    yield Figure(f"{name}: speed of decompressing / of compressing", seconds / back)


def measure(sizes=(30_000, 5_000_000)):
    modules = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    texts = {
        "English (the language reference)": "".join(dict.fromkeys(topics.values())).encode(),
        "source (the standard library)": b"".join(path.read_bytes() for path in modules),
    }
    for name, text in texts.items():
        for size in sizes:
            yield from compare(name, text[:size])
