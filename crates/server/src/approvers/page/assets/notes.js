// Keeps a reason from when it is typed until it is signed, whatever is redrawn or left meanwhile.

/** @type {(element: Element, attribute: string) => string} */
const keyOf = (element, attribute) => `note ${element.getAttribute(attribute)}`;

/** Puts each note into its field. One whose field is gone is shown, so that it can be copied. */
export function restoreNotes() {
  const fields = [...document.querySelectorAll("textarea")];
  for (const field of fields) field.value ||= sessionStorage.getItem(keyOf(field, "data-note")) ?? "";
  for (const place of document.querySelectorAll("[data-unsent]")) {
    const key = keyOf(place, "data-unsent");
    const note = fields.some((field) => keyOf(field, "data-note") === key) ? "" : sessionStorage.getItem(key);
    const text = note ? `You had typed this, and it was not sent: ${note}` : "";
    if (place.textContent !== text) place.textContent = text;
  }
}

/** @type {(form: HTMLFormElement) => void} */
export function forgetNotes(form) {
  for (const field of form.querySelectorAll("[data-note]")) sessionStorage.removeItem(keyOf(field, "data-note"));
  form.reset();
}

document.addEventListener("input", ({ target }) => {
  if (target instanceof HTMLTextAreaElement) sessionStorage.setItem(keyOf(target, "data-note"), target.value);
});
