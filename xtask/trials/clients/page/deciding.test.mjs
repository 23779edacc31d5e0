// What an approver does on the page, from enrolling to the evidence.

import assert from "node:assert/strict";
import { test } from "node:test";

import { Person } from "./person.mjs";
import { Site } from "./site.mjs";

const site = await Site.start();
const lead = await Person.loggedIn(site, "lead");

test("a proposal's link leads through the login to an approval, which can be rolled back", async () => {
  const request = await site.propose({ max_parallel: 3 });
  await lead.submit("Log out");
  await lead.open(request);
  await lead.submit("Log in with a passkey");
  await lead.sees(".change", /Before\s+2\s+After\s+3/);
  await lead.sees(".digest", request.digest);
  assert.equal(site.target().max_parallel, 2);

  await lead.submit("Approve");
  await lead.sees("#progress", "done");
  assert.equal(site.target().max_parallel, 3);
  assert.equal((await site.call("get_request", { id: request.id })).status, "done");

  await lead.submit("Roll back");
  await lead.sees(".change", /Before\s+3\s+After\s+2/);
  assert.equal(site.target().max_parallel, 3);
  await lead.submit("Sign and submit");
  await lead.sees("#progress", "done");
  assert.equal(site.target().max_parallel, 2);
});

test("two fields are shown, approved and rolled back as one", async () => {
  const before = site.target();
  await lead.open(await site.propose({ max_parallel: 4, note: "sale" }));
  assert.equal(await lead.page.locator(".change").count(), 2);
  await lead.submit("Approve");
  await lead.sees("#progress", "done");
  assert.deepEqual(site.target(), { ...before, max_parallel: 4, note: "sale" });

  await lead.submit("Roll back");
  assert.equal(await lead.page.locator(".change").count(), 2);
  await lead.submit("Sign and submit");
  await lead.sees("#progress", "done");
  assert.deepEqual(site.target(), before);
});

test("a passkey and a remote SSH key make a quorum only if they are two people's", async () => {
  const request = await site.propose({ max_parallel: 90 });
  await lead.open(request);
  await lead.submit("Approve");
  await lead.sees("#progress", "1 of 2");
  await site.unchangedBy(() => assert.equal(site.approve("lead", request, { status: 1 }).reason, "ALREADY_APPROVED"));
  assert.equal(site.status(request), "pending");

  assert.deepEqual(site.approve("oncall", request).approvals, ["lead", "oncall"]);
  await lead.sees("#progress", /done\s+2 of 2/);
  assert.equal(site.target().max_parallel, 90);

  const votes = site.pawl("verify", "--votes").votes.filter((vote) => vote.request === request.id);
  assert.deepEqual(votes.map((vote) => [vote.approver, vote.own_signature]), [["lead", false], ["oncall", true]]);
  const report = site.run(["verify", "--votes"]);
  assert.match(report, new RegExp(`${request.id}: approve by lead +the gate's attestation`));
  assert.match(report, new RegExp(`${request.id}: approve by oncall +their own signature \\(ssh\\)`));
});

test("a screen from before a restart still approves", async () => {
  await lead.open(await site.propose({ max_parallel: 4 }));
  await site.server.stop();
  await lead.sees("#connection", "does not answer");
  site.server = await site.serve(site.server.port);
  await lead.submit("Approve");
  await lead.sees("#progress", "done");
  assert.equal(site.target().max_parallel, 4);
});

test("the agent sees why it was rejected", async () => {
  const request = await site.propose({ note: "Ship it." });
  await lead.open(request);
  await lead.page.getByLabel("Reason").fill("Not on a Friday.");
  await lead.submit("Reject");
  await lead.sees("#progress", "rejected");
  const { status, detail } = await site.call("get_request", { id: request.id });
  assert.deepEqual([status, detail, site.target().note], ["rejected", "Not on a Friday.", "none"]);
});

test("an unknown effect is resolved either way", async () => {
  for (const [level, finding, status] of [[1, "It did not happen", "failed"], [2, "It happened", "done"]]) {
    const request = await site.unknown(level);
    await lead.open(request);
    await lead.page.getByLabel("How you know").fill("I looked.\nTwice.");
    await lead.submit(finding);
    await lead.submit("Sign and submit");
    await site.reaches(request, status);
  }
});

test("drift shows, and can be adopted", async () => {
  site.write("release.json", JSON.stringify({ ...site.target(), max_parallel: 7 }));
  await lead.page.goto("/settings");
  await lead.sees("tr", /7\s+drift/);
  await lead.submit("Adopt the observed values");
  await lead.submit("Sign and submit");
  await lead.sees("#progress", "done");
  const { desired, drift } = site.pawl("status").scenarios.release;
  assert.deepEqual([desired.max_parallel, drift], [7, []]);
});

test("a freeze holds an approved change until the thaw", async () => {
  await lead.page.goto("/settings");
  await lead.submit("Freeze the gate");
  await lead.sees("#frozen", "The gate is frozen.");
  const request = await site.propose({ max_parallel: 8 });
  await lead.open(request);
  await lead.submit("Approve");
  await lead.sees("#decision", "has not been sent yet");
  assert.notEqual(site.target().max_parallel, 8);

  await lead.page.goto("/settings");
  await lead.submit("Thaw the gate");
  await lead.submit("Sign and submit");
  await site.reaches(request, "done");
  assert.equal(site.target().max_parallel, 8);
});

test("a call that repeats a recent one says so", async () => {
  const first = await site.call("tools_echo", { to: "everyone" });
  await lead.open(first);
  assert.equal(await lead.page.locator(".notice").count(), 0);
  await lead.submit("Approve");
  await lead.sees("#result", "Echoed.");
  await lead.open(await site.call("tools_echo", { to: "everyone" }));
  await lead.sees(".notice", `would repeat a call that has run. ${first.id}`);
});

test("an approval is refused if the same call ran while it was on the screen", async () => {
  const args = { to: "nobody" };
  const shown = await site.call("tools_echo", args);
  await lead.open(shown);
  const unwarned = await lead.withhold("Approve", "/decisions");
  site.approve("oncall", await site.callAs("other", "tools_echo", args));
  await site.unchangedBy(async () => assert.equal((await lead.post("/decisions", unwarned)).reason, "RAN_MEANWHILE"));
  await lead.sees("#decision", "would repeat a call that has run");
  await lead.open(shown);
  await lead.submit("Approve");
  await lead.sees("#progress", "done");
});

test("the keyboard alone leads from the inbox to an approval", async () => {
  const { page } = lead;
  const request = await site.propose({ max_parallel: 9 });
  await page.goto("/");
  for (const selector of [`#${request.id} a`, "button[value=approve]"]) {
    for (let tabs = 0; !(await page.locator(`${selector}:focus-visible`).count()); tabs++) {
      assert.ok(tabs < 20, `Tab does not reach ${selector}`);
      await page.keyboard.press("Tab");
    }
    await Promise.all([page.waitForEvent("load"), page.keyboard.press("Enter")]);
  }
  await lead.sees("#progress", "done");
  assert.equal(site.target().max_parallel, 9);
});
