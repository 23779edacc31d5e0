// Shows the workbench, and turns a person's click into an arm and its decision.

import { createWorkbench, registerTools } from "../pawl.js";
import { publication } from "./adapter.js";

/** @typedef {import("../types.js").Snapshot} Snapshot */

const bench = await createWorkbench(publication);
const labels = new Map(bench.catalog.map(({ name, label }) => [name, label]));
const form = /** @type {HTMLFormElement} */ (part("propose"));

/** @param {string} id */
function part(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** Strings become text, never markup. @param {string} tag @param {(Node | string)[]} children */
function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

/** In quotes, and with nothing that hides or reorders text. @param {unknown} value */
const spelt = (value) => JSON.stringify(value).replaceAll(/[\p{C}\p{Zl}\p{Zp}]/gu, (it) => `\\u{${it.codePointAt(0)?.toString(16)}}`);

/** @param {import("../types.js").Answer<unknown>} answer @param {string} done */
function say(answer, done) {
  part("said").textContent = answer.ok ? done : `Refused: ${answer.reason}`;
}

/** @param {string} label @param {string} id @param {"apply" | "reject" | "rollback"} verb */
function button(label, id, verb) {
  const made = element("button", label);
  made.addEventListener("click", (event) => {
    // A script's click() is not a person's.
    if (!event.isTrusted) return;
    const armed = bench.arm({ id, operation: `${verb}_change` });
    say(armed.ok ? bench[verb]({ id }) : armed, "Done.");
  });
  return made;
}

/** @param {Snapshot["pending"][number]} change @param {number} version */
function proposal(change, version) {
  const moves = (change.fields ?? [change]).map((it) => `${labels.get(it.field)}: ${spelt(it.previous_value)} → ${spelt(it.proposed_value)}`);
  return element(
    "li",
    element("strong", moves.join(", ")),
    element("p", `The agent says: ${spelt(change.rationale)}`),
    element("p", `Risk: ${change.risk}. ${change.policy.reasons.join(" ")}`),
    change.baseline_version === version ? button("Approve", change.id, "apply") : element("p", "The settings have changed since, so it is stale."),
    button("Reject", change.id, "reject"),
  );
}

/** @param {Snapshot["applied"][number]} change @param {number} version */
function applied(change, version) {
  const moves = (change.fields ?? [change]).map((it) => `${labels.get(it.field)}: ${spelt(it.before)} → ${spelt(it.after)}`);
  const next = change.applied_version === version ? button("Roll back", change.id, "rollback") : change.status.replace("_", " ");
  return element("li", element("p", moves.join(", ")), next);
}

function draw() {
  const { values, policy_version: version, ...changes } = bench.snapshot();
  part("values").replaceChildren(...bench.catalog.flatMap(({ name, label }) => [element("dt", label), element("dd", spelt(values[name]))]));
  // Below every other button and oldest first, so that a new proposal never slides under the pointer.
  part("pending").replaceChildren(...changes.pending.map((change) => proposal(change, version)));
  part("applied").replaceChildren(...changes.applied.map((change) => applied(change, version)));
  for (const { tool, ts, prev_hash, hash, reason } of bench.receipts(part("receipts").childElementCount)) {
    part("receipts").append(element("li", `${ts} ${prev_hash.slice(0, 8)} → ${hash.slice(0, 8)} ${tool} ${reason ?? ""}`));
  }
}

/** What was typed, as its field's type. The engine refuses what does not fit. @param {string} field @param {string} text */
function typed(field, text) {
  const { type } = publication.fieldDefinitions[field];
  if (type === "boolean") return ["true", "false"].includes(text) ? text === "true" : text;
  return type === "string" || text.trim() === "" ? text : Number(text);
}

let proposals = 0;
form.querySelector("select")?.append(...bench.catalog.map(({ name, label }) => new Option(label, name)));
form.addEventListener("submit", (event) => {
  event.preventDefault();
  const [field, text, rationale] = ["field", "value", "rationale"].map((name) => String(new FormData(form).get(name)));
  const request_id = `form-${++proposals}`;
  say(bench.propose({ request_id, scenario: bench.scenario, field, value: typed(field, text), rationale }), "Proposed.");
});
bench.addEventListener("change", draw);
draw();

const tools = await registerTools(bench);
part("tools").textContent = tools.length
  ? "Your browser's agent can propose changes here. Only you can approve them."
  : "This browser has no WebMCP, so propose with the form below.";
