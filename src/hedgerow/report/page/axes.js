// Round values along an axis, each as [value, label].
const SECOND = 1000, MINUTE = 60 * SECOND, HOUR = 60 * MINUTE, DAY = 24 * HOUR, MONTH = 30.44 * DAY;
const CLOCK_STEPS = [
  ...[1, 10, 100],
  ...[1, 5, 15, 30].flatMap((n) => [n * SECOND, n * MINUTE]),
  ...[1, 3, 6, 12].map((n) => n * HOUR),
  ...[1, 2, 7, 14].map((n) => n * DAY),
].sort((a, b) => a - b);

function ticks(axis, [low, high], count) {
  if (axis.ticks) return axis.ticks.filter((v) => low <= v && v <= high).map((v) => [v, number(v, 4)]);
  const least = Math.max((high - low) / count, axis.kind === "whole" ? 1 : 0);
  if (axis.kind === "dates") return dateTicks(low, high, Math.max(least, page.letters > 10 ? 0 : DAY));
  const step = roundStep(least), size = Math.max(-low, high);
  const [unit, suffix] = [[1e9, "B"], [1e6, "M"], [1e3, "k"], [1, ""]].find(
    ([unit]) => unit === 1 || (size >= 1e5 && size >= unit && size < 1e15 && step >= unit / 100));
  return multiples(low, high, step).map((value) => {
    if (axis.kind === "share") return [value, `${number(100 * value)}%`];
    if (axis.is_time) return [value, String(value)];
    return [value, value ? number(value / unit, 12) + suffix : "0"];
  });
}

function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * [1, 2, 5, 10].find((factor) => factor * power >= least);
}

function multiples(low, high, step, origin = 0) {
  const first = Math.ceil((low - origin) / step), last = Math.floor((high - origin) / step);
  return Array.from({ length: last - first + 1 }, (_, i) => origin + (first + i) * step);
}

function dateTicks(low, high, least) {
  const written = (time, parts) => [time, new Date(time).toLocaleString("en", { timeZone: "UTC", ...parts })];
  const step = CLOCK_STEPS.find((each) => each >= least);
  if (step) {
    const monday = 4 * DAY, letters = step < SECOND ? 23 : step < MINUTE ? 19 : 16;
    return multiples(low, high, step, monday).map((time) =>
      time % DAY ? [time, new Date(time).toISOString().slice(11, letters)] : written(time, { month: "short", day: "numeric" }));
  }
  const months = [1, 2, 3, 6].find((n) => n * MONTH >= least) ?? 12 * roundStep(Math.max(least / (12 * MONTH), 1));
  const monthOf = (time) => 12 * new Date(time).getUTCFullYear() + new Date(time).getUTCMonth();
  return multiples(monthOf(low), monthOf(high), months)
    .map((month) => new Date(0).setUTCFullYear(Math.floor(month / 12), month % 12))
    .filter((time) => time >= low)
    .map((time) => written(time, months < 12 ? { month: "short", year: "numeric" } : { year: "numeric" }));
}

// From values to pixels, and with `.invert` back.
function scale([low, high], [start, end], isLog = false) {
  const [to, from] = isLog ? [Math.log, Math.exp] : [(v) => v, (v) => v];
  const origin = to(low), slope = (end - start) / (to(high) - origin);
  const at = (value) => start + (to(value) - origin) * slope;
  at.invert = (pixel) => from(origin + (pixel - start) / slope);
  return at;
}

// A range that has some length, with a `margin` on each side as a share of it.
function padded([low, high], margin) {
  if (!(low <= high)) return [0, 1];
  const room = low < high ? margin * (high - low) : Math.abs(low) / 100 || 1;
  return [low - room, high + room];
}
