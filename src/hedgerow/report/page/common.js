// The scripts are joined into one module, in the order that `__init__.py` lists them.
const INK = "#16181D", GREY = "#6B7280", PALE = "#C9CDD4";
const byId = (id) => document.getElementById(id);
const read = (script) => JSON.parse(script.textContent);
const page = read(byId("series"));

function unpack([kind, text]) {
  const letters = atob(text), bytes = new Uint8Array(letters.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = letters.charCodeAt(i);
  return new window[kind](bytes.buffer);
}

// Children that are strings become text, never markup.
function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}
const html = (name, attributes = {}, ...children) =>
  filled(document.createElement(name), attributes, children);
const svg = (name, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", name), attributes, children);

function number(value, digits = 6) {
  if (Number.isNaN(value)) return "none";
  const size = Math.abs(value);
  if (size >= 1e15 || (size < 1e-5 && size > 0)) return value.toExponential(digits - 1).replace(/\.?0+e/, "e");
  const whole = Math.floor(Math.log10(size)) + 1;
  return (value + 0).toLocaleString("en", { maximumSignificantDigits: Math.max(digits, whole) });
}
const percent = (value) => (Number.isNaN(value) ? "none" : `${(100 * value).toFixed(1)}%`);

// Dates are on their own wall clock, which UTC stands in for.
const stamp = (time) =>
  page.letters ? new Date(time).toISOString().slice(0, page.letters) : String(time);
const timeText = (time) => stamp(time).replace("T", " ");
const spanText = (from, to) => (from === to ? timeText(from) : `${timeText(from)} to ${timeText(to)}`);
function parseTime(text) {
  if (!text) return NaN;
  if (!page.letters) return Number(text);
  if (!/^\d{4}-/.test(text)) return NaN;
  return Date.parse(text.length > 10 ? `${text.replace(" ", "T")}Z` : text);
}
// A date without an hour ends with its day.
const parseEnd = (text) => parseTime(text) + (page.letters > 10 && text?.length === 10 ? DAY - 1 : 0);

// The first place in rising `values` that holds `value` or more.
function firstAtLeast(values, value) {
  let low = 0, high = values.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (values[middle] < value) low = middle + 1;
    else high = middle;
  }
  return low;
}

function extent(columns, from, to) {
  let low = Infinity, high = -Infinity;
  for (const values of columns) {
    for (let i = from; i < to; i++) {
      if (!Number.isFinite(values[i])) continue;
      low = Math.min(low, values[i]);
      high = Math.max(high, values[i]);
    }
  }
  return [low, high];
}

// The address holds every choice, so Back, a reload and a link all show the same thing.
const address = () => new URLSearchParams(location.hash.slice(1));
function choose(changes) {
  const choices = address();
  for (const [name, value] of Object.entries(changes)) {
    if (value === null) choices.delete(name);
    else choices.set(name, value);
  }
  if (String(choices) === String(address())) return;
  const { scrollX, scrollY } = window;
  location.hash = choices;
  scrollTo(scrollX, scrollY); // An empty address would mean the top of the page.
}

// What the pointer reads: a heading, and rows of a pen and its values.
function showTip(heading, rows, box, pointer) {
  const tip = byId("tip");
  const lines = rows.map(([pen, ...values]) =>
    html("tr", {}, html("td", {}, swatch(pen), pen.label), ...values.map((v) => html("td", {}, v))));
  tip.replaceChildren(html("strong", {}, heading), html("table", {}, ...lines));
  tip.hidden = false;
  const room = document.documentElement.clientWidth, { offsetWidth: width, offsetHeight: height } = tip;
  let left = pointer.x + 18, top = Math.max(Math.min(box.top, innerHeight - height), 0);
  if (left + width > room) left = pointer.x - 18 - width;
  if (left < 0 || pointer.isTouch) {
    // No room beside the pointer, or a finger in the way.
    left = Math.min(Math.max(pointer.x - width / 2, 4), room - width - 4);
    top = box.bottom + height <= innerHeight ? box.bottom : Math.max(box.top - height, 0);
  }
  tip.style.translate = `${left + scrollX}px ${top + scrollY}px`;
}

function hideTip() {
  byId("tip").hidden = true;
  for (const cursor of document.querySelectorAll(".cursor")) cursor.replaceChildren();
}

function swatch(pen) {
  if (!pen.colour) return "";
  const style = { stroke: pen.colour, "stroke-width": pen.isArea ? 12 : 3, "stroke-dasharray": dashes(pen) };
  return svg("svg", { class: "swatch", viewBox: "0 0 18 12" }, svg("path", { d: "M0 6h18", ...style }));
}
const dashes = (pen) => (pen.dash?.[1] ? pen.dash.join(" ") : "none");
