"""Arrow and Parquet into Polars, which refuses a fixed offset from UTC such as +05:30."""

import base64
import math
import re
from datetime import timedelta
from pathlib import Path
from typing import Any

import polars as pl

from hedgerow.extras import need

# By minutes east of UTC, the zones that have kept one such offset since 1986 or earlier.
_STEADY_ZONES = {
    -570: "Pacific/Marquesas",
    0: "UTC",
    270: "Asia/Kabul",
    330: "Asia/Kolkata",
    345: "Asia/Kathmandu",
    390: "Asia/Yangon",
    570: "Australia/Darwin",
}
_OFFSET = r"(?:UTC?|GMT)?([+-])(\d\d?):?(\d\d)?|Z"


def zone_at(offset: timedelta) -> str:
    """A named zone with this fixed offset, or else with the next whole hour's.

    Rounding up keeps a local midnight on its date, so that days and months are added rightly.
    """
    minutes = offset // timedelta(minutes=1)
    hours = math.ceil(minutes / 60)
    return _STEADY_ZONES.get(minutes) or (f"Etc/GMT{-hours:+}" if -12 <= hours <= 14 else "UTC")


def from_arrow(table: Any) -> pl.DataFrame:
    """A table or a batch, with the same instants."""
    import pyarrow as pa

    for place, field in enumerate(table.schema):
        if offset := re.fullmatch(_OFFSET, getattr(field.type, "tz", None) or ""):
            sign, hours, minutes = offset.groups("0")
            zone = zone_at(timedelta(hours=int(sign + hours), minutes=int(sign + minutes)))
            times = table.column(place).cast(pa.timestamp(field.type.unit, zone))
            table = table.set_column(place, field.name, times)
    return pl.DataFrame(pl.from_arrow(table, rechunk=False))


def read_parquet(source: Path | bytes) -> pl.DataFrame:
    schema = base64.b64decode(pl.read_parquet_metadata(source).get("ARROW:schema", ""))
    if not re.search(rb"[+-]\d\d?:?\d\d", schema):
        return pl.read_parquet(source, glob=False)
    pa = need("pyarrow", "arrow", "A Parquet file with a fixed offset from UTC")
    import pyarrow.parquet as pq

    with pq.ParquetFile(pa.BufferReader(source) if isinstance(source, bytes) else source) as file:
        return from_arrow(file.read())
