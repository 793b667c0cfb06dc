// The charts of the close view, which share one time axis.
const HIGHLIGHT = "#D1001C", MOST_TOLD = 10;
const GUESTS = ["#999933", "#6699CC", "#994F00", "#EE99AA"]; // for minor models that matter in one period

// The models that took part in the period, of which the heaviest have a colour.
function modelPens(highlighted) {
  const [from, to] = shown.range;
  const pens = shown.models.map((model) => ({
    ...model, width: 1,
    heft: model.weights.subarray(from, to).reduce((sum, weight) => sum + Math.abs(weight || 0), 0),
    ...(model === highlighted && { colour: HIGHLIGHT, width: 2.4, isMinor: false, isFirst: true }),
  })).filter((pen) => pen.isFirst || pen.heft || pen.values.subarray(from, to).some(Number.isFinite));
  const guests = pens.filter((pen) => pen.isMinor && pen.heft).sort((a, b) => b.heft - a.heft);
  guests.slice(0, GUESTS.length).forEach((pen, n) => Object.assign(pen, { colour: GUESTS[n], isMinor: false }));
  return pens;
}

// Of another quantile level the page holds the heaviest models' weights, in thousandths, and last the rest.
function weightsAt(level, colouredModels, heading) {
  const { models, weights } = shown.levels[level], size = shown.xs.length;
  const all = Float32Array.from(unpack(weights), (value) => value / 1000);
  const coloured = new Map(colouredModels.filter((pen) => !pen.isMinor).map((pen) => [pen.label, pen.colour]));
  const pens = models.map((label) => ({ label, colour: coloured.get(label) }));
  const spare = [...GUESTS, ...page.models.slice(0, page.majors).map((pen) => pen.colour)]
    .filter((colour) => !pens.some((pen) => pen.colour === colour));
  for (const pen of pens) pen.colour ??= spare.shift() ?? PALE;
  if (all.length > pens.length * size) pens.push({ label: "others", colour: PALE });
  const stack = pens.map((pen, n) => ({ ...pen, values: all.subarray(n * size, (n + 1) * size) }));
  return { stack, tell: (i) => [heading(i), stack.map((pen) => [pen, percent(pen.values[i])])] };
}

function burstTicks(_, [low, high], count) {
  const isLong = shown.to - shown.from >= 3 * DAY;
  return multiples(low, high, roundStep(Math.max((high - low) / count, 1)))
    .map((at) => [at, timeText(shown.toTime(at)).slice(0, isLong && page.letters ? 10 : undefined)]);
}

function drawPanels(highlighted) {
  const { xs, range, places } = shown, width = range[1] - range[0] > 400 ? 1 : 1.7;
  const outcome = { ...page.outcome, values: shown.outcome, width, isDots: hasEvents };
  const combined = { label: page.labels.combined, colour: INK, values: shown.combined, width, isDots: hasEvents };
  const averages = [["plain", [5, 3]], ["reference", [2, 2]]].filter(([key]) => shown[key])
    .map(([key, dash]) => ({ label: page.labels[key], colour: GREY, dash, values: shown[key], width }));
  const models = modelPens(highlighted);
  const majors = models.filter((model) => !model.isMinor), minors = models.filter((model) => model.isMinor);
  const others = minors.length || shown.rest ? [{
    label: "others", colour: PALE,
    values: xs.map((_, i) => minors.reduce((sum, model) => sum + (model.weights[i] || 0), shown.rest?.[i] ?? 0)),
  }] : [];
  const bands = page.bands.map((_, n) => [shown[`low${n}`], shown[`high${n}`]]);
  const offset = { label: "offset", colour: "#0B5C8E", values: shown.offset, width };
  const leadFrom = (start) => {
    let sum = 0;
    const values = xs.map((_, i) => (sum += i < start ? 0 : shown.loss[i] - shown.referenceLoss[i]));
    return { label: `Combined minus ${page.reference}`, colour: INK, values, width: 1.7 };
  };
  const lead = leadFrom(range[0]);

  const told = (pens, i) => pens.map((pen) => [pen, number(pen.values[i], shown.digits)]);
  const heading = (i) => (isPanel ? `${shown.name}, ` : "") + timeText(shown.times[i]) +
    (shown.horizon ? `, horizon ${shown.horizon[i]}` : "");
  const main = (i) => [heading(i), [
    ...told([outcome, combined], i),
    ...bands.map((pair, n) => [{ label: page.bands[n] }, pair.map((each) => number(each[i], shown.digits)).join(" to ")]),
    ...told([...averages, ...(page.hasOffset ? [offset] : [])], i),
  ]];
  const each = (i) => {
    const size = (model) => (model.isFirst ? Infinity : Math.abs(model.weights[i]) || 0);
    const awake = models.filter((model) => model.isFirst || !Number.isNaN(model.values[i]) || model.weights[i]);
    awake.sort((a, b) => size(b) - size(a));
    const rest = awake.splice(MOST_TOLD), weight = rest.reduce((sum, model) => sum + model.weights[i], shown.rest?.[i] ?? 0);
    return [heading(i), [
      ...told([outcome, combined, ...averages, ...(page.hasOffset ? [offset] : [])], i),
      [{ label: "" }, "forecast", "weight"],
      ...awake.map((model) => [model, number(model.values[i], shown.digits), percent(model.weights[i])]),
      ...(rest.length || shown.rest ? [[{ label: "others" }, "", percent(weight)]] : []),
    ]];
  };

  const margin = shown.step / 2, domain = [shown.span[0] - margin, shown.span[1] + margin];
  const [low, high] = extent([shown.outcome, shown.combined, ...(highlighted ? [highlighted.values] : [])], ...range);
  const reach = Math.max(high - low, Math.abs(high) / 100), y = hasEvents ? { domain: [-0.03, 1.03] } : {};
  const [least, most] = extent(models.map((model) => model.values), ...range);
  const limits = { floor: low - 2 * reach, ceiling: high + 2 * reach }, isClipped = least < limits.floor || most > limits.ceiling;
  const meaning = { labels: "1 is right and 0 is wrong.", classes: "The probability given to the class that came true." }[page.kind] ?? "";
  const left = 58 + (shown.digits > 6 ? 50 : 0), peers = [];
  const x = { ...page.x, domain, ticksOf: shown.isBursty ? burstTicks : null };
  const shared = { x, xs: shown.axis, range, left, peers, zoom: zoomTo, isCut: (i) => places[i] - places[i - 1] > 1 };
  const panel = (id, title, note, plot) => {
    const figure = byId(id), host = html("div", { class: "chart" });
    figure.hidden = !plot;
    const name = isPanel ? `${title}: ${shown.name}` : title;
    figure.replaceChildren(html("figcaption", {}, html("h3", {}, name), html("p", { class: "note" }, note)), host);
    if (!plot) return;
    if (id !== "whole") peers.push(host);
    drawChart(host, { ...shared, ...plot });
  };

  const total = leadFrom(0), overview = hasEvents
    ? { y: { has_zero: true }, lines: [total], tell: (i) => [heading(i), told([total], i)] }
    : { y: {}, lines: [outcome, combined].map((pen) => ({ ...pen, width: 1 })), tell: main };
  panel("whole", hasEvents ? "Total loss so far, over all times" : "All times", "The shaded period is the one below.",
    shown.opening > 0 && { ...overview, x: page.x, xs, range: [0, xs.length], height: 170, window: [shown.from, shown.to], peers: null, zoom: zoomToTimes });
  panel("forecast", "Forecast and outcome", shown.shading || meaning, { y, bands, lines: [combined, outcome], tell: main, height: 240 });
  const lacking = page.allModels > page.models.length ? ` The page holds the ${page.models.length} models with the most weight.` : "";
  const last = majors.filter((model) => model.isFirst);
  panel("advice", `Each model's ${page.centre ? levelName(page.centre) : "forecast"}`, meaning + (isClipped ? " Wild forecasts leave the chart." : "") + lacking, {
    y: { ...y, ...limits }, tell: each, height: 240,
    lines: [...minors, ...majors.filter((model) => !model.isFirst), ...averages, outcome, ...last].map((pen) => ({ ...pen, isMinor: pen !== outcome, isDots: hasEvents })),
    legend: [outcome, ...averages, ...majors, ...(minors.length ? others : [])],
  });
  const stack = [...majors.map((model) => ({ ...model, dash: null, values: model.weights })), ...others];
  const level = form.quantile.value, of = (level) => (level ? ` of the ${levelName(level)}` : "");
  const weights = level === page.centre ? { stack, tell: each } : weightsAt(level, models, heading);
  panel("weights", `Weights${of(level)}`, "", { y: { has_zero: true }, starts: shown.starts, ends: shown.ends, height: 170, ...weights });
  panel("offsets", `Offset${of(page.centre)}`, "It is added to the weighted sum of the models.",
    page.hasOffset && { y: { has_zero: true }, lines: [offset], legend: [], tell: main, height: 130 });
  panel("lead", "Total loss so far in this period", `Combined minus ${page.reference}. Where the line climbs, combining lost.`,
    shown.worst.largest.length && { y: { has_zero: true }, lines: [lead], legend: [], tell: (i) => [heading(i), told([lead], i)], height: 130 });
}
