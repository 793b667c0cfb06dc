"""Bytes to text, for every file that a user may have saved."""

import io

from hedgerow.errors import InputError

# With more candidates, the guess for a file with few accents could change from day to day.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]


def as_text(data: bytes, encoding: str | None = None) -> str:
    """With plain line ends and no byte order mark. chardet finds an `encoding` of None."""
    import chardet

    encoding = encoding or chardet.detect(
        data, include_encodings=_ENCODINGS, max_bytes=max(len(data), 1)
    ).get("encoding")
    remedy = "if it is text, name its encoding with {encoding:NAME}"
    if encoding is None:
        raise InputError("it is not CSV, TSV, Parquet or a workbook.", remedy)
    try:
        text = io.TextIOWrapper(io.BytesIO(data), encoding).read()
    except (UnicodeError, LookupError) as error:
        raise InputError("it is not in the encoding {tried}.", remedy, tried=encoding) from error
    return text.removeprefix("\N{BYTE ORDER MARK}").replace("\0", "")
