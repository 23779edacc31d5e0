// Many requests: rows that tell them apart, and one ceremony for all.

import assert from "node:assert/strict";
import { test } from "node:test";

import { Person } from "./person.mjs";
import { Site } from "./site.mjs";

const site = await Site.start();
const lead = await Person.loggedIn(site, "lead");
const { page } = lead;
const body = "Dear customer, your parcel is on its way. ".repeat(300);
const mail = (number) => site.call("tools_echo", { body, to: `customer-${number}@example.com` });

test("thirty mixed requests are each shown, and decided in one ceremony", async () => {
  const requests = [];
  for (let number = 0; number < 27; number++) requests.push(await mail(number));
  requests.push(await site.propose({ max_parallel: 3 }), await site.propose({ max_parallel: 4 }));
  requests.push(await site.propose({ level: 1 }, "flaky"));
  await page.goto("/");
  const gists = await page.locator(".row code").allInnerTexts();
  assert.equal(new Set(gists.map((gist) => gist.slice(0, 24))).size, 30);

  await page.getByRole("link", { name: "Decide together" }).click();
  await lead.sees("h1", "Decide together");
  assert.deepEqual(await page.locator(".digest").allInnerTexts(), requests.map((it) => it.digest));
  await lead.press("Sign the answers");
  await lead.sees("#signing .problem", "at least one");
  const signed = await lead.signatures();
  await page.locator(`#choice-${requests[0].id}`).getByLabel("Reject").check();
  await lead.press("Answer yes to the rest");
  await lead.press("Sign the answers");
  await lead.sees("#cast", "29 of 30 answers counted.");
  await lead.sees(`#refused-${requests[28].id}`, "stale");
  assert.equal(await lead.signatures(), signed + 1);
  await lead.sees(`#choice-${requests[26].id}`, "done");
  assert.deepEqual([site.status(requests[0]), site.target().max_parallel], ["rejected", 3]);

  site.write("evidence.jsonl", site.run(["export"]));
  const { votes } = site.pawl("verify", "evidence.jsonl", "--votes");
  assert.equal(votes.filter(({ scheme }) => scheme === "passkey-batch").length, 29);
});

test("a row says that its call has just run", async () => {
  const again = await mail(5);
  await page.goto("/");
  await lead.sees(`#${again.id}`, /has just run\s+to: "customer-5@/);
});

test("the ceremony fits no other list of votes", async () => {
  const other = await mail(99);
  await page.goto(`/together?ids=${(await mail(98)).id}`);
  await lead.press("Answer yes to the rest");
  const made = await lead.withhold("Sign the answers", "/decisions/together");
  const votes = [...made.votes, [other.id, { act: "approve", digest: other.digest, reason: null }]];
  await site.unchangedBy(async () => {
    assert.equal((await lead.post("/decisions/together", { ...made, votes })).reason, "CEREMONY_MISMATCH");
  });
});
