// Rollbacks, resolves, adopts and thaws that take two, and what is told before the passkey.

import assert from "node:assert/strict";
import { test } from "node:test";

import { PHONE, Person } from "./person.mjs";
import { Site } from "./site.mjs";

const SEEN = `
[scenarios.seen]
target = { command = ["true"], observe = ["sh", "-c", "until [ -s seen.json ]; do sleep 0.1; done; cat seen.json"] }
approval = { approvers = ["lead"], quorum = { high = 1, critical = 1 } }
fields.level = { label = "Level", description = "Any digit.", type = "integer", minimum = 0, maximum = 9, initial = 0 }
`;
const site = await Site.start({ edit: (policy) => policy.replace("critical = 2", "high = 2, critical = 2") + SEEN });
const [lead, oncall] = [await Person.loggedIn(site, "lead"), await Person.loggedIn(site, "oncall", PHONE)];
const hold = (values) => site.write("release.json", JSON.stringify({ ...site.target(), ...values }));
const follow = (person, where) => person.page.locator(where).getByRole("link", { name: "See that request" }).click();

async function approvedByBoth(request, status = 0) {
  site.approve("lead", request);
  site.approve("oncall", request, { status });
  return request;
}

test("the settings come at once, and a slow target's card later", async () => {
  await Promise.all([lead, oncall].map(({ page }) => page.goto("/settings")));
  await lead.sees("[data-later*=seen]", "Looking…");
  await lead.sees("#switch", "running");
  site.write("seen.json", '{"level": 4}');
  await lead.sees("[data-later*=seen]", /4\s+drift[^]*Adopt the observed values/);
  await oncall.sees("[data-later*=seen]", "You do not decide for seen");
  await oncall.lacks("Adopt the observed values");
  site.write("seen.json", '{"level": 0}');
});

test("a resolve shows its effect, says what is attested, and is joined with the reason that was typed", async () => {
  const effect = await approvedByBoth(await site.call("tools_hang", { order: "A-17" }), 3);
  await Promise.all([lead.open(effect), oncall.open(effect)]);
  await oncall.page.getByLabel("How you know").fill("Not in the ledger.");
  await lead.page.getByLabel("How you know").fill("  ");
  await lead.press("It did not happen");
  await lead.sees("#decision .problem", "must say how you know");
  await lead.page.getByLabel("How you know").fill("I called the bank.");
  await lead.submit("It did not happen");
  await lead.page.getByRole("link", { name: "Go back" }).click();
  await lead.submit("It did not happen");
  await lead.sees(".untrusted", "I called the bank.");
  await lead.submit("Sign and submit");

  await oncall.sees("#decision", "lead has asked to attest that it did not happen: 1 of 2");
  await oncall.lacks("It happened");
  await follow(oncall, "#decision");
  await oncall.sees(".effect", /order\s+"A-17"[^]*What the gate knows of it:\s+\S/);
  assert.equal(await oncall.page.getByLabel("Reason").inputValue(), "Not in the ledger.");
  await oncall.submit("Attest that it did not happen");
  await oncall.sees("#decision", "Approvers attest that the effect did not happen.");
  await oncall.open(effect);
  await oncall.sees("#timeline", "as attested in");
});

test("a rollback is refused over drift, shows where it began, and leaves a trace", async () => {
  const change = await approvedByBoth(await site.propose({ max_parallel: 50 }));
  hold({ max_parallel: 51 });
  await lead.open(change);
  const signed = await lead.signatures();
  await lead.press("Roll back");
  await lead.sees("#decision .problem", /holds max_parallel = 51.*See the target/);
  assert.equal(await lead.signatures(), signed);

  hold({ max_parallel: 50 });
  await lead.submit("Roll back");
  await lead.submit("Sign and submit");
  await oncall.open(change);
  await oncall.sees("#decision", "lead has asked to roll it back: 1 of 2");
  await follow(oncall, "#decision");
  await oncall.submit("Approve");
  await oncall.open(change);
  await oncall.sees("#decision", /was rolled back since[^]*Rolled back by release-/);
});

test("an adopt names the rule that it overrules, and shows where it began", async () => {
  hold({ max_parallel: 77 });
  await lead.open(await site.propose({ max_parallel: 3 }));
  await lead.sees(".target", "nothing would be written");
  await lead.page.goto("/settings");
  await lead.submit("Adopt the observed values");
  await lead.sees(".facts", /The rule UNLUCKY would deny this to an agent: Never 77\.\s+UNLUCKY/);
  await lead.submit("Sign and submit");
  await oncall.page.goto("/settings");
  await oncall.sees("#scenarios", "lead has asked to adopt: 1 of 2");
  await oncall.lacks("Adopt the observed values");
});

test("a thaw shows where it began", async () => {
  site.pawl("freeze", "--key", "lead.key");
  await oncall.page.getByLabel("Reason, which").waitFor({ state: "detached" });
  site.pawl("thaw", "--key", "lead.key");
  await oncall.sees("#switch", "lead has asked to thaw: 1 of 2");
  await follow(oncall, "#switch");
  await oncall.submit("Approve");
  assert.equal(site.pawl("status").frozen, false);
});
