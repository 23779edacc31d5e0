// A ceremony is good once, for what was on the screen. Anything else changes nothing, and says why.

import assert from "node:assert/strict";
import { test } from "node:test";

import { Person } from "./person.mjs";
import { Site } from "./site.mjs";

const site = await Site.start();
const lead = await Person.loggedIn(site, "lead");
const { page } = lead;

test("a decision cannot be replayed, even once the approval has been taken back", async () => {
  const request = await site.propose({ max_parallel: 90 });
  await lead.open(request);
  const [sent] = await Promise.all([page.waitForRequest("/decisions"), lead.submit("Approve")]);
  await lead.submit("Revoke my approval");
  await site.unchangedBy(async () => {
    const { reason, message } = await lead.post("/decisions", sent.postDataJSON());
    assert.equal(reason, "CEREMONY_USED");
    assert.match(message, /has been used/);
  });
  assert.deepEqual(site.pawl("show", request.id).approvals, []);
});

test("a login cannot be replayed", async () => {
  await lead.submit("Log out");
  const [sent] = await Promise.all([page.waitForRequest("/login"), lead.submit("Log in with a passkey")]);
  const other = await Person.arrive(site);
  await other.page.goto("/");
  await site.unchangedBy(async () => {
    assert.equal((await other.post("/login", sent.postDataJSON())).reason, "CEREMONY_USED");
  });
  assert.deepEqual(await other.context.cookies(), []);
});

test("a ceremony fits no other request, operation or reason", async () => {
  const [shown, other] = [await site.propose({ max_parallel: 3 }), await site.propose({ max_parallel: 4 })];
  await lead.open(shown);
  const made = await lead.withhold("Approve", "/decisions");
  const bent = (vote, request = shown.id) => ({ ...made, request, vote: { ...made.vote, ...vote } });
  await site.unchangedBy(async () => {
    for (const body of [bent({ digest: other.digest }, other.id), bent({ act: "reject" }), bent({ reason: "Why." })]) {
      await lead.substitute("Approve", "/decisions", body);
      await lead.sees(".problem", "made for another request or operation");
    }
    await lead.substitute("Approve", "/decisions", bent({}, other.id));
    await lead.sees(".problem", /digest/);
  });
});

test("a click on a request that has just gone stale approves nothing", async () => {
  const [shown, rival] = [await site.propose({ max_parallel: 5 }), await site.propose({ max_parallel: 6 })];
  await lead.open(shown);
  // The screen must not hear of it first.
  const polls = `${shown.url}?live=true`;
  await page.route(polls, (route) => route.abort());
  const made = await lead.withhold("Approve", "/decisions");
  site.approve("oncall", rival);
  await site.unchangedBy(async () => {
    await lead.press("Approve");
    await lead.sees(".problem", "stale");
    assert.match((await lead.post("/decisions", made)).message, /stale/);
  });
  await page.unroute(polls);
  assert.deepEqual([site.status(shown), site.target().max_parallel], ["stale", 6]);
});

test("a button that appears under the pointer takes no click at first", async () => {
  const request = await site.propose({ max_parallel: 7 });
  await lead.open(request);
  await lead.button("Approve").hover();
  const arrival = page.evaluate(() => new Promise((resolve) => {
    const look = () => document.querySelector("[value=rollback]")?.disabled;
    new MutationObserver(() => look() === undefined || resolve(look())).observe(document.body, { childList: true, subtree: true });
  }));
  site.approve("oncall", request);
  assert.equal(await arrival, true);
  await lead.sees("#decide", "Where it stands");
  await lead.submit("Roll back");
});

test("an authenticator that does not verify its user decides nothing and logs nobody in", async () => {
  const oncall = await Person.loggedIn(site, "oncall");
  await oncall.open(await site.propose({ max_parallel: 9 }));
  await site.unchangedBy(async () => {
    // First the browser turns it down, and then the server has to.
    await oncall.authenticate("setUserVerified", { isUserVerified: false });
    await oncall.press("Approve");
    await oncall.sees(".problem", "The passkey was not used");
    await oncall.authenticate("setUserVerified", { isUserVerified: true });
    await oncall.authenticate("setResponseOverrideBits", { isBadUV: true });
    await oncall.press("Approve");
    await oncall.sees(".problem", "did not verify its user");
    await oncall.submit("Log out");
    await oncall.press("Log in with a passkey");
    await oncall.sees(".problem", "did not verify its user");
  });
  assert.deepEqual(await oncall.context.cookies(), []);
});

test("a passkey has a name, and its removal is confirmed, told, and ends the logins that it began", async () => {
  const lost = await Person.arrive(site);
  await lost.page.goto(site.link("lead"));
  await lost.page.getByLabel("A name for it").fill("Old phone");
  await lost.press("Create a passkey");
  await lost.submit("Log in with a passkey");
  const request = await site.propose({ max_parallel: 91 });
  await lost.open(request);
  await lost.submit("Approve");

  await page.goto("/settings");
  await page.getByRole("link", { name: "Old phone" }).click();
  await page.getByLabel("Its name").fill("Lost phone");
  await lead.submit("Rename");
  await page.getByRole("link", { name: "Lost phone" }).click();
  const passkey = await lead.button("Remove it").getAttribute("value");
  assert.equal((await lead.post("/passkeys/remove", { passkey })).reason, "BAD_PROOF");
  await lead.press("Remove it");
  await lead.sees("main", new RegExp(`The passkey is removed[^]*still count[^]*${request.id}`));
  await lost.page.reload();
  await lost.press("Log in with a passkey");
  await lost.sees(".problem", "is no longer");

  await page.goto("/settings");
  await page.locator(".passkeys a").click();
  await lead.sees("#removal", "It is your last one.");
  assert.equal(await page.locator(".listing").count(), 0);
});
