// The search box of a panel. The focus stays in the box, and the arrows move a mark in the list.
const search = byId("search"), matchList = byId("found");
let matching = [], marked = 0;

// The name itself comes first, then names that begin so, then those with a word that does.
function closeness(name, query) {
  const [own, wanted] = [name, query.trim()].map((text) => text.toLowerCase());
  const words = own.split(/[^\p{L}\p{N}]+/u);
  return [name === query, own === wanted, words.includes(wanted), own.startsWith(wanted),
    words.some((word) => word.startsWith(wanted)), true].indexOf(true);
}

function listSeries() {
  const words = search.value.toLowerCase().split(/\s+/);
  matching = page.series.filter(({ name }) => words.every((word) => name.toLowerCase().includes(word)));
  matching.sort((a, b) => closeness(a.name, search.value) - closeness(b.name, search.value));
  const items = matching.map(({ name, gain }, n) => {
    const item = html("li", { role: "option", id: `match${n}` }, html("span", {}, name), html("small", {}, gain));
    item.onclick = () => openSeries(name);
    return item;
  });
  const none = `No series in this page matches. ${howToAdd("NAME")}`;
  matchList.replaceChildren(...(items.length ? items : [html("li", {}, none)]));
  showList(true);
  markMatch(0);
}

const howToAdd = (name) => page.series.length === page.allSeries ? ""
  : `To add a series, make the report with --series "${name}", or in Python with series="${name}".`;

function showList(isOpen) {
  matchList.hidden = !isOpen;
  search.setAttribute("aria-expanded", isOpen);
}

function markMatch(place) {
  byId(`match${marked}`)?.removeAttribute("aria-selected");
  marked = Math.max(0, Math.min(place, matching.length - 1));
  const item = byId(`match${marked}`);
  item?.setAttribute("aria-selected", true);
  item?.scrollIntoView({ block: "nearest" });
  search.setAttribute("aria-activedescendant", item?.id ?? "");
}

function openSeries(name) {
  showList(false);
  search.value = "";
  choose({ series: name });
}

function startFinder() {
  byId("finder").hidden = page.allSeries < 2;
  if (page.series.length < page.allSeries) {
    byId("held").textContent = `To stay small, this page holds ${number(page.series.length)} of the ${number(page.allSeries)} series: ` +
      `the worst, the best, and an even spread between. All count in its figures. ${howToAdd("NAME")}`;
  }
  for (const kind of ["input", "focus", "click"]) search.addEventListener(kind, listSeries);
  search.addEventListener("blur", () => showList(false));
  matchList.addEventListener("mousedown", (event) => event.preventDefault()); // The box keeps the focus.
  search.addEventListener("keydown", (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.isComposing) return;
    if (step) {
      event.preventDefault();
      if (matchList.hidden) listSeries();
      else markMatch(marked + step);
    } else if (event.key === "Enter" && !matchList.hidden && matching.length) openSeries(matching[marked].name);
    else if (event.key === "Escape" && !matchList.hidden) {
      event.preventDefault(); // or the box would be emptied, which opens the list again
      showList(false);
    }
  });
}
