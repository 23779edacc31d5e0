// The history: its filter, its pages, and requests that expired.

import assert from "node:assert/strict";
import { test } from "node:test";

import { Person } from "./person.mjs";
import { Site } from "./site.mjs";

const site = await Site.start();
const lead = await Person.loggedIn(site, "lead");
const { page } = lead;

async function filter({ status = "", subject = "", agent = "", approver = "", from = "", text = "" }) {
  await page.getByLabel("Status").selectOption(status);
  await page.getByLabel("Subject").selectOption(subject);
  await page.getByLabel("Agent").selectOption(agent);
  await page.getByLabel("Approver").selectOption(approver);
  await page.getByLabel("From").fill(from);
  await page.getByLabel("Text").fill(text);
  await lead.submit("Filter");
  return lead.rows();
}

test("it filters, and keeps the filter from page to page", async () => {
  const call = await site.call("tools_echo", {});
  const other = site.pawl("propose", "release", "note", "Hello.", "--why", "To greet.", "--agent", "other");
  const ids = [];
  for (let value = 3; value < 33; value++) ids.unshift((await site.propose({ max_parallel: value })).id);
  await site.call("withdraw_request", { id: ids[3] });

  await page.goto("/history");
  assert.deepEqual(await filter({ status: "cancelled" }), [ids[3]]);
  assert.deepEqual(await filter({ agent: "other" }), [other.id]);
  assert.deepEqual(await filter({ text: "TO GREET", from: "2020-01-01" }), [other.id]);
  assert.deepEqual(await filter({ subject: "tool/tools_echo" }), [call.id]);
  assert.deepEqual(await filter({ from: "2999-01-01" }), []);
  await lead.sees(".empty", "There are no such requests.");

  assert.deepEqual(await filter({ subject: "scenario/release", agent: "bot" }), ids.slice(0, 25));
  await lead.sees("#count", "30 requests");
  await lead.submit("Older");
  assert.deepEqual(await lead.rows(), ids.slice(25));
  assert.equal(await lead.button("Older").count(), 0);
  await lead.submit("Newest");
  assert.deepEqual(await lead.rows(), ids.slice(0, 25));
  await lead.sees("table", "intact");
});

test("a status is found behind more than a page of others", async () => {
  const oldest = site.pawl("list").at(-1);
  site.pawl("reject", oldest.id, "--key", "oncall.key");
  await page.goto("/history");
  assert.deepEqual(await filter({ status: "rejected" }), [oldest.id]);
  assert.deepEqual(await filter({ approver: "oncall" }), [oldest.id]);
  await lead.sees(".row", /20\d\d-\d\d-\d\d[^]*rejected by oncall/);
});

test("what expired shows so on every screen, even if it was approved and a freeze held it", async () => {
  site.pawl("freeze", "--key", "oncall.key");
  const held = await site.propose({ level: 1 }, "brief");
  assert.equal(site.approve("oncall", held, { flags: ["--no-wait"] }).status, "approved");
  await site.reaches(held, "expired");
  const ignored = await site.propose({ level: 2 }, "brief");
  await page.mouse.move(0, 0);
  await lead.open(ignored);
  await lead.sees("#progress", "expired");

  for (const request of [ignored, held]) {
    await lead.open(request);
    await lead.sees("#progress", "expired");
    await lead.sees("#decision", "It expired, and was never sent.");
    await lead.sees("#timeline", /expired/i);
    assert.equal(await page.locator("#decision button").count(), 0);
  }
  await page.goto("/");
  assert.deepEqual((await lead.rows()).filter((id) => id.startsWith("brief")), []);
  await page.goto("/history");
  for (const { id } of [ignored, held]) await lead.sees(`#${id} .state`, "expired");
  assert.deepEqual(await filter({ status: "expired" }), [ignored.id, held.id]);
  for (const status of ["pending", "approved"]) {
    assert.deepEqual(await filter({ status, subject: "scenario/brief" }), []);
  }
});
