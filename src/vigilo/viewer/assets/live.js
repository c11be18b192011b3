const REFRESH_MS = 1500;
const PAGE_SIZE = Number(document.querySelector("[data-page-size]")?.dataset.pageSize);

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
  for (let more; (more = page.querySelector("#onward[data-searching]")); ) {
    if (body.rows.length >= PAGE_SIZE) return more.replaceWith(more.querySelector("template").content);
    const next = await load(more.dataset.searching);
    body.append(...next.querySelectorAll("#cases tbody tr"));
    more.replaceWith(next.querySelector("#onward"));
  }
}

// Compared with what was last served, not with the page, in which the reader may have unfolded something.
const parts = () => [...document.querySelectorAll("[data-part]")];
const served = new Map(parts().map((part) => [part.dataset.part, part.outerHTML]));

function replaceChangedParts(fresh) {
  const focused = document.activeElement.getAttribute("href");
  for (const part of parts()) {
    const replacement = fresh.querySelector(`[data-part="${part.dataset.part}"]`);
    if (replacement.outerHTML === served.get(part.dataset.part)) continue;
    served.set(part.dataset.part, replacement.outerHTML);
    part.replaceWith(replacement);
  }
  document.title = fresh.title;
  document.body.toggleAttribute("data-live", fresh.body.hasAttribute("data-live"));
  if (focused && document.activeElement === document.body) {
    shown("a").find((link) => link.getAttribute("href") === focused)?.focus({ preventScroll: true });
  }
}

const isBusy = () => document.hidden || String(getSelection());

async function follow() {
  const trouble = document.querySelector("#trouble");
  for (let fresh = document; ; fresh = null) {
    try {
      fresh ??= await load(location.href);
      await finishSearch(fresh);
      if (fresh !== document) replaceChangedParts(fresh);
      trouble.hidden = true;
    } catch (error) {
      trouble.hidden = false;
      trouble.querySelector("span").textContent = error.message;
    }
    if (!document.body.hasAttribute("data-live")) return;
    do await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
    while (isBusy());
  }
}

follow();
