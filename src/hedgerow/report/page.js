// Draws each figure into its place, and again when the series or the width changes.
const places = [...document.querySelectorAll(".chart")];
const figures = places.map((place) => JSON.parse(place.dataset.figure));
const picker = document.getElementById("picker");

function unpack(column) {
  if (Array.isArray(column)) return column;
  const bytes = Uint8Array.from(atob(column.bytes), (letter) => letter.charCodeAt(0));
  return Array.from(new window[column.kind](bytes.buffer), (x) => (Number.isFinite(x) ? x : null));
}

function rowsOf(figure) {
  figure.values ??= Object.entries(figure.columns).map(([name, column]) => [name, unpack(column)]);
  const series = figure.values.find(([name]) => name === "series")?.[1];
  const wanted = Number(picker?.value ?? 0);
  return [...figure.values[0][1].keys()]
    .filter((row) => !series || series[row] === wanted)
    .map((row) => Object.fromEntries(figure.values.map(([name, values]) => [name, values[row]])));
}

// Legends do not wrap, and labels do not shrink, unless they are told how.
function fitted(spec, width) {
  const config = structuredClone(spec.config);
  const isNarrow = width < 560;
  config.legend.columns = isNarrow ? 2 : Math.floor(width / 220);
  config.legend.labelLimit = isNarrow ? width / 2 - 55 : 190;
  config.axis.labelLimit = Math.min(260, 0.42 * width);
  if (isNarrow) config.axis.labelFontSize = config.legend.labelFontSize = 11;
  const padding = { left: 0, top: 6, right: 14, bottom: 4 };
  return { ...spec, config, width, padding, autosize: { type: "fit-x", contains: "padding" } };
}

async function draw(isWanted) {
  for (const [number, figure] of figures.entries()) {
    if (!isWanted(figure)) continue;
    const place = places[number];
    const spec = { ...fitted(figure.spec, place.clientWidth), data: { values: rowsOf(figure) } };
    figure.drawn?.finalize();
    figure.drawn = await vegaEmbed(place, spec, { actions: false, renderer: "svg", mode: "vega-lite" });
  }
}

// One drawing at a time. The attribute tells screen readers, and tests, when all are done.
let queue = Promise.resolve();
function redraw(isWanted = () => true) {
  document.body.setAttribute("aria-busy", "true");
  const turn = (queue = queue.then(() => draw(isWanted)).catch(console.error));
  turn.then(() => turn === queue && document.body.setAttribute("aria-busy", "false"));
}

const showSeries = () => redraw((figure) => "series" in figure.columns);
picker?.addEventListener("change", showSeries);
for (const link of document.querySelectorAll("a[data-series]")) {
  link.addEventListener("click", () => {
    picker.value = link.dataset.series;
    showSeries();
  });
}

let drawnWidth = places[0].clientWidth;
let pause;
window.addEventListener("resize", () => {
  clearTimeout(pause);
  pause = setTimeout(() => {
    if (places[0].clientWidth === drawnWidth) return;
    drawnWidth = places[0].clientWidth;
    redraw();
  }, 150);
});
redraw();
