// The inbox keeps itself current, and keeps still under the pointer.

import assert from "node:assert/strict";
import { test } from "node:test";

import { Person } from "./person.mjs";
import { Site, eventually } from "./site.mjs";

const site = await Site.start();
const lead = await Person.loggedIn(site, "lead");
const { page } = lead;
const lists = (...requests) => eventually(async () => assert.deepEqual(await lead.rows(), requests.map((it) => it.id)));

test("it fills by itself, by urgency, and moves no row under the pointer", async () => {
  await page.mouse.move(0, 0);
  await lead.sees("#inbox", "All clear");
  const made = [];
  for (const value of [1, 3, 50, 4]) made.push(await site.propose({ max_parallel: value }));
  const [low, older, high, newer] = made;
  const unknown = await site.unknown(1);
  await lists(unknown, high, older, newer, low);
  await lead.sees("#summary", "4 to decide, and 1 to resolve.");

  const row = page.locator(`#${newer.id}`);
  await row.hover();
  const place = await row.boundingBox();
  const critical = await site.propose({ max_parallel: 90 });
  await lead.sees("#arrived", "critical risk");
  assert.deepEqual(await row.boundingBox(), place);
  await site.call("withdraw_request", { id: high.id });
  await lead.sees(`#${high.id}`, "No longer open");
  assert.deepEqual(await row.boundingBox(), place);
  assert.equal(await page.locator(".rows li:hover").getAttribute("id"), newer.id);

  await page.mouse.move(0, 0);
  await lists(unknown, critical, older, newer, low);
});

test("a click still lands if its row is redrawn while the button is down", async () => {
  const request = await site.propose({ max_parallel: 92 });
  await page.reload();
  await page.locator(`#${request.id} strong`).hover();
  await page.mouse.down();
  site.approve("oncall", request);
  await lead.sees(`#${request.id}`, "1 of 2");
  await page.mouse.up();
  await page.waitForURL(request.url);
});

test("on a touch screen it is sorted only when asked", async () => {
  const oncall = await Person.loggedIn(site, "oncall", { hasTouch: true, isMobile: true });
  await site.propose({ note: "Routine." });
  await oncall.page.reload();
  const before = await oncall.rows();
  const urgent = await site.propose({ max_parallel: 91 });
  await oncall.sees("#arrived", "critical risk");
  assert.deepEqual(await oncall.rows(), [...before, urgent.id]);
  await oncall.button("Sort the list").tap();
  assert.notEqual((await oncall.rows()).at(-1), urgent.id);
});
