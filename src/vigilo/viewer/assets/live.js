const REFRESH_MS = 1500;
const PAGE_SIZE = Number(document.querySelector("[data-page-size]")?.dataset.pageSize);

// `latest` and a label move on to other runs, so the page takes the address that names its runs by id.
if (document.body.dataset.address) history.replaceState(null, "", document.body.dataset.address + location.hash);

async function load(address) {
  const response = await fetch(address).catch(() => Promise.reject(new Error("the viewer has stopped")));
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  // A comparison that turns out to be impossible has an error's status, and is still the page to show.
  if (!page.querySelector("[data-part]")) throw new Error(page.querySelector("h1")?.textContent ?? response.statusText);
  return page;
}

// The server searches for a moment and says where it got to. Keep asking until the page is full.
async function finishSearch(page) {
  const body = page.querySelector("#cases tbody");
  for (let more; (more = page.querySelector(".onward[data-searching]")); ) {
    if (body.rows.length >= PAGE_SIZE) return more.replaceWith(more.querySelector("template").content);
    const next = await load(more.dataset.searching);
    body.append(...next.querySelectorAll("#cases tbody tr"));
    more.replaceWith(next.querySelector(".onward"));
  }
}

// Compared with what was last served, not with the page, in which the reader may have unfolded something.
const parts = () => [...document.querySelectorAll("[data-part]")];
const served = new Map(parts().map((part) => [part.dataset.part, part.outerHTML]));

const stateOf = (page) => [...page.querySelectorAll("h1, .badge")].map((each) => each.textContent).join();
let servedState = stateOf(document);

// Selected text is spared while only figures move. A new state, or the last refresh, is shown at once.
function replaceChangedParts(fresh) {
  const focused = document.activeElement.getAttribute("href");
  const mayWait = stateOf(fresh) === servedState && fresh.body.hasAttribute("data-live") && String(getSelection());
  servedState = stateOf(fresh);
  for (const part of parts()) {
    const replacement = fresh.querySelector(`[data-part="${part.dataset.part}"]`);
    if (!replacement || replacement.outerHTML === served.get(part.dataset.part)) continue;
    if (mayWait && getSelection().containsNode(part, true)) continue;
    served.set(part.dataset.part, replacement.outerHTML);
    part.replaceWith(replacement);
  }
  document.title = fresh.title;
  document.body.toggleAttribute("data-live", fresh.body.hasAttribute("data-live"));
  if (focused && document.activeElement === document.body) {
    shown("a").find((link) => link.getAttribute("href") === focused)?.focus({ preventScroll: true });
  }
}

// The row that the reader came back to may arrive after the page, with a comparison or a long search.
let isPlaced = false;
function findPlace() {
  if (isPlaced) return;
  const row = document.getElementById(location.hash.slice(1));
  const list = location.hash ? null : document.querySelector("[data-narrowed]");
  row?.focus();
  if (list) bringIntoView(list);
  isPlaced = Boolean(row ?? list);
}

async function follow() {
  const trouble = document.querySelector("#trouble");
  for (let fresh = document; ; fresh = null) {
    try {
      fresh ??= await load(location.href);
      await finishSearch(fresh);
      if (fresh !== document) replaceChangedParts(fresh);
      findPlace();
      trouble.hidden = true;
    } catch (error) {
      trouble.hidden = false;
      trouble.querySelector("span").textContent = error.message;
    }
    if (!document.body.hasAttribute("data-live")) return;
    do await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
    while (document.hidden);
  }
}

follow();
