// The routes under /agent/v1, against their own OpenAPI document, and in a race on both databases.

import assert from "node:assert/strict";
import { test } from "node:test";

import Ajv from "ajv/dist/2020.js";

import { Site } from "../gateway/site.mjs";
import { given } from "../page/site.mjs";

const TOOL = `[tools.mine]
description = "The agent runs this."
risk = "low"
run_by = "caller"
approval = { quorum = { low = 0 } }
rules = [{ when = "args.n == 0", pass = true, reason = "It only looks." }]`;

async function send(site, url, path, body) {
  const init = { method: body === undefined ? "GET" : "POST", headers: { Authorization: `Bearer ${site.token}` } };
  const response = await fetch(new URL(`/agent/v1${path}`, url), { ...init, body: JSON.stringify(body) });
  return [response.status, await response.json()];
}

test("every route is described, and takes and gives what the document says", async () => {
  const site = await new Site().declare(TOOL, "mine", "release").serve();
  const [, document] = await send(site, site.url, "/openapi.json");
  const [ajv, unused] = [new Ajv({ strict: false, validateFormats: false }), new Set(Object.keys(document.paths))];
  const fits = ({ content }, value) =>
    assert.ok(ajv.validate({ ...content["application/json"].schema, components: document.components }, value), ajv.errorsText());
  async function use(path, id, body, status = 200) {
    const [got, answer] = await send(site, site.url, path.replace("{id}", id), body);
    const operation = document.paths[path][body === undefined ? "get" : "post"];
    assert.equal(got, status, JSON.stringify(answer));
    if (operation.requestBody) fits(operation.requestBody, body);
    fits(operation.responses[status] ?? operation.responses.default, answer);
    unused.delete(path);
    return answer;
  }

  assert.equal((await use("/calls", "", { tool: "mine", arguments: { n: 0 } })).status, "passed");
  const { id } = await use("/calls", "", { tool: "mine", arguments: { n: 1 }, request_id: "r1" });
  const { ticket } = await use("/requests/{id}/claim", id, { renew: false });
  assert.equal((await use("/requests/{id}/claim", id, {}, 409)).reason, "ALREADY_CLAIMED");
  await use("/requests/{id}/renew", id, { ticket });
  await use("/requests/{id}/outcome", id, { ticket, status: "done", result: [1] });
  await use("/outcomes", "", { ticket: "none", status: "failed" }, 404);
  const whole = await use("/requests/{id}", id);
  assert.deepEqual([whole.status, whole.result], ["done", [1]]);
  const described = Object.keys(document.components.schemas.Request.properties);
  assert.deepEqual(described.filter((name) => !(name in whole)).toSorted(), ["detail", "grant", "merged_into", "reason"]);
  const change = await use("/changes", "", { scenario: "release", values: { max_parallel: 3 }, rationale: "Load." });
  assert.equal((await use("/requests/{id}/withdraw", change.id, {})).status, "cancelled");
  assert.deepEqual([...unused], []);
});

for (const store of ['"pawl.db"', '{ url_env = "PAWL_DATABASE_URL" }']) {
  test(`of thirty claims on three servers one wins, with the store ${store}`, async () => {
    const site = new Site().declare(TOOL, "mine").edit((policy) => policy.replace('"pawl.db"', store));
    site.options.env.PAWL_DATABASE_URL = given("PAWL_DATABASE_URL");
    const urls = [(await site.serve()).url, (await site.serve()).url, (await site.serve()).url];
    for (let n = 1; n <= 10; n++) {
      const [, { id }] = await send(site, urls[0], "/calls", { tool: "mine", arguments: { n } });
      const claims = await Promise.all(Array.from({ length: 30 }, (_, racer) => send(site, urls[racer % 3], `/requests/${id}/claim`, {})));
      assert.deepEqual(claims.map(([, answer]) => answer.reason ?? "won").toSorted(), [...Array(29).fill("ALREADY_CLAIMED"), "won"]);
    }
    assert.ok(site.pawl("verify").ok);
  });
}
