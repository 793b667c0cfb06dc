// The table of models: its order, its length, and the strip of each model's history.
const FIRST_ROWS = 15;
const SHADES = ["#E9E4D4", "#B5D3E0", "#7DB6D1", "#4689B4", "#245A8C", "#0B2F5E"], BELOW_ZERO = "#E8954A";
const modelRows = [...byId("models").tBodies[0].rows];
const modelHeads = [...byId("models").querySelectorAll("th:has(button)")];

function sortModels() {
  const sort = address().get("sort") ?? "", sign = sort.startsWith("-") ? -1 : 1;
  const column = modelHeads.findIndex((head) => head.textContent === sort.replace(/^-/, ""));
  const key = (row) => row.cells[column].dataset.key;
  const byName = new Intl.Collator("en", { numeric: true }).compare;
  const compare = (a, b) => (column ? !key(a) - !key(b) || sign * (key(a) - key(b)) : sign * byName(key(a), key(b)));
  byId("models").tBodies[0].replaceChildren(...(column < 0 ? modelRows : [...modelRows].sort(compare)));
  modelHeads.forEach((head, n) =>
    head.setAttribute("aria-sort", n !== column ? "none" : sign > 0 ? "ascending" : "descending"));
}

function startModels() {
  const strips = Object.fromEntries(Object.entries(read(byId("strips"))).map(([k, v]) => [k, unpack(v)]));
  const { start, end, last } = strips, size = start.length, x = scale([start[0], end.at(-1)], [0, 1000]);
  const heaviest = extent([strips.weights], 0, strips.weights.length)[1];
  // Beige is kept for no weight at all, and the square root tells small weights apart.
  const shade = (weight) => Math.abs(weight) < 0.004 / modelRows.length ? SHADES[0] : weight < 0 ? BELOW_ZERO
    : SHADES[Math.ceil(Math.sqrt(weight / heaviest) * (SHADES.length - 1))];
  const pauses = [...start].map((next, i) => (end[i - 1] < next ? `M${x(end[i - 1])} 0.5H${x(next)}` : "")).join("");
  for (const row of modelRows) {
    const [weights, awake] = [strips.weights, strips.awake].map((all) =>
      all.subarray(row.dataset.place * size, (Number(row.dataset.place) + 1) * size));
    const paths = {};
    weights.forEach((weight, i) => {
      if (Number.isNaN(weight)) return;
      const top = (1 - awake[i]).toFixed(3);
      paths[shade(weight)] = `${paths[shade(weight)] ?? ""}M${x(start[i])} ${top}H${x(end[i])}V1H${x(start[i])}Z`;
    });
    const strip = svg("svg", { class: "strip", viewBox: "0 0 1000 1", preserveAspectRatio: "none" },
      ...Object.entries(paths).map(([fill, d]) => svg("path", { fill, d })), svg("path", { class: "pause", d: pauses }));
    strip.onpointermove = strip.onpointerup = (event) => {
      const box = strip.getBoundingClientRect();
      const time = x.invert((1000 * (event.clientX - box.left)) / box.width), i = Math.min(firstAtLeast(end, time), size - 1);
      const rows = [[{ label: "weight" }, percent(weights[i])], [{ label: "rows forecast" }, percent(awake[i])]];
      const told = i && time < start[i] ? [`No data between ${timeText(last[i - 1])} and ${timeText(start[i])}`, []]
        : [`${row.cells[0].dataset.key}, ${spanText(start[i], last[i])}`, rows];
      showTip(...told, box, { x: event.clientX, isTouch: true });
    };
    strip.onpointerleave = (event) => event.pointerType === "touch" || hideTip();
    row.lastChild.prepend(strip);
    // On a phone, each figure has its heading beside it.
    modelHeads.slice(1).forEach((head, n) => (row.cells[n + 1].dataset.head = head.textContent));
  }
  for (const head of modelHeads) {
    const name = head.textContent, [first, second] = ["weight", "absent", "loss without it"].includes(name) ? [`-${name}`, name] : [name, `-${name}`];
    head.onclick = () => choose({ sort: address().get("sort") === first ? second : first });
  }
  const fold = (isFolded) => (byId("more").hidden = !byId("models").classList.toggle("folded", isFolded));
  fold(modelRows.length > FIRST_ROWS + 5);
  byId("more").onclick = () => fold(false);
}
