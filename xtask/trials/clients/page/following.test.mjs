// Every part of a screen follows the gate: on a desk, and on a phone in another browser.

import assert from "node:assert/strict";
import { test } from "node:test";

import { PHONE, Person, launch } from "./person.mjs";
import { Site, eventually } from "./site.mjs";

const site = await Site.start();
const lead = await Person.loggedIn(site, "lead");
const phone = await Person.loggedIn(site, "oncall", { ...PHONE, own: await launch() });
const by = (name) => ["--key", `${name}.key`];

test("the pill, the sentence and the buttons follow a slow target's outcome", async () => {
  const outcomes = [[0, "done", "It happened"], [2, "failed", "It did not happen."], [1, "unknown", "It may have happened"]];
  for (const [index, [exit, status, words]] of outcomes.entries()) {
    const request = await site.propose({ level: index + 1 }, "slow");
    await phone.open(request);
    await phone.submit("Approve");
    await phone.sees("#decision", "It has been sent, and has no outcome yet.");
    site.write("slow.exit", `${exit}`);
    await phone.sees(`#progress .pill.${status}`, status);
    assert.match(await phone.page.locator(".standing").innerText(), new RegExp(words));
    assert.equal(await phone.page.locator(".problem:visible, button[value=revoke]").count(), 0);
    if (status === "unknown") site.pawl("resolve", request.id, "did-not-happen", "--why", "I looked.", ...by("lead"));
  }
});

test("a change that is cancelled under way may still happen, and is not cancelled twice", async () => {
  const request = await site.propose({ level: 7 }, "slow");
  site.approve("oncall", request, { flags: ["--no-wait"] });
  await lead.open(await site.propose({ level: 8 }, "slow"));
  await lead.sees(".standing .notice", "is unfinished");
  await lead.lacks("Approve");
  await lead.page.locator(".standing .notice a").click();
  await lead.sees("#decision", "It has been sent");
  await lead.submit("Cancel the request");
  await lead.sees("#decision", "Already sent, and may still happen");
  await lead.lacks("Cancel the request");
  site.write("slow.exit", "0");
  await lead.sees("#progress", "done");
  await lead.page.getByRole("link", { name: "Next request" }).click();
  await lead.submit("Reject");
  await lead.sees("#decision", "Back to the inbox");
});

test("the inbox's headings stay true on a phone", async () => {
  const request = await site.propose({ max_parallel: 3 });
  await phone.page.goto("/");
  await phone.sees("#mine", /^Waiting for you/);
  site.approve("lead", request);
  await phone.sees("#summary", "Nothing waits for you.");
  assert.equal(await phone.page.locator("#mine").innerText(), "No longer waiting for you");
});

test("an approval and its revocation show on another device, each with its reason", async () => {
  const request = await site.propose({ max_parallel: 90 });
  await Promise.all([lead.open(request), phone.open(request)]);
  await phone.page.getByLabel("Reason").fill("Half a thought");
  await lead.page.getByLabel("Reason").fill("Looks right.");
  await lead.submit("Approve");
  await lead.sees("#decision", "Revoking is for good");
  await phone.sees("#decision .remark", "Looks right.");
  assert.equal(await phone.page.getByLabel("Reason").inputValue(), "Half a thought");

  site.pawl("revoke", request.id, "--why", "I misread it.", ...by("lead"));
  await lead.sees("#progress", "0 of 2");
  assert.doesNotMatch(await lead.page.locator("#decision").innerText(), /Approved by|Revoke my/);
  await phone.sees("#timeline", "I misread it.");
  await phone.sees(".unsent", "Half a thought");
});

test("every screen follows a freeze, and a thaw shows what it would send", async () => {
  await Promise.all([lead.page.goto("/settings"), phone.page.goto("/history")]);
  site.pawl("freeze", "--why", "An incident.", ...by("lead"));
  await phone.sees("#frozen", /By lead, at 20\d\d[^]*An incident\./);
  await lead.sees("#switch", /frozen[^]*By lead[^]*An incident\./);
  const request = await site.propose({ max_parallel: 4 });
  await phone.open(request);
  await phone.submit("Approve");
  await phone.sees("#progress", /approved.*min left/);
  await phone.sees("#decision", "unless it expires first");

  await phone.page.goto("/history");
  await lead.sees("#switch", request.id);
  await lead.submit("Thaw the gate");
  await lead.sees("#decision", new RegExp(`would be sent:\\s+${request.id}`));
  await lead.submit("Sign and submit");
  await phone.sees(`#${request.id} .state`, /done\s+approved by oncall/);
  await eventually(async () => assert.equal(await phone.page.locator("#frozen").innerText(), ""));
});

test("changes that would go stale are named before, and afterwards with their cause", async () => {
  const rivals = [];
  for (const value of [5, 6, 7, 8]) rivals.push(await site.propose({ max_parallel: value }));
  const chosen = rivals.shift();
  await lead.open(chosen);
  for (const { id } of rivals) await lead.sees("#decision .listing", new RegExp(`these go stale:[^]*${id}`));
  await lead.submit("Approve");
  for (const { id } of rivals) await lead.sees("#decision .listing", new RegExp(`went stale because of it:[^]*${id}`));
  await lead.page.goto("/");
  for (const { id } of rivals) await lead.sees(`#group-stale #${id}`, `because of ${chosen.id}`);
});
