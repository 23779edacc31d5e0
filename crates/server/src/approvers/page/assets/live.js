// Keeps a screen current. What is in use stays where it is: it changes in place, or not until it is let go.

const PAUSE = 2_000;
/** A finger gives no warning of where it will land. */
const touch = matchMedia("(hover: none)");

/** @type {(element: Element) => boolean} */
const isInUse = (element) => element.matches(":hover, :focus-within") || touch.matches;

/** @type {(within: ParentNode) => Element[]} */
const rowsOf = (within) => [...within.querySelectorAll("#inbox li")];

/** The screen as the server would draw it now. @type {() => Promise<Document | string>} */
const fetchScreen = () =>
  new Promise((resolve) => {
    // Unlike `fetch`, this gives a document with no string passing through the script.
    const request = new XMLHttpRequest();
    request.open("GET", `${location.pathname}?live=true`);
    request.setRequestHeader("Accept", "text/html");
    Object.assign(request, { responseType: "document", timeout: 30_000 });
    request.addEventListener("loadend", () => {
      if (request.status === 200) resolve(request.response);
      else if (request.status === 401) resolve("You are logged out, so this may be out of date. Reload to log in.");
      else resolve("The gate does not answer, so this may be out of date.");
    });
    request.send();
  });

/** @type {(old: Element, fresh: Element) => void} */
function refill(old, fresh) {
  old.replaceChildren(...fresh.cloneNode(true).childNodes);
  if (fresh.hasAttribute("data-live")) old.setAttribute("data-live", fresh.getAttribute("data-live") ?? "");
}

/** Replaces only what differs, since a click is lost if the element that it began on goes.
 * @type {(old: ChildNode, fresh: Node) => void} */
function mend(old, fresh) {
  const isAlike = old.cloneNode().isEqualNode(fresh.cloneNode()) && old.childNodes.length === fresh.childNodes.length;
  if (isAlike) old.childNodes.forEach((child, at) => mend(child, fresh.childNodes[at]));
  else old.replaceWith(fresh.cloneNode(true));
}

/** Buttons that no longer apply are switched off where they are, with the reason below them.
 * @type {(old: Element, fresh: Element) => void} */
function retire(old, fresh) {
  old.querySelectorAll("button").forEach((button) => button.setAttribute("disabled", ""));
  const reload = Object.assign(document.createElement("a"), { href: location.pathname, textContent: "Reload" });
  const problem = Object.assign(document.createElement("p"), { className: "problem", role: "alert" });
  if (!old.querySelector(".problem")) old.querySelector("form")?.append(problem);
  const why = fresh.querySelector(".standing")?.textContent || "This has changed.";
  old.querySelector(".problem")?.replaceChildren(`${why} `, reload);
}

/** @type {(screen: Document) => void} */
function updateRegions(screen) {
  for (const old of document.querySelectorAll("[data-live]")) {
    const fresh = screen.getElementById(old.id);
    const version = fresh?.getAttribute("data-live");
    if (!fresh || version === old.getAttribute("data-live") || old.querySelector("[aria-busy=true]")) continue;
    // The result lies above the buttons on a narrow screen.
    const guarded = old.id === "result" ? document.querySelector("#decision") : old;
    if (!guarded?.querySelector("button") || !isInUse(guarded)) refill(old, fresh);
    else if (old.getAttribute("data-retired") !== version && old === guarded) {
      old.setAttribute("data-retired", version ?? "");
      retire(old, fresh);
    }
  }
}

/** @type {(inbox: Element, screen: Document, mayMove: boolean) => void} */
function updateInbox(inbox, screen, mayMove) {
  const fresh = /** @type {Element} */ (screen.querySelector("#inbox"));
  const outline = (/** @type {Element} */ list) => [...list.querySelectorAll("[id]")].map(({ id }) => id).join();
  const isSame = outline(inbox) === outline(fresh);
  const mustWait = !mayMove && !isSame && rowsOf(document).length > 0;
  document.querySelector("#tidy")?.classList.toggle("unneeded", !mustWait);
  if (!isSame && !mustWait) return refill(inbox, fresh);

  for (const row of rowsOf(document)) {
    const [link, now] = [row.firstElementChild, screen.getElementById(row.id)?.firstElementChild];
    row.classList.toggle("gone", !now);
    if (link && now) mend(link, now);
    if (!now) row.querySelector(".state")?.replaceChildren("No longer open");
  }
  const arrived = rowsOf(screen).filter(({ id }) => !document.getElementById(id));
  if (arrived.length > 0 && !document.querySelector("#arrived")) {
    const heading = Object.assign(document.createElement("h2"), { textContent: "Just arrived" });
    const group = Object.assign(document.createElement("section"), { className: "group" });
    group.append(heading, Object.assign(document.createElement("ul"), { id: "arrived", className: "rows" }));
    inbox.append(group);
  }
  document.querySelector("#arrived")?.append(...arrived.map((row) => row.cloneNode(true)));
}

/** @returns {Promise<never>} */
export async function watch() {
  const inbox = document.querySelector("#inbox");
  /** @type {Document | undefined} */
  let latest;
  document.querySelector("#tidy")?.addEventListener("click", () => inbox && latest && updateInbox(inbox, latest, true));
  for (let cost = 0; ; ) {
    // A slow server is asked less often, and so is one whose page nobody is looking at.
    await new Promise((resolve) => setTimeout(resolve, Math.max(PAUSE, Math.min(10 * cost, 30_000))));
    if (document.hidden) {
      await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
    }
    const began = performance.now();
    const screen = await fetchScreen();
    cost = performance.now() - began;
    const [connection, trouble] = [document.querySelector("#connection"), typeof screen === "string" ? screen : ""];
    if (connection && connection.textContent !== trouble) connection.textContent = trouble;
    if (typeof screen === "string") continue;
    latest = screen;
    updateRegions(screen);
    if (inbox) updateInbox(inbox, screen, !isInUse(inbox));
  }
}
