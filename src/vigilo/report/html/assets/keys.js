const shown = (selector) => [...document.querySelectorAll(selector)].filter((element) => element.offsetParent);

function moveFocus(step) {
  const links = shown(".listing .opens");
  const row = document.activeElement.closest("tr");
  const current = links.findIndex((link) => link.closest("tr") === row);
  links[current < 0 ? 0 : current + step]?.focus();
}

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.matches("input, select")) {
    if (event.key === "Escape") event.target.blur();
    return;
  }
  const [control] = shown(`[data-key="${CSS.escape(event.key)}"]`);
  if (control?.matches("input")) {
    control.focus();
    control.select();
  } else if (control) control.click();
  else if (event.key === "j" || event.key === "k") moveFocus(event.key === "j" ? 1 : -1);
  else return;
  event.preventDefault();
});

// A click anywhere on a row opens it, unless it was meant for a control or to select text.
document.addEventListener("click", (event) => {
  if (event.target.closest("a, input, label") || String(getSelection())) return;
  event.target.closest(".listing tr")?.querySelector("a.opens")?.click();
});
