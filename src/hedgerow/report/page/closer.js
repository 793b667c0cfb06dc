// The close view: the series, period and model that the address names, and its controls.
const form = byId("zoom").elements;
const isPanel = page.allSeries > 1, hasEvents = page.kind !== "numbers";
let shown; // the series on show, with its `from` and `to`

const levelName = (level) => (level === "0.5" ? "median" : `${level} quantile`);

function opened(block) {
  if (block.xs) return block;
  const times = unpack(block.times), values = unpack(block.values), size = times.length;
  const row = (n) => values.subarray(n * size, (n + 1) * size), fixed = page.columns.length;
  page.columns.forEach((name, n) => (block[name] = row(n)));
  let latest = -Infinity; // The axis stands still when clocks go back.
  const xs = times.map((time) => (latest = Math.max(latest, time)));
  const places = block.places ? unpack(block.places) : Uint32Array.from(xs.keys());
  const steps = xs.slice(1).map((time, i) => (time - xs[i]) / (places[i + 1] - places[i])).sort();
  const gap = steps[steps.length >> 1] || page.step;
  // Times that come in bursts, such as a day's matches, would hide each other: they go by number.
  const isBursty = xs.at(-1) - xs[0] > 20 * gap * places.at(-1);
  const axis = isBursty ? Float64Array.from(places) : xs, step = isBursty ? 1 : gap;
  const across = (known, wanted) => (value) =>
    isBursty ? wanted[Math.min(firstAtLeast(known, value), size - 1)] : value;
  // A point's weights reach halfway to its neighbour, but not into a pause.
  const edge = (i, side) => {
    const length = Math.abs(axis[i + side] - axis[i]), count = Math.abs(places[i + side] - places[i]);
    return axis[i] + (side * (length <= 1.5 * step * count ? length : step)) / 2;
  };
  return Object.assign(block, {
    times, xs, places, axis, step, gap, isBursty,
    toAxis: across(xs, axis),
    toTime: across(axis, xs),
    starts: xs.map((_, i) => edge(i, -1)),
    ends: xs.map((_, i) => edge(i, 1)),
    digits: values instanceof Float32Array ? 6 : 12,
    models: block.models.map((k, n) => ({
      ...page.models[k], isMinor: k >= page.majors, values: row(fixed + 2 * n), weights: row(fixed + 2 * n + 1),
    })),
  });
}

function drawCloser() {
  const choices = address(), name = choices.get("series");
  const named = page.series.find((each) => each.name === name);
  const latest = named ?? page.series[page.first];
  const missed = choices.get("forecast") === "worst" && page.missed?.find((each) => each.name === latest.name);
  const series = opened(missed || latest), { xs } = series;
  form.forecast.value = missed ? "worst" : "";
  form.quantile.value = page.quantiles.includes(choices.get("quantile")) ? choices.get("quantile") : page.centre;
  let [from, to] = [parseTime(choices.get("from")), parseEnd(choices.get("to"))];
  const placesOf = () => [firstAtLeast(xs, from), firstAtLeast(xs, to + 0.5)], remarks = [];
  if (name !== null && !named) remarks.push(`This page has no series ${name}. ${howToAdd(name)}`.trim());
  const isPeriod = from <= to && Number.isFinite(to - from);
  // A period that was chosen for another series may miss this one.
  const isMissed = isPeriod && isPanel && shown?.name !== series.name && placesOf()[0] === placesOf()[1];
  if (isMissed) {
    remarks.push(`The page has nothing of ${series.name} in the period ${spanText(from, to)}, so here is another.`);
    for (const end of ["from", "to"]) choices.delete(end);
    history.replaceState(null, "", `#${choices}`);
  }
  if (!isPeriod || isMissed) [from, to] = [xs[series.opening], xs.at(-1)];
  shown = { ...series, from, to, range: placesOf(), span: [series.toAxis(from), series.toAxis(to)] };
  byId("missing").textContent = remarks.join(" ");
  byId("search").value = "";
  byId("search").placeholder = series.name;
  [form.from.value, form.to.value] = [stamp(from), stamp(to)];
  const options = series.models.map(({ label }) => html("option", { value: label }, label));
  form.model.replaceChildren(html("option", { value: "" }, "no model"), ...options);
  form.model.selectedIndex = 1 + series.models.findIndex(({ label }) => label === choices.get("model"));
  listPeriods();
  describeWindow();
  drawPanels(series.models[form.model.selectedIndex - 1]);
}

// From and to are places on the axis. The period keeps its length, and stays within the series.
function zoomTo(from, to) {
  const unit = { 10: DAY, 16: MINUTE, 19: SECOND }[page.letters] ?? 1, { axis, toTime } = shown;
  const length = Math.min(Math.max(to - from, 2 * shown.step), axis.at(-1) - axis[0]);
  from = Math.max(axis[0], Math.min((from + to - length) / 2, axis.at(-1) - length));
  const [first, last] = [from, from + length].map((at) => stamp(Math.round(toTime(at) / unit) * unit));
  choose({ from: first, to: last });
}
const zoomToTimes = (from, to) => zoomTo(shown.toAxis(from), shown.toAxis(to));

function periodText(from, to) {
  if (!page.letters) return spanText(from, to);
  const [first, last] = [from, to].map((time) => timeText(time).slice(0, to - from < 3 * DAY ? undefined : 10));
  const shared = [11, 5, 0].find((letters) => first.slice(0, letters) === last.slice(0, letters));
  return first === last ? first : `${first} to ${last.slice(shared)}`;
}

function listPeriods() {
  const kinds = { largest: "Largest loss", behind: `Furthest behind ${page.reference}` };
  const lists = Object.entries(kinds).filter(([kind]) => shown.worst[kind].length).map(([kind, title]) => {
    const buttons = shown.worst[kind].map((ends) => {
      const [from, to] = ends.map((i) => shown.xs[i]);
      const button = html("button", { "aria-pressed": from === shown.from && to === shown.to }, periodText(from, to));
      button.onclick = () => (from < to ? choose({ from: stamp(from), to: stamp(to) }) : zoomToTimes(from, to));
      return button;
    });
    return html("p", { id: kind }, html("span", {}, `${title}:`), ...buttons);
  });
  byId("periods").replaceChildren(...lists);
}

function describeWindow() {
  const { range: [from, to], places, xs } = shown, count = to - from;
  const lacksBefore = from > 0 && places[from] - places[from - 1] > 1 && xs[from] - shown.from >= shown.gap;
  const lacksAfter = to < xs.length && places[to] - places[to - 1] > 1 && shown.to - xs[to - 1] >= shown.gap;
  const isWhole = !lacksBefore && !lacksAfter && (!count || places[to - 1] - places[from] < count);
  const [own, other] = [shown.loss, shown.referenceLoss].map((each) => each.subarray(from, to).reduce((a, b) => a + b, 0));
  const parts = [`${spanText(shown.from, shown.to)}:`];
  if (isWhole) parts.push(count ? `${number(count)} time${count > 1 ? "s" : ""}, none left out.` : "no forecasts.");
  else parts.push(`to stay small, the page holds only ${number(count)} of these times, the highs and lows. The worst periods are whole.` +
    (isPanel && !shown.isNamed ? ` For more, make the report with --series "${shown.name}", or in Python with series="${shown.name}".` : ""));
  const about = !isWhole || places[from] - places[from - 1] > 1 ? "about " : "";
  if (other > 0) parts.push(`Here the ${page.loss} was ${about}${own < 100 * other ? (own / other).toPrecision(3) : number(own / other, 3)} times that of ${page.reference}.`);
  if (shown.isBursty) parts.push("The times come in bursts, so they are drawn evenly spaced.");
  if (page.isOverlapping) parts.push(`Each time shows ${form.forecast.selectedOptions[0].text.replace("one", "forecast")}, but the losses count all its forecasts.`);
  byId("window").textContent = parts.join(" ");
}

function startCloser() {
  for (const input of [form.from, form.to]) {
    input.type = page.letters > 10 ? "datetime-local" : page.letters ? "date" : "number";
    if (page.letters) input.max = "9999-12-31T23:59:59.999".slice(0, page.letters); // or a year takes six digits
    if (page.letters > 16) input.step = page.letters > 19 ? 0.001 : 1;
  }
  byId("zoom").onsubmit = (event) => {
    event.preventDefault();
    const ends = [parseTime(form.from.value), parseTime(form.to.value)];
    // An end that is empty or no time, such as a year of six digits, is the series' own.
    const [from, to] = ends.map((time, n) => (Number.isNaN(time) ? shown.xs.at(-n) : time)).sort((a, b) => a - b);
    choose({ from: stamp(from), to: stamp(to) });
  };
  // How far each button moves the two ends, in lengths of the period.
  const moves = { earlier: [-0.5, -0.5], later: [0.5, 0.5], in: [0.25, -0.25], out: [-0.5, 0.5] };
  for (const [name, [a, b]] of Object.entries(moves)) {
    form[name].onclick = () => {
      const [from, to] = shown.span, length = Math.max(to - from, shown.step);
      zoomTo(from + a * length, to + b * length);
    };
  }
  form.all.onclick = () => choose({ from: stamp(shown.xs[0]), to: stamp(shown.xs.at(-1)) });
  byId("which").hidden = !page.missed;
  byId("quantiles").hidden = page.quantiles.length < 2;
  form.quantile.append(...page.quantiles.map((level) => html("option", { value: level }, levelName(level))));
  for (const list of [form.model, form.forecast, form.quantile]) list.onchange = () => choose({ [list.name]: list.value || null });
}
