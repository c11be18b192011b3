// The file has no server to ask, so it filters its own rows. The filters live in the address, after "#?".
const rows = [...document.querySelectorAll("#cases tbody tr")];
const search = document.querySelector("#search");
const pageOf = (link) => document.querySelector(link.hash);
const texts = new Map();

// The list that the reader is in: the run's cases under some filters, or the pairs of its comparison.
let list = { table: "cases", filters: "" };
let lastOpened = null;

const filters = () => new URLSearchParams(list.filters);
const linksOfList = () => [...document.querySelectorAll(`#${list.table} tr:not([hidden]) .opens`)];
const hasOwnPage = () => list.table === "pairs" && document.querySelector("#comparison");

// A key would match every case, so JSON is searched by its values, unless a key was typed with its colon.
const JSON_STRING = /"((?:[^"\\\n]|\\.)*)"(\s*:)?/g;
const ESCAPES = { n: "\n", t: "\t", '"': '"', "\\": "\\" };
const unescaped = (text) => text.replace(/\\(.)/g, (whole, letter) => ESCAPES[letter] ?? whole);
const withoutKeys = (json) => json.replace(JSON_STRING, (_, text, colon) => (colon ? "" : unescaped(text)));
const tightened = (json) => json.replace(/":\s+/g, '":');

// An object's first level is laid out as fields, so its keys are put back for a search that names one.
function withKey(part) {
  const key = part.parentElement.matches(".fields > dd") && part.parentElement.previousElementSibling.textContent;
  if (!key) return part.textContent;
  return `"${key}":${part.dataset.searched ? part.textContent : `"${part.textContent}"`}`;
}

function textOf(row, withKeys) {
  if (!texts.has(row)) {
    const parts = [...pageOf(row.querySelector(".opens")).querySelectorAll("[data-searched]")];
    const values = parts.map((part) => (part.dataset.searched ? withoutKeys(part.textContent) : part.textContent));
    const whole = parts.map(withKey).map(tightened);
    texts.set(row, [values, whole].map((each) => each.join("\n").toLowerCase()));
  }
  return texts.get(row)[Number(withKeys)];
}

function matches(row, wanted) {
  const facets = JSON.parse(row.dataset.facets);
  return [...wanted].every(([name, value]) => {
    if (name !== "search") return !value || facets[name]?.includes(value);
    return textOf(row, value.includes('":')).includes(tightened(value.trim()).toLowerCase());
  });
}

function addressWith(changes) {
  const changed = filters();
  for (const [name, value] of Object.entries(changes)) {
    if (value) changed.set(name, value);
    else changed.delete(name);
  }
  return `#?${changed}`;
}

function keepFiltersInLinks(page) {
  for (const link of page.querySelectorAll("[data-narrows]")) link.href = addressWith(JSON.parse(link.dataset.narrows));
}

function showRows() {
  const wanted = filters();
  for (const row of rows) row.hidden = !matches(row, wanted);
  const total = rows.filter((row) => !row.hidden).length;
  const count = document.querySelector("#list .count");
  const { noun, after } = count.dataset;
  count.textContent = `${total.toLocaleString("en")} ${noun}${total === 1 ? "" : "s"}${after}`;
  if (document.activeElement !== search) search.value = wanted.get("search") ?? "";
  keepFiltersInLinks(document.querySelector("#run"));
  for (const link of document.querySelectorAll("[data-verdict]")) {
    link.setAttribute("aria-current", link.dataset.verdict === (wanted.get("verdict") ?? ""));
  }
  for (const chip of document.querySelectorAll("[data-facet]")) {
    chip.hidden = !wanted.get(chip.dataset.facet);
    chip.querySelector("b").textContent = wanted.get(chip.dataset.facet);
  }
}

// A case's address has no room for its list, so the history keeps that through a reload, and back and forward.
function showCase(page) {
  list = history.state ?? list;
  history.replaceState(list, "");
  showRows();
  keepFiltersInLinks(page);
  const links = linksOfList();
  const index = links.findIndex((link) => link.hash === `#${page.id}`);
  lastOpened = links[index];
  const [number, total] = [index + 1, links.length].map((each) => each.toLocaleString("en"));
  page.querySelector(".place").textContent = lastOpened ? `${number} of ${total}` : "";
  for (const [key, step] of [["k", -1], ["j", 1]]) {
    const link = page.querySelector(`[data-key="${key}"]`);
    const neighbour = lastOpened && links[index + step];
    link.hidden = !neighbour;
    if (neighbour) link.href = neighbour.hash;
  }
  const back = page.querySelector('[data-key="u"]');
  back.href = hasOwnPage() ? "#comparison" : addressWith({});
  back.textContent = list.table === "pairs" ? "Back to the comparison" : "All cases";
  scrollTo(0, 0);
}

function route() {
  const page = document.getElementById(location.hash.slice(1));
  if (page?.matches(".case")) return showCase(page);
  if (page?.matches(".page")) list = { table: "pairs", filters: "" };
  else list = { table: "cases", filters: location.hash.startsWith("#?") ? location.hash.slice(2) : "" };
  showRows();
  if (lastOpened?.offsetParent) lastOpened.focus();
  else if (list.filters) bringIntoView(document.querySelector("#list"));
  else if (list.table === "pairs") scrollTo(0, 0);
  lastOpened = null;
}

// The report of a comparison has both lists on one page.
document.addEventListener("click", (event) => {
  const table = event.target.closest("a")?.closest(".listing");
  if (table) list = { ...list, table: table.id };
});
search.addEventListener("input", () => {
  history.replaceState(null, "", addressWith({ search: search.value }));
  route();
});
search.form.addEventListener("submit", (event) => {
  event.preventDefault();
  document.querySelector("#cases tr:not([hidden]) .opens")?.focus();
});
addEventListener("hashchange", route);
route();
