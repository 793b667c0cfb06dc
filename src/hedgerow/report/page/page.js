// Draws the page, and again when its address or its width changes.
function plotOf(script) {
  const { columns, lines, stack, told, ...plot } = read(script);
  const values = Object.fromEntries(Object.entries(columns).map(([name, each]) => [name, unpack(each)]));
  const pens = (named) => Object.entries(named).map(([name, pen]) => ({ ...pen, values: values[name] }));
  Object.assign(plot, { xs: values.x, ends: values.end, lines: pens(lines), stack: pens(stack) });
  const write = (axis, value) => (axis.kind === "share" ? percent(value) : number(value, 4));
  plot.tell = (i) => {
    const ends = [(values.first ?? values.x)[i], (values.last ?? values.end ?? values.x)[i]];
    const heading = plot.x.is_time ? spanText(...ends)
      : `${plot.x.title}: ${[...new Set(ends)].map((value) => write(plot.x, value)).join(" to ")}`;
    const drawn = [...plot.lines, ...plot.stack].filter((pen) => !Number.isNaN(pen.values[i]));
    return [heading, [
      ...drawn.map((pen) => [pen, write(plot.y, pen.values[i])]),
      ...Object.entries(told).map(([name, label]) => [{ label }, number(values[name][i], 5)]),
    ]];
  };
  if (plot.x.kind === "log") plot.x.domain = [Math.min(values.x[0], 1), Math.max(values.end.at(-1), 1)];
  if (plot.x.is_time) {
    plot.zoom = (from, to) => {
      zoomToTimes(from, to);
      byId("zoom").scrollIntoView();
    };
  }
  return [script.previousElementSibling, plot];
}

const plots = [...document.querySelectorAll("script.plot")].map(plotOf);
let drawnWidth;

function follow() {
  hideTip();
  drawCloser();
  sortModels();
  document.body.dataset.drawn = location.hash;
}

function drawAll() {
  drawnWidth = byId("closer").clientWidth;
  for (const [host, plot] of plots) if (plot.xs.length) drawChart(host, plot);
  follow();
}

startFinder();
startCloser();
startModels();
drawAll();
if (["series", "from"].some((name) => address().has(name))) byId("closer").scrollIntoView();
addEventListener("hashchange", follow);
addEventListener("pageshow", (event) => event.persisted && follow());
addEventListener("resize", () => printWidth || byId("closer").clientWidth === drawnWidth || drawAll());
addEventListener("beforeprint", () => { printWidth = 700; drawAll(); });
addEventListener("afterprint", () => { printWidth = 0; drawAll(); });
addEventListener("pointerdown", hideTip);
addEventListener("keydown", (event) => event.key === "Escape" && hideTip());
// A link scrolls once the address has changed, so that Back returns to where it was.
for (const link of document.querySelectorAll("#worst a")) {
  link.addEventListener("click", () => setTimeout(() => byId("closer").scrollIntoView()));
}
