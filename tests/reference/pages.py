"""Reading an open report as a person would."""

# Where a line's points are on the screen.
POINTS = """path => {
  const toScreen = path.getScreenCTM();
  return [...path.getAttribute("d").matchAll(/[ML](\\S+) ([-\\d.]+)/g)]
    .map(([, x, y]) => new DOMPoint(x, y).matrixTransform(toScreen)).map(({x, y}) => [x, y]);
}"""
ROWS = "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"


def settle(page):
    page.wait_for_selector(f'body[data-drawn="{page.evaluate("location.hash")}"]')


def cells(page, table):
    return page.locator(f"#{table} tbody tr").evaluate_all(ROWS)


def points(page, figure, label):
    page.locator(figure).evaluate("figure => figure.scrollIntoView({block: 'center'})")
    return page.locator(f'{figure} .line[data-label="{label}"]').evaluate(POINTS)


def tip(page):
    """Its heading, and the values by label."""
    assert page.is_visible("#tip")
    rows = page.locator("#tip tr").evaluate_all(ROWS)
    return page.inner_text("#tip strong"), {label: values for label, *values in rows}


def read(page, figure, place, label="outcome"):
    page.mouse.move(*points(page, figure, label)[place])
    return tip(page)


def number(text):
    return float(text.replace(",", "").removesuffix("%")) / (100 if text.endswith("%") else 1)
