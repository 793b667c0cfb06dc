// One kind of chart draws them all: lines, bands and stacks over rising values of x.
//
//   x, y          axes, as in plots.py. `domain` fixes one's range.
//   xs, ends      where each point lies, and where its stack ends
//   range         the places [from, to) of the points to draw
//   lines, stack  pens, each with its `values`
//   bands         pairs of values
//   isCut(i)      whether points were left out before this one
//   tell(i)       the heading and the rows of a point's tip
//   zoom(a, b)    what a drag from a to b does
let printWidth = 0;
const LETTER = 6.8; // pixels

function drawChart(host, plot) {
  plot = { lines: [], stack: [], bands: [], range: [0, plot.xs.length], ...plot };
  const { xs, ends, height, range: [from, to] } = plot, width = printWidth || Math.max(host.clientWidth, 240);
  const xDomain = plot.x.domain ?? (ends ? [xs[0], ends.at(-1)] : padded([xs[0], xs.at(-1)], 0.01));
  const top = plot.y.title ? 22 : 8, bottom = height - (plot.x.title ? 38 : 22);
  const yDomain = heightOf(plot), yTicks = ticks(plot.y, yDomain, Math.max((bottom - top) / 32, 3));
  const left = plot.left ?? 14 + LETTER * Math.max(3, ...yTicks.map(([, label]) => label.length));
  const right = width - 6;
  const x = scale(xDomain, [left, right], plot.x.kind === "log"), y = scale(yDomain, [bottom, top]);

  const text = (label, x, y, anchor) => svg("text", { x, y, "text-anchor": anchor }, label);
  const rule = (d, stroke) => svg("path", { d, stroke });
  const axes = yTicks.flatMap(([value, label]) => [
    rule(`M${left} ${y(value)}H${right}`, "#ECEEF1"), text(label, left - 6, y(value) + 4, "end")]);
  for (const [value, label, middle] of labelsAlong(plot.x, xDomain, x, width)) {
    axes.push(rule(`M${x(value)} ${bottom}v4`, GREY), text(label, middle, bottom + 17, "middle"));
  }
  axes.push(rule(`M${left} ${bottom}H${right}`, PALE));
  if (plot.x.title) axes.push(text(plot.x.title, (left + right) / 2, height - 4, "middle"));
  if (plot.y.title) axes.push(text(plot.y.title, 0, 12, "start"));

  const runs = runsOf(plot, x), dot = to - from <= (right - left) / 7 ? 4.5 : 0;
  const marks = [
    ...stacked(plot, x, y),
    ...plot.bands.map((pair) => svg("path", { class: "band", d: bandPath(plot, pair, runs, x, y) })),
    plot.y.has_zero ? rule(`M${left} ${y(0)}H${right}`, GREY) : "",
    ...plot.lines.flatMap((pen) => line(plot, pen, runs, x, y, dot)),
  ];
  const shade = ([a, b]) =>
    svg("rect", { class: "window", x: Math.min(a, b), y: top, width: Math.max(Math.abs(b - a), 2), height: bottom - top });
  if (plot.window) marks.unshift(shade(plot.window.map(x)));
  // An inner svg clips what leaves the axes.
  const box = { x: left, y: top - 3, width: right - left, height: bottom - top + 6 };
  const inner = svg("svg", { ...box, viewBox: Object.values(box).join(" ") }, ...marks);
  const cursor = svg("g", { class: "cursor" });
  const title = host.closest("figure").querySelector("h3").textContent;
  const picture = svg("svg", { viewBox: `0 0 ${width} ${height}`, tabindex: 0, role: "img", "aria-label": title }, ...axes, inner, cursor);
  const pens = plot.legend ?? [...plot.lines, ...plot.stack.map((pen) => ({ ...pen, isArea: true }))];
  const legend = pens.map((pen) => html("li", {}, swatch(pen), pen.label));
  host.replaceChildren(picture, html("ul", { class: "legend" }, ...legend));

  host.mark = (i) => {
    const at = ends && !plot.isCut ? (x(xs[i]) + x(ends[i])) / 2 : x(xs[i]);
    const seen = plot.lines.filter((pen) => yDomain[0] <= pen.values[i] && pen.values[i] <= yDomain[1]);
    const dots = seen.map((pen) => svg("circle", { cx: at, cy: y(pen.values[i]), r: 3.5, fill: pen.colour }));
    cursor.replaceChildren(rule(`M${at} ${top}V${bottom}`, GREY), ...dots);
  };
  if (from < to) listen(picture, plot, { x, y, width, left, right, cursor, shade, peers: plot.peers ?? [host] });
}

// The densest round values whose labels do not touch. Of fixed ones, those that fit.
function labelsAlong(axis, domain, x, width) {
  for (let count = width / 45; ; count /= 1.3) {
    let taken = -Infinity;
    const all = (axis.ticksOf ?? ticks)(axis, domain, count);
    const fitting = all.flatMap(([value, label]) => {
      const half = (LETTER * label.length) / 2, middle = Math.min(x(value), width - half);
      if (middle - half < taken + 10) return [];
      taken = middle + half;
      return [[value, label, middle]];
    });
    if (fitting.length === all.length || axis.ticks || count < 4) return fitting;
  }
}

function heightOf({ y, lines, stack, bands, range: [from, to] }) {
  if (y.domain) return y.domain;
  const sums = stack.length ? [Math.min, Math.max].map((side) =>
    stack[0].values.map((_, i) => stack.reduce((sum, pen) => sum + side(pen.values[i] || 0, 0), 0))) : [];
  let [low, high] = extent([...lines.map((pen) => pen.values), ...bands.flat(), ...sums], from, to);
  if (y.has_zero) [low, high] = [Math.min(low, 0), Math.max(high, 0)];
  const domain = padded([Math.max(low, y.floor ?? -Infinity), Math.min(high, y.ceiling ?? Infinity)], 0.03);
  return low === 0 && y.has_zero ? [0, domain[1]] : domain;
}

// The stretches [from, to) that a line may join: none crosses a pause, or points left out, that shows.
function runsOf({ x: axis, xs, range: [from, to], isCut }, x) {
  const steps = Float64Array.from(xs.slice(from + 1, to), (value, i) => value - xs[from + i]).sort();
  const pause = axis.is_time ? 4 * steps[steps.length >> 1] : Infinity, runs = [];
  for (let i = from; i < to; i++) {
    const gap = x(xs[i]) - x(xs[i - 1]);
    if (i === from || (gap > 12 && (isCut?.(i) || xs[i] - xs[i - 1] > pause))) runs.push([i, i]);
    runs.at(-1)[1] = i + 1;
  }
  return runs;
}

// Each unbroken piece of a curve, as the first, lowest, highest and last point of each pixel.
function pieces(xs, values, runs, x, isKnown = (i) => Number.isFinite(values[i])) {
  const found = [];
  for (const [from, to] of runs) {
    for (let i = from, isOpen = false; i < to; ) {
      if (!isKnown(i)) { isOpen = false; i++; continue; }
      const first = i, edge = x.invert(Math.floor(x(xs[i])) + 1);
      let low = i, high = i;
      for (i++; i < to && xs[i] < edge && isKnown(i); i++) {
        if (values[i] < values[low]) low = i;
        if (values[i] > values[high]) high = i;
      }
      if (!isOpen) found.push([]);
      isOpen = true;
      found.at(-1).push(...new Set([first, Math.min(low, high), Math.max(low, high), i - 1]));
    }
  }
  return found;
}

// Browsers drop a path that reaches very far.
const spot = (x, y) => `${x.toFixed(1)} ${Math.max(Math.min(y, 1e5), -1e5).toFixed(1)}`;

function line({ xs }, pen, runs, x, y, dot) {
  const at = (i) => spot(x(xs[i]), y(pen.values[i])), all = pieces(xs, pen.values, runs, x);
  const joined = pen.isDots ? [] : all.filter((piece) => piece.length > 1);
  const alone = pen.isDots || (dot && !pen.isMinor) ? all : all.filter((piece) => piece.length === 1);
  const style = { stroke: pen.colour, "data-label": pen.label };
  const d = joined.map((piece) => `M${piece.map(at).join("L")}`).join("");
  const dots = [...new Set(alone.flat().map(at))].map((place) => `M${place}h0.01`).join("");
  return [
    svg("path", { class: "line", d, "stroke-width": pen.width, "stroke-dasharray": dashes(pen), ...style }),
    svg("path", { class: "dots", d: dots, "stroke-width": dot || 3, ...style }),
  ];
}

function bandPath({ xs }, [low, high], runs, x, y) {
  const [lower, upper] = [low, high].map((values) =>
    pieces(xs, values, runs, x, (i) => Number.isFinite(low[i] + high[i]))
      .map((piece) => piece.map((i) => spot(x(xs[i]), y(values[i])))));
  return lower.map((piece, n) => `M${[...piece, ...upper[n].reverse()].join("L")}Z`).join("");
}

// Points that share two pixels are drawn as their mean.
function stacked({ xs, ends, starts = xs, stack, range: [from, to] }, x, y) {
  const paths = stack.map(() => "");
  for (let i = from; stack.length && i < to; ) {
    const first = i, left = x(starts[i]);
    for (i++; i < to && x(ends[i]) < left + 2; ) i++;
    const right = Math.max(x(ends[i - 1]), left + 1), sums = [0, 0];
    stack.forEach((pen, k) => {
      const mean = pen.values.slice(first, i).reduce((sum, value) => sum + (value || 0), 0) / (i - first);
      const side = Number(mean > 0), base = sums[side];
      sums[side] += mean;
      if (mean) paths[k] += `M${spot(left, y(base))}H${right.toFixed(1)}V${y(sums[side]).toFixed(1)}H${left.toFixed(1)}Z`;
    });
  }
  return stack.map((pen, k) => svg("path", { class: "stack", d: paths[k], fill: pen.colour, "data-label": pen.label }));
}

// The point that is meant. Where many share a pixel, it is the one whose line comes nearest.
function pointAt({ xs, ends, starts = xs, lines, range: [from, to] }, { x, y }, px, py, reach) {
  const within = (i) => Math.max(from, Math.min(i, to - 1)), after = within(firstAtLeast(xs, x.invert(px)));
  const away = (i) => (ends ? Math.max(x(starts[i]) - px, px - x(ends[i]), 0) : Math.abs(x(xs[i]) - px));
  let best = away(within(after - 1)) <= away(after) ? within(after - 1) : after, least = Infinity;
  const [first, last] = [-reach, reach].map((shift) => within(firstAtLeast(xs, x.invert(px + shift))));
  for (let i = first; last - first > 3 && i <= last; i++) {
    for (const pen of lines) {
      const distance = Math.hypot(x(xs[i]) - px, y(pen.values[i]) - py);
      if (distance < least) [best, least] = [i, distance];
    }
  }
  return best;
}

function listen(picture, plot, frame) {
  let pressed = null, current = plot.range[0];
  const place = (event) => {
    const box = picture.getBoundingClientRect(), factor = frame.width / box.width;
    const across = Math.max(frame.left, Math.min((event.clientX - box.left) * factor, frame.right));
    return [across, (event.clientY - box.top) * factor];
  };
  const show = (i, pointer) => {
    hideTip();
    current = i;
    for (const peer of frame.peers) peer.mark?.(i);
    showTip(...plot.tell(i), picture.getBoundingClientRect(), pointer);
  };
  const point = (event) => {
    const isTouch = event.pointerType === "touch";
    show(pointAt(plot, frame, ...place(event), isTouch ? 14 : 5), { x: event.clientX, isTouch });
  };
  const isDrag = (event) => plot.zoom && pressed !== null && Math.abs(place(event)[0] - pressed) > 10;
  picture.onpointerdown = (event) => {
    if (event.button) return;
    pressed = place(event)[0];
    picture.setPointerCapture(event.pointerId);
  };
  picture.onpointermove = (event) => {
    if (isDrag(event)) {
      hideTip();
      frame.cursor.replaceChildren(frame.shade([pressed, place(event)[0]]));
    } else if (event.pointerType !== "touch") point(event);
  };
  picture.onpointerup = (event) => {
    if (isDrag(event)) {
      hideTip();
      plot.zoom(...[pressed, place(event)[0]].sort((a, b) => a - b).map(frame.x.invert));
    } else point(event);
    pressed = null;
  };
  picture.onpointercancel = () => { pressed = null; hideTip(); };
  picture.onpointerleave = (event) => event.pointerType === "touch" || hideTip();
  picture.onkeydown = (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!step || event.altKey || event.metaKey) return;
    event.preventDefault();
    const i = Math.max(plot.range[0], Math.min(current + step, plot.range[1] - 1));
    show(i, { x: picture.getBoundingClientRect().left + frame.x(plot.xs[i]) });
  };
}
