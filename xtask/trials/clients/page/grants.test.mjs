// Allowing more like a request, seeing what is left, and ending it.

import assert from "node:assert/strict";
import { test } from "node:test";

import { Person } from "./person.mjs";
import { Site } from "./site.mjs";

const site = await Site.start();
const lead = await Person.loggedIn(site, "lead");
const { page } = lead;
const write = (path) => site.call("tools_echo", { path });

async function choose(label, option) {
  await page.waitForLoadState("load");
  await Promise.all([page.waitForEvent("load"), page.getByRole("combobox", { name: label, exact: true }).selectOption(option)]);
}

test("one ceremony approves a request and the grant that was shown beside it", async () => {
  const request = await write("/srv/app/src/<b>.rs");
  await lead.open(request);
  await page.getByRole("link", { name: "Approve, and allow more like it…" }).click();
  await lead.sees("#decision", 'path is in "/srv/app/src"');
  await choose("Folder", "/srv/app");
  await choose("Further uses", "5");
  await lead.sees("#decision", /at most 5 times[^]*path is in "\/srv\/app"\s+Condition\s+under\(args.path, "\/srv\/app"\)/);
  const signed = await lead.signatures();
  await lead.submit("Approve and grant");
  assert.equal(await lead.signatures(), signed + 1);
  await site.reaches(request, "done");

  const covered = await write("/srv/app/README.md");
  assert.equal((await write("/srv/other")).status, "pending");
  await lead.open(covered);
  await lead.sees("#decision", `Covered by the grant ${covered.grant}`);
  await page.goto("/grants");
  await lead.sees("#grants", "4 uses left, used 1 time, signed by lead");
  await lead.sees("#budgets", "9998 of 10000 left");
  await lead.submit("End the grant");
  await lead.sees("#decision", "covers nothing more");
  assert.equal((await write("/srv/app/again")).status, "pending");
  assert.equal(site.pawl("verify").covered, 1);
});

test("a grant is written in a form, and read before it is signed", async () => {
  await page.goto("/grants");
  await page.getByLabel("Agent").fill("bot");
  await page.getByLabel("Tools, upstreams or scenarios").fill("release");
  await page.getByLabel("Only when").fill("args.n < 5");
  await lead.press("Review the grant");
  await lead.sees(".problem", "no condition");
  await page.getByLabel("Only when").fill("field == 'max_parallel' && proposed < 5");
  await lead.submit("Review the grant");
  await lead.sees("main", "bot use release with no further vote");
  await lead.submit("Sign and submit");
  assert.equal((await site.propose({ max_parallel: 6 })).status, "pending");
  assert.ok((await site.propose({ max_parallel: 4 })).grant);
});
