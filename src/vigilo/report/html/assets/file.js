// The file has no server to ask, so it filters its own rows. The filter lives in the address, after "#?".
const rows = [...document.querySelectorAll("#cases tbody tr")];
const search = document.querySelector("#search");
const pageOf = (row) => document.querySelector(row.querySelector(".opens").hash);
const texts = new Map();
let filter = new URLSearchParams();
let lastOpened = null;

function textOf(row) {
  if (!texts.has(row)) {
    const parts = [...pageOf(row).querySelectorAll("[data-searched]")];
    texts.set(row, parts.map((part) => part.textContent).join("\n").toLowerCase());
  }
  return texts.get(row);
}

function matches(row) {
  const facets = JSON.parse(row.dataset.facets);
  return [...filter].every(([name, value]) =>
    name === "search" ? textOf(row).includes(value.trim().toLowerCase()) : facets[name]?.includes(value),
  );
}

function addressWith(name, value) {
  const changed = new URLSearchParams(filter);
  if (value) changed.set(name, value);
  else changed.delete(name);
  return `#?${changed}`;
}

function showRows() {
  for (const row of rows) row.hidden = !matches(row);
  const count = rows.filter((row) => !row.hidden).length;
  document.querySelector("#shown").textContent = count ? `${count.toLocaleString("en")} shown.` : "No case matches.";
  if (document.activeElement !== search) search.value = filter.get("search") ?? "";
  for (const link of document.querySelectorAll("[data-verdict]")) {
    link.href = addressWith("verdict", link.dataset.verdict);
    link.setAttribute("aria-current", link.dataset.verdict === (filter.get("verdict") ?? ""));
  }
  for (const chip of document.querySelectorAll("[data-facet]")) {
    chip.hidden = !filter.has(chip.dataset.facet);
    chip.href = addressWith(chip.dataset.facet, "");
    chip.querySelector("b").textContent = filter.get(chip.dataset.facet);
  }
}

function showCase(page) {
  const listed = rows.filter((row) => !row.hidden);
  const index = listed.findIndex((row) => pageOf(row) === page);
  lastOpened = listed[index];
  for (const [key, neighbour] of [["k", listed[index - 1]], ["j", listed[index + 1]]]) {
    const link = page.querySelector(`[data-key="${key}"]`);
    link.hidden = !neighbour;
    if (neighbour) link.href = neighbour.querySelector(".opens").hash;
  }
  page.querySelector('[data-key="u"]').href = `#?${filter}`;
  scrollTo(0, 0);
}

function route() {
  const page = document.getElementById(location.hash.slice(1));
  if (page?.matches(".case")) return showCase(page);
  if (page?.matches(".page")) return scrollTo(0, 0);
  filter = new URLSearchParams(location.hash.startsWith("#?") ? location.hash.slice(2) : "");
  showRows();
  if (lastOpened && !lastOpened.hidden) lastOpened.querySelector(".opens").focus();
  else if (filter.size) search.scrollIntoView({ block: "nearest" });
  lastOpened = null;
}

search.addEventListener("input", () => {
  history.replaceState(null, "", addressWith("search", search.value));
  route();
});
search.form.addEventListener("submit", (event) => {
  event.preventDefault();
  moveFocus(1);
});
addEventListener("hashchange", route);
route();
