// Someone who just starts to type a note would otherwise label a case with each `p` and `f` in it.
document.addEventListener("keydown", (event) => {
  const isLetter = /^\p{L}$/u.test(event.key) && !(event.ctrlKey || event.metaKey || event.altKey);
  const isFree = isLetter && !event.target.matches("input, textarea") && !shown(`[data-key="${event.key}"]`).length;
  if (isFree) document.querySelector(".review.case textarea")?.focus();
});
