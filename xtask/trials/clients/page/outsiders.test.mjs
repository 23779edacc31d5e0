// Whoever is not an approver on the page itself changes nothing, and is told why.

import assert from "node:assert/strict";
import { test } from "node:test";

import { Person } from "./person.mjs";
import { Site, TOKEN, serveHtml } from "./site.mjs";

const site = await Site.start();
const lead = await Person.loggedIn(site, "lead");

test("an enrolment link works once", async () => {
  const link = site.link("oncall");
  const [first, second] = [await Person.arrive(site), await Person.arrive(site)];
  await second.page.goto(link);
  await second.sees("#approver", "oncall");
  await first.enrol(link);
  await site.unchangedBy(async () => {
    await second.press("Create a passkey");
    await second.sees(".problem", /link .*used/);
    await second.page.reload();
    await second.sees(".problem", /link .*used/);
    await second.lacks("Create a passkey");
  });
  assert.deepEqual((await second.authenticate("getCredentials")).credentials, []);
});

test("an agent's token opens nothing", async () => {
  const request = await site.propose({ max_parallel: 3 });
  const agent = await Person.arrive(site, { extraHTTPHeaders: { Authorization: `Bearer ${TOKEN}` } });
  const decision = { request: request.id, vote: { act: "approve", digest: request.digest } };
  await site.unchangedBy(async () => {
    for (const path of [request.url, "/", "/settings", "/history"]) {
      assert.equal((await agent.page.goto(path)).status(), 403);
      await agent.sees("#refusal", "token opens nothing here");
    }
    for (const path of ["/decisions/start", "/decisions", "/login/start", "/enroll/start"]) {
      assert.equal((await agent.post(path, decision)).reason, "NOT_AN_APPROVER", path);
    }
    assert.ok([401, 403].includes((await agent.page.goto("/api/v1/requests")).status()));
  });
});

test("another site cannot post, even with the approver's cookie and a good ceremony", async () => {
  await lead.open(await site.propose({ max_parallel: 4 }));
  const body = JSON.stringify(await lead.withhold("Approve", "/decisions"));
  const form = (path) => `<form method="post" action="${site.origin}${path}"><button>${path}</button></form>`;
  const paths = ["/decisions", "/review", "/passkeys/remove", "/logout"];
  const [elsewhere, tab] = [await serveHtml(paths.map(form).join("")), await lead.context.newPage()];
  await site.unchangedBy(async () => {
    await tab.goto(elsewhere);
    const init = { method: "POST", mode: "no-cors", credentials: "include", body };
    await tab.evaluate(([to, options]) => fetch(to, options).catch(() => {}), [`${site.origin}/decisions`, init]);
    for (const path of paths) {
      await tab.goto(elsewhere);
      await tab.getByText(path).click();
      assert.match(await tab.locator("#refusal").innerText(), /came from another site/);
    }
  });
  await tab.close();
  assert.equal((await lead.post("/decisions", JSON.parse(body))).status, 200);
  await site.reaches({ id: JSON.parse(body).request }, "done");
});

test("the page cannot be framed", async () => {
  const [elsewhere, tab] = [await serveHtml(`<iframe src="${site.origin}/"></iframe>`), await lead.context.newPage()];
  const [refused] = await Promise.all([tab.waitForEvent("requestfailed"), tab.goto(elsewhere)]);
  assert.equal(refused.failure().errorText, "net::ERR_BLOCKED_BY_RESPONSE");
  assert.equal(await tab.frameLocator("iframe").locator(".brand").count(), 0);
  await tab.close();
});

test("a removed approver's session and passkey end, and stay ended when they are added back", async () => {
  const policy = site.read("pawl.toml");
  await lead.open(await site.propose({ max_parallel: 5 }));
  await site.applyPolicy(policy.replace(/^lead = .*/m, "").replace("critical = 2", "critical = 1"));
  await site.unchangedBy(async () => {
    await lead.press("Approve");
    await lead.sees(".problem", "not logged in");
  });
  const isShutOut = async () => {
    assert.equal((await lead.page.goto("/")).status(), 401);
    await lead.press("Log in with a passkey");
    await lead.sees(".problem", "is no longer, an approver's");
  };
  await site.unchangedBy(isShutOut);
  await site.applyPolicy(policy);
  await site.unchangedBy(isShutOut);

  await lead.authenticate("clearCredentials");
  await lead.enrol(site.link("lead"));
  await lead.submit("Log in with a passkey");
  await lead.sees("h1", "Inbox");
});
