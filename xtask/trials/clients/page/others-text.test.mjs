// In whatever others write, hidden characters show as escapes and markup stays text.

import assert from "node:assert/strict";
import { test } from "node:test";

import { Person } from "./person.mjs";
import { Site } from "./site.mjs";

const MARKUP = "<img src=x onerror=alert(1)>";
const HIDDEN = ["202e", "2066", "200b", "1b", "9b"];
const characters = HIDDEN.map((code) => String.fromCodePoint(parseInt(code, 16)));
/** Each field's text begins with a word of its own, so that no field can pass for another. */
const odd = (word) => `${word}${characters.join("")}${MARKUP}`;
const quoted = (word) => JSON.stringify(odd(word));
const escapes = HIDDEN.map((code) => String.raw`\\u\{?0*${code}\}?`).join("");
const escaped = (word) => new RegExp(word + escapes + MARKUP.replace(/[()]/g, "\\$&"));

const site = await Site.start({
  edit: (policy) =>
    policy
      .replace('"Release note"', quoted("label"))
      .replace('"Customers read the note."', quoted("policy"))
      .replace('"exit 1"', `'cat said >&2; exit 1', ${quoted("target")}`)
      .replace('initial = "none"', `initial = ${quoted("before")}`),
  prepare({ write }) {
    write("release.json", JSON.stringify({ max_parallel: 2, note: odd("before") }));
    write("said", odd("stderr"));
  },
});
const lead = await Person.loggedIn(site, "lead");
const { page } = lead;

async function isHarmless() {
  const shown = await page.evaluate(() => {
    const fields = [...document.querySelectorAll("input:not([type=hidden]), textarea")];
    return [document.title, document.body.textContent, ...fields.map(({ value }) => value)].join("\n");
  });
  assert.deepEqual(shown.split("\n").filter((line) => characters.some((it) => line.includes(it))), []);
  assert.equal(await page.locator("img:not(.brand img)").count(), 0);
}

async function shows(fields) {
  for (const [word, selector] of Object.entries(fields)) await lead.sees(selector, escaped(word));
  await isHarmless();
}

test("a change, in the lists and in full, and the reason for rejecting it", async () => {
  const request = await site.propose({ note: odd("after"), rationale: odd("rationale") });
  // The row comes by the live update.
  await shows({ before: ".row", after: ".row" });
  await page.goto("/history");
  await shows({ before: ".row", after: ".row" });
  await lead.open(request);
  await shows({ before: ".before", after: ".after", label: ".change h3", policy: ".facts", rationale: ".untrusted" });
  await page.getByLabel("Reason").fill(odd("reason"));
  await lead.submit("Reject");
  await shows({ reason: ".standing" });
});

test("a call's arguments and its result", async () => {
  const request = await site.call("tools_echo", { [odd("key")]: [odd("value")] });
  await page.goto("/");
  await shows({ key: ".row" });
  await lead.open(request);
  await shows({ key: "[aria-label=Arguments]", value: "[aria-label=Arguments]" });
  await lead.submit("Approve");
  await shows({ key: "#result", value: "#result" });
});

test("a target's description, its error output, and an approver's finding", async () => {
  await lead.open(await site.unknown(1));
  await shows({ target: ".facts", stderr: ".standing" });
  await page.getByLabel("How you know").fill(odd("finding"));
  await lead.submit("It did not happen");
  await shows({ finding: ".untrusted" });
  await lead.submit("Sign and submit");
  await shows({ finding: ".untrusted" });
});

test("line breaks, emoji and Persian in a rationale are ordinary text", async () => {
  const lines = ["Two lines.", "👩\u200d💻 می\u200cخواهم"];
  await lead.open(await site.call("tools_echo", { rationale: lines.join("\n") }));
  assert.deepEqual(await page.locator(".untrusted blockquote p").allInnerTexts(), lines);
  assert.equal(await page.locator("mark").count(), 0);
});

test("an observed value, and its adoption", async () => {
  site.write("release.json", JSON.stringify({ max_parallel: 2, note: odd("observed") }));
  await page.goto("/settings");
  await shows({ label: "th", before: "td", observed: "td" });
  await lead.submit("Adopt the observed values");
  await shows({ before: ".before", observed: ".after" });
  await lead.submit("Sign and submit");
  await lead.sees("#progress", "done");
  assert.equal(site.pawl("status").scenarios.release.desired.note, odd("observed"));
});

for (const name of ["agent", "subject", "status", "after", "approver", "from", "text"]) {
  test(`the history's ${name}, from a link`, async () => {
    await page.goto(`/history?${name}=${encodeURIComponent(`">${odd(name)}`)}`);
    await isHarmless();
  });
}

test("a request's id, from a link", async () => {
  await page.goto(`/requests/${encodeURIComponent(odd("id"))}`);
  await lead.sees("#refusal", /\S/);
  await isHarmless();
});
