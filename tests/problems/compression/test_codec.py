import argparse
import bz2
import hashlib
import io
import lzma
import os
import struct
import tracemalloc
import zlib
from pathlib import Path
from pydoc_data.topics import topics

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hedgerow as hr
from hedgerow.problems.compression import compress, container, decompress, model
from tests.problems.compression.samples import PROSE, babble, noise

# PROSE in format version 1. If this stops decoding, so do users' files: add a version instead.
STORED = bytes.fromhex(
    "89485201c30100c0e1000000fb90501eb7a8197079d96585ca092355b87203f893380718ea5934d47bb69410e126"
    "298a4fe4d060463f24fe5db5dbcf12553cf43c6e4505e90ed4c247e7742ecc943e27e54b220d74aee5aba1a95412"
    "db01545665307b556ab35b6f794d077c4f2b50b57b91b109ec46f0229a0563c0b1057bacd1b2330c125eca6adc1d"
    "094cb1aa0322eb21faaa42c759740105bfbe872cf25bd703b3f43f2ed01a5fa44b5e462586a260435e28ace24347"
    "dad95b298124c62a8463d09b78995d884294f53e543139979417872f1fed5c353a879dca04b7af1367818aca2255"
    "9686b572e1824f64956d6f21a62856"
)
LAST, CODED = 1 << 31, 1 << 30
ENGLISH = "".join(dict.fromkeys(topics.values())).encode()
SOURCE = Path(argparse.__file__).read_bytes()


class Pipe(io.RawIOBase):
    """Cannot seek, and hands over a few bytes at a time."""

    def __init__(self, data):
        self.rest = io.BytesIO(data)

    def read(self, size):
        return self.rest.read(min(size, 7))


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(container, "BLOCK_SIZE", 1000)


@pytest.fixture
def no_decoding(monkeypatch):
    monkeypatch.setattr(model, "decode", lambda *_: pytest.fail("decoded before refusing"))


def sealed(size, code, original_checksum=0):
    """A file of one coded block, whose outer checksum holds whatever it says."""
    body = b"\x89HR\x01" + struct.pack("<III", size | LAST | CODED, len(code), original_checksum)
    return body + code + struct.pack("<I", zlib.crc32(body + code))


def peak_memory(function, *arguments):
    tracemalloc.start()
    try:
        function(*arguments)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_format_is_the_same_on_every_machine():
    assert hr.compression.decompress(STORED) == PROSE
    assert hr.compression.compress(PROSE) == STORED
    assert sealed(len(PROSE), STORED[16:-4], zlib.crc32(PROSE)) == STORED


def test_format_is_the_same_with_the_largest_tables():
    data = babble(1_100_000)
    packed = compress(data)
    assert hashlib.sha256(packed).hexdigest()[:32] == "cfeedc465b4fa497624815ac574999b7"
    assert decompress(packed) == data


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(st.lists(st.tuples(st.binary(max_size=40), st.integers(1, 60)), max_size=6))
def test_any_bytes_round_trip(runs):
    data = b"".join(piece * count for piece, count in runs)
    packed = compress(data)
    assert decompress(packed) == data
    assert len(packed) <= len(data) + 12


@pytest.mark.parametrize("size", [0, 1, 9, 10, 11, 100_000])
def test_noise_grows_by_twelve_bytes(size):
    packed = compress(noise(size))
    assert len(packed) == size + 12
    assert decompress(packed) == noise(size)


@pytest.mark.parametrize("byte", [b"\0", b"\xff"])
def test_long_runs_all_but_vanish(byte):
    data = byte * 200_000 + b"surprise"
    packed = compress(data)
    assert len(packed) < 100
    assert decompress(packed) == data


@pytest.mark.parametrize("size", [2000, None])
@pytest.mark.parametrize("text", [ENGLISH, SOURCE], ids=["English", "source"])
def test_smaller_than_xz_and_bzip2(text, size):
    data = text[:size]
    rivals = lzma.compress(data, preset=9), bz2.compress(data, 9)
    assert len(compress(data)) < min(map(len, rivals))


@pytest.mark.parametrize("size", [999, 1000, 1001, 2000, 5500])
def test_blocks_do_not_depend_on_threads_or_reads(size, small_blocks, monkeypatch):
    data = (babble(2000) + noise(1000) + babble(2500))[:size]
    monkeypatch.setenv("HEDGEROW_THREADS", "1")
    packed = compress(data)
    monkeypatch.setenv("HEDGEROW_THREADS", "4")
    assert compress(Pipe(data)) == packed
    assert decompress(packed) == decompress(Pipe(packed)) == data


def test_memory_follows_small_inputs_and_is_bounded_for_large(monkeypatch, tmp_path):
    decompress(compress(PROSE))
    assert peak_memory(compress, PROSE) < 200_000
    monkeypatch.setattr(container, "BLOCK_SIZE", 2000)
    monkeypatch.setenv("HEDGEROW_THREADS", "1")
    (tmp_path / "in").write_bytes(babble(1_000_000))
    assert peak_memory(compress, tmp_path / "in", tmp_path / "packed") < 500_000
    assert peak_memory(decompress, tmp_path / "packed", tmp_path / "out") < 500_000


def test_every_flipped_bit_and_every_cut_is_refused_before_decoding(small_blocks, no_decoding):
    packed = compress(b"ab" * 1000 + noise(20))
    for place in range(len(packed)):
        with pytest.raises(hr.InputError, match="ends too soon"):
            decompress(packed[:place])
        for bit in range(8):
            changed = bytearray(packed)
            changed[place] ^= 1 << bit
            with pytest.raises(hr.InputError):
                decompress(changed)


def test_lost_and_swapped_blocks_are_refused(small_blocks):
    packed = compress(noise(2500))
    start, first, second, last = packed[:4], packed[4:1012], packed[1012:2020], packed[2020:]
    for blocks in [(first, last), (second, first, last), (last,)]:
        with pytest.raises(hr.InputError, match="fails its checksum"):
            decompress(start + b"".join(blocks))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (PROSE, "not compressed by hedgerow"),
        (b"\x89HR\x02" + STORED[4:], "format version 2"),
        (STORED + STORED, "other bytes follow"),
        (sealed(CODED - 1, b"code"), "impossible length"),
        (sealed(2, b"code"), "impossible length"),
        (sealed(container.BLOCK_SIZE, STORED[16:-4]), "does not decode"),
        (sealed(len(PROSE), STORED[16:-4], 1), "does not decode"),
        (sealed(1000, b""), "does not decode"),
        (sealed(1000, b"\xff" * 500), "does not decode"),
        (sealed(1000, noise(500)), "does not decode"),
    ],
    ids=range(10),
)
def test_false_data_is_refused(data, message):
    with pytest.raises(hr.InputError, match=message):
        decompress(data)


def test_size_limit_admits_exactly_that_size():
    assert decompress(STORED, max_size=len(PROSE)) == PROSE


def test_size_limit_is_checked_before_decoding(no_decoding):
    with pytest.raises(hr.InputError, match="over the limit"):
        decompress(STORED, max_size=len(PROSE) - 1)


def test_late_failure_writes_nothing(small_blocks, monkeypatch, tmp_path):
    monkeypatch.setenv("HEDGEROW_THREADS", "1")
    packed, stream, old = io.BytesIO(), io.BytesIO(), tmp_path / "old"
    blocks = [container.Block(1000, False, noise(1000), None), container.Block(50, True, b"?", 0)]
    container.write_blocks(blocks, packed)
    old.write_bytes(b"kept")
    for destination in (stream, old, tmp_path / "new"):
        with pytest.raises(hr.InputError, match="does not decode"):
            decompress(packed.getvalue(), destination)
    assert (stream.getvalue(), old.read_bytes(), list(tmp_path.iterdir())) == (b"", b"kept", [old])


def test_every_kind_of_source_and_destination(tmp_path):
    plain, packed = tmp_path / "plain", tmp_path / "packed"
    assert decompress(memoryview(STORED), str(plain)) is None
    compress(str(plain), packed)
    assert packed.read_bytes() == compress(plain) == compress(bytearray(PROSE)) == STORED
    source, destination = io.BytesIO(b"skip" + STORED), io.BytesIO()
    source.seek(4)
    decompress(source, destination)
    assert destination.getvalue() == PROSE


@pytest.mark.skipif(os.name != "posix", reason="needs permission bits")
def test_private_file_stays_private(tmp_path):
    (tmp_path / "secret").touch(mode=0o600)
    compress(tmp_path / "secret", tmp_path / "packed")
    assert (tmp_path / "packed").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["some text"], "text.encode"),
        ([io.StringIO("text")], "binary mode"),
        ([[1, 2]], "not list"),
        ([b"data", 9], "destination must be"),
    ],
)
def test_wrong_kinds_are_refused(arguments, message):
    with pytest.raises(hr.InputError, match=message):
        compress(*arguments)
