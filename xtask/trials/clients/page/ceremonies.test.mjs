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
  await page.route(shown.url, (route) => route.abort());
  const made = await lead.withhold("Approve", "/decisions");
  site.approve("oncall", rival);
  await site.unchangedBy(async () => {
    await lead.press("Approve");
    await lead.sees(".problem", "stale");
    assert.match((await lead.post("/decisions", made)).message, /stale/);
  });
  await page.unroute(shown.url);
  assert.deepEqual([site.status(shown), site.target().max_parallel], ["stale", 6]);
});

test("a request that goes stale under the pointer has its buttons switched off where they are", async () => {
  const [shown, rival] = [await site.propose({ max_parallel: 7 }), await site.propose({ max_parallel: 8 })];
  await lead.open(shown);
  await lead.button("Approve").hover();
  const place = await lead.button("Approve").boundingBox();
  site.approve("oncall", rival);
  await site.unchangedBy(async () => {
    await lead.sees(".problem", "It went stale");
    assert.deepEqual(await lead.button("Approve").boundingBox(), place);
    assert.ok(await lead.button("Approve").isDisabled());
    await page.mouse.down();
    await page.mouse.up();
  });
  await page.mouse.move(0, 0);
  await lead.sees("#decide", "Where it stands");
});

test("an effect that someone else resolves under the pointer says so", async () => {
  const request = await site.unknown(1);
  await lead.open(request);
  await lead.button("It did not happen").hover();
  const place = await lead.button("It did not happen").boundingBox();
  site.pawl("resolve", request.id, "happened", "--why", "I looked.", "--key", "oncall.key");
  await lead.sees(".problem", "It happened, as approvers attest.");
  assert.deepEqual(await lead.button("It did not happen").boundingBox(), place);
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

test("removing a passkey takes a ceremony, and ends the logins that it began", async () => {
  const lost = await Person.loggedIn(site, "oncall");
  const kept = await Person.loggedIn(site, "oncall");
  await kept.page.goto("/settings");
  const passkeys = kept.page.locator(".passkeys li");
  const before = await passkeys.count();
  const remove = passkeys.nth(before - 2).getByRole("button", { name: "Remove passkey" });
  const passkey = await remove.getAttribute("value");
  assert.equal((await kept.post("/passkeys/remove", { passkey })).reason, "BAD_PROOF");
  await Promise.all([kept.page.waitForEvent("load"), remove.click()]);
  assert.equal(await passkeys.count(), before - 1);
  await lost.page.reload();
  await lost.press("Log in with a passkey");
  await lost.sees(".problem", "is no longer");
});
