"""The options that say how a file is spelled, where it does not show that itself."""

from typing import Annotated

from hedgerow.cli.options import option

Decimal = Annotated[str | None, option("MARK", "The decimal mark: . or ,")]
DateOrder = Annotated[str | None, option("ORDER", "How to read 01/02/2024: dmy, mdy or ymd.")]
Encoding = Annotated[str | None, option("NAME", "If text is not UTF-8, UTF-16 or Windows-1252.")]
Sheet = Annotated[str | None, option("NAME", "The workbook's sheet.")]
