"""Altair's charts, which name the extra to install when a picture cannot be saved without it."""

import json
import os
from pathlib import Path
from typing import Any

import altair

from hedgerow.extras import need


def check_format(kind: str) -> None:
    if kind in ("png", "svg", "pdf"):
        need("vl_convert", "charts", f"Saving a chart as {kind.upper()}")


class _InScript(json.JSONEncoder):
    """Altair pastes a chart into a script, which a name such as "</script>" would end."""

    def encode(self, value: Any) -> str:
        return super().encode(value).replace("<", "\\u003c")


def _save(chart: Any, fp: Any, format: str | None = None, *placed: Any, **named: Any) -> None:
    if format is None and isinstance(fp, str | os.PathLike):
        format = Path(fp).suffix[1:].lower()
    check_format(format or "")
    if named.get("inline"):
        need("vl_convert", "charts", "Saving a chart with its scripts inline")
    if format == "html":
        named["json_kwds"] = {"cls": _InScript} | (named.get("json_kwds") or {})
    altair.TopLevelMixin.save(chart, fp, format, *placed, **named)  # type: ignore[arg-type]


class Layers(altair.LayerChart):
    save = _save


class Panels(altair.FacetChart):
    save = _save
