// Keeps a screen current. All of its parts change at once, from one drawing by the server.

import { mend, mendChildren } from "./mend.js";
import { restoreNotes } from "./notes.js";

const PAUSE = 2_000;
/** Targets are looked at this often, and this many at once, which leaves connections for a ceremony. */
const LOOK_PAUSE = 30_000;
const LOOKS_AT_ONCE = 3;
/** A finger gives no warning of where it will land. */
const touch = matchMedia("(hover: none)");

/** @type {(within: ParentNode) => Element[]} */
const rowsOf = (within) => [...within.querySelectorAll("#inbox li")];

/** @type {(within: ParentNode) => string | null | undefined} */
const versionOf = (within) => within.querySelector("[data-version]")?.getAttribute("data-version");

/** What the server draws at this address, or else what is wrong. @type {(address: string) => Promise<Document | string>} */
const fetchScreen = (address) =>
  new Promise((resolve) => {
    // Unlike `fetch`, this gives a document with no string passing through the script.
    const request = new XMLHttpRequest();
    request.open("GET", address);
    request.setRequestHeader("Accept", "text/html");
    Object.assign(request, { responseType: "document", timeout: 90_000 });
    request.addEventListener("loadend", () => {
      if (request.status === 200) resolve(request.response);
      else if (request.status === 401) resolve("You are logged out, so this may be out of date. Reload to log in.");
      else resolve("The gate does not answer, so this may be out of date.");
    });
    request.send();
  });

/** While the inbox is in use no row moves. Each says what became of it, and so does its heading.
 * @type {(inbox: Element, fresh: Element) => void} */
function holdInbox(inbox, fresh) {
  const now = new Map(rowsOf(fresh.ownerDocument).map((row) => [row.id, row]));
  for (const group of inbox.querySelectorAll(".group")) {
    let belongs = false;
    for (const row of group.querySelectorAll("li")) {
      const twin = now.get(row.id);
      now.delete(row.id);
      if (twin) mendChildren(row, twin);
      else row.querySelector(".state")?.replaceChildren("No longer open");
      const stays = twin?.closest(".group")?.id === group.id || (twin && !group.id);
      row.classList.toggle("gone", !stays);
      belongs ||= Boolean(stays);
    }
    const heading = group.querySelector("h2[data-past]");
    const words = heading?.getAttribute(belongs ? "data-present" : "data-past");
    if (heading && words && heading.textContent !== words) heading.textContent = words;
  }
  if (now.size > 0 && !document.querySelector("#arrived")) {
    const heading = Object.assign(document.createElement("h2"), { textContent: "Just arrived" });
    const group = Object.assign(document.createElement("section"), { className: "group" });
    group.append(heading, Object.assign(document.createElement("ul"), { id: "arrived", className: "rows" }));
    inbox.append(group);
  }
  document.querySelector("#arrived")?.append(...[...now.values()].map((row) => row.cloneNode(true)));
}

/** @type {(screen: Document, mayMove?: boolean) => void} */
function updateInbox(screen, mayMove = false) {
  const [inbox, fresh] = [document.querySelector("#inbox"), screen.querySelector("#inbox")];
  if (!inbox || !fresh) return;
  const outline = (/** @type {Element} */ list) => [...list.querySelectorAll("[id]")].map(({ id }) => id).join();
  const isInUse = !mayMove && rowsOf(document).length > 0 && (touch.matches || inbox.matches(":hover, :focus-within"));
  const mustWait = isInUse && outline(inbox) !== outline(fresh);
  document.querySelector("#tidy")?.classList.toggle("unneeded", !mustWait);
  if (mustWait) holdInbox(inbox, fresh);
  else mendChildren(inbox, fresh);
}

/** When each slow part is next fetched. @type {WeakMap<Element, number>} */
const due = new WeakMap();
let looking = 0;

function fetchSlowParts() {
  for (const part of document.querySelectorAll("[data-later]")) {
    if (looking === LOOKS_AT_ONCE || performance.now() < (due.get(part) ?? 0)) continue;
    looking += 1;
    due.set(part, Infinity);
    void fetchScreen(part.getAttribute("data-later") ?? "").then((answer) => {
      const fresh = typeof answer === "string" ? null : answer.querySelector("main");
      if (fresh && !part.querySelector("[aria-busy=true]")) mendChildren(part, fresh);
      looking -= 1;
      due.set(part, performance.now() + (fresh ? LOOK_PAUSE : PAUSE));
      restoreNotes();
      if (!document.hidden) fetchSlowParts();
    });
  }
}

/** @type {Document | undefined} */
let latest;
/** An answer that was overtaken by a later one is dropped. */
let round = 0;

export async function refresh() {
  const own = ++round;
  const here = new URL(location.href);
  here.searchParams.set("live", "true");
  let screen = await fetchScreen(document.querySelector("[data-watch]")?.getAttribute("data-watch") ?? here.href);
  const isOutdated = typeof screen !== "string" && versionOf(screen) !== versionOf(document);
  if (isOutdated) screen = await fetchScreen(location.href);
  if (own !== round) return;
  const [connection, trouble] = [document.querySelector("#connection"), typeof screen === "string" ? screen : ""];
  if (connection && connection.textContent !== trouble) connection.textContent = trouble;
  // What is being signed stays as it was read.
  if (typeof screen === "string" || document.querySelector("[aria-busy=true]")) return;
  latest = screen;
  const parts = [...document.querySelectorAll(isOutdated ? "#main, #frozen" : "[data-live]")];
  for (const part of parts.filter((it) => !it.closest("#inbox"))) {
    const fresh = screen.getElementById(part.id);
    if (fresh) mend(part, fresh);
  }
  updateInbox(screen);
  restoreNotes();
  fetchSlowParts();
}

/** @returns {Promise<never>} */
export async function watch() {
  document.querySelector("#tidy")?.addEventListener("click", () => latest && updateInbox(latest, true));
  restoreNotes();
  fetchSlowParts();
  for (let cost = 0; ; ) {
    // A slow server is asked less often, and so is one whose page nobody is looking at.
    await new Promise((resolve) => setTimeout(resolve, Math.max(PAUSE, Math.min(10 * cost, 30_000))));
    if (document.hidden) {
      await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
    }
    const began = performance.now();
    await refresh();
    cost = performance.now() - began;
  }
}
