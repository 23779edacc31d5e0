// Makes a part of the screen equal to a fresh drawing of it, and touches only what differs: so
// focus, typed text, open folds and a click that has begun all stay.

/** A form that has just appeared takes no click for this long, which was meant for what stood there. */
const SETTLING = 800;
/** What the person or the script has put there, and the server knows nothing of. */
const OWN = "textarea, .problem, [data-own], [data-later], [data-unsent]";

/** What makes two nodes one thing, if anything does. A form is what it would sign.
 * @type {(node: Node) => string} */
function identity(node) {
  if (node instanceof HTMLFormElement) {
    const values = [...node.querySelectorAll("input[type=hidden], button")].map((it) => it.getAttribute("value"));
    return `form ${values}`;
  }
  return node instanceof Element ? node.id || (node.getAttribute("data-later") ?? node.getAttribute("data-unsent") ?? "") : "";
}

/** @type {(one: Node, other: Node) => boolean} */
const isSame = (one, other) =>
  one.nodeName === other.nodeName &&
  identity(one) === identity(other) &&
  (!(one instanceof Element && other instanceof Element) || one.matches(OWN) === other.matches(OWN));

/** @type {(node: Node) => Node} */
function arriving(node) {
  const copy = node.cloneNode(true);
  if (copy instanceof Element) {
    const buttons = [...copy.querySelectorAll("button")];
    buttons.forEach((button) => (button.disabled = true));
    setTimeout(() => buttons.forEach((button) => (button.disabled = false)), SETTLING);
  }
  return copy;
}

/** @type {(old: Node, fresh: Node) => void} */
export function mendChildren(old, fresh) {
  let cursor = old.firstChild;
  /** @type {(end: Node | null) => void} */
  const dropUpTo = (end) => {
    while (cursor && cursor !== end) {
      const gone = cursor;
      cursor = cursor.nextSibling;
      gone.remove();
    }
  };
  for (const child of fresh.childNodes) {
    let twin = cursor;
    while (twin && !isSame(twin, child)) twin = identity(child) ? twin.nextSibling : null;
    if (twin) {
      dropUpTo(twin);
      cursor = twin.nextSibling;
      mend(twin, child);
    } else {
      old.insertBefore(arriving(child), cursor);
    }
  }
  dropUpTo(null);
}

/** @type {(old: Node, fresh: Node) => void} */
export function mend(old, fresh) {
  if (!(old instanceof Element && fresh instanceof Element)) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (["open", "disabled", "style"].includes(name) || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  if (!old.matches(OWN)) mendChildren(old, fresh);
}
