from pathlib import Path

import pytest

import hedgerow as hr

TEXT = b"the quick brown fox jumps over the lazy dog\r\n" * 40


def test_round_trip(hedgerow):
    Path("in.txt").write_bytes(TEXT)
    done = hedgerow("compress", "in.txt", "-o", "in.hr")
    assert done.status == 0
    assert f"Wrote in.hr ({len(hr.compression.compress(TEXT))} bytes)" in done.err
    assert hedgerow("decompress", "in.hr", "-o", "out.txt").status == 0
    assert Path("out.txt").read_bytes() == Path("in.txt").read_bytes() == TEXT


def test_standard_streams(hedgerow):
    assert hedgerow("compress", "-", "-o", "in.hr", stdin=TEXT).status == 0
    done = hedgerow("decompress", "-", "-o", "-", stdin=Path("in.hr").read_bytes())
    assert (done.status, done.out) == (0, TEXT.decode())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("decompress cut.hr -o out", "damaged: it ends too soon"),
        ("decompress cut.hr -o -", "damaged: it ends too soon"),
        ("decompress good.hr -o out --max-size 100", "over the limit of 100"),
        ("compress missing -o out", "missing: No such file"),
        ("compress good.hr -o ./good.hr", "would be overwritten"),
        ("compress good.hr -o nowhere/out", "nowhere/out: "),
        ("compress good.hr -o .", ".: "),
    ],
)
def test_errors_change_nothing(hedgerow, arguments, message):
    packed = hr.compression.compress(TEXT)
    files = {"good.hr": packed, "cut.hr": packed[:-1]}
    for name, content in files.items():
        Path(name).write_bytes(content)
    done = hedgerow(*arguments.split())
    assert (done.status, done.out) == (1, "")
    assert message in done.err
    assert {path.name: path.read_bytes() for path in Path().iterdir()} == files
