const shown = (selector) => [...document.querySelectorAll(selector)].filter((element) => element.offsetParent);

function moveFocus(step) {
  const links = shown(".listing .opens");
  const row = document.activeElement.closest("tr");
  const current = links.findIndex((link) => link.closest("tr") === row);
  links[current < 0 ? 0 : current + step]?.focus();
}

// On a narrow screen the summary comes first, and a list that was just filtered would be out of sight.
function bringIntoView(list) {
  if (list.getBoundingClientRect().top > innerHeight - 160) list.scrollIntoView();
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.matches("input, select, textarea")) {
    if (event.key === "Escape") event.target.blur();
    return;
  }
  const [control] = shown(`[data-key="${CSS.escape(event.key)}"]`);
  // A key that is held down would go on to label cases that nobody has read.
  if (event.repeat && control?.matches("button")) return;
  if (control?.matches("input, textarea")) {
    control.focus();
    control.select();
  } else if (control) control.click();
  else if ("jk".includes(event.key) && shown(".listing").length) moveFocus(event.key === "j" ? 1 : -1);
  else return;
  event.preventDefault();
});

// The address is left as it is, since in a file it holds the filters.
document.addEventListener("click", (event) => {
  const list = document.getElementById(event.target.closest(".skip")?.hash.slice(1));
  if (!list) return;
  event.preventDefault();
  list.focus({ preventScroll: true });
  bringIntoView(list);
});

// A click anywhere on a row opens it, unless it was meant for a control or to select text.
document.addEventListener("click", (event) => {
  if (event.target.closest("a, input, label") || String(getSelection())) return;
  event.target.closest(".listing tr")?.querySelector("a.opens")?.click();
});
