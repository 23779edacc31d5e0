// The WebAssembly build under Node: against the native one, and with a page's mistakes.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { gunzipSync } from "node:zlib";

import { given } from "../page/site.mjs";

const { createWorkbench } = await import(join(given("PAWL_PACKAGE"), "pawl.js"));
const { publication } = await import(join(given("PAWL_PACKAGE"), "example/adapter.js"));
const wasm = readFileSync(join(given("PAWL_PACKAGE"), "pawl.wasm"));
const proposal = (value) => ({ request_id: "r", scenario: publication.scenario, field: "headline", value, rationale: "Shorter." });

test("it answers the recorded control cases as the native engine does", () => {
  const files = readdirSync("fixtures/vectors").filter((name) => name.startsWith("control-"));
  const input = Buffer.concat(files.map((name) => gunzipSync(readFileSync(join("fixtures/vectors", name)))));
  const answers = (...flags) =>
    String(execFileSync(given("PAWL_XTASK"), ["replay", ...flags], { input, maxBuffer: 1 << 28 })).trim().split("\n");
  const [native, ours] = [answers(), answers("--wasm")];
  assert.ok(native.length > 150 && ours.length === native.length);
  native.forEach((line, index) => assert.deepEqual(JSON.parse(ours[index]), JSON.parse(line), `case ${index + 1}`));
});

test("a policy that throws, waits, overflows or uses its workbench denies, and leaves it whole", async (t) => {
  t.mock.method(console, "error", () => {});
  let fault;
  const bench = await createWorkbench({ ...publication, policy: (it) => (fault ?? publication.policy)(it) }, { wasm });
  const overflow = () => overflow() + 1;
  for (fault of [() => assert.fail(), async (it) => publication.policy(it), overflow, () => bench.snapshot(), () => true]) {
    assert.equal(bench.propose(proposal("New")).reason, "POLICY_EVALUATION_FAILED");
  }
  fault = undefined;
  assert.deepEqual([bench.propose(proposal("New")).ok, bench.receipts().length], [true, 6]);
});

test("a policy is a method of its adapter", async () => {
  const policy = function (question) {
    return { ...publication.policy(question), allowed: question.proposed !== this.scenario };
  };
  const bench = await createWorkbench({ ...publication, policy }, { wasm });
  assert.equal(bench.propose(proposal(publication.scenario)).reason, "POLICY_DENIED");
});

test("input that JSON cannot hold is refused", async (t) => {
  t.mock.method(console, "error", () => {});
  const [bench, circle] = [await createWorkbench(publication, { wasm }), {}];
  circle.value = circle;
  for (const input of [undefined, circle, proposal(1n), proposal(new Date()), proposal("\ud800"), proposal("x".repeat(5 << 20))]) {
    assert.equal(bench.propose(input).reason, "INVALID_INPUT");
  }
});

test("a host can move fields together, restore and adopt", async () => {
  const bench = await createWorkbench(publication, { wasm, together: true });
  const values = { headline: "New", embargo_hours: 2 };
  const id = bench.propose({ request_id: "r", scenario: bench.scenario, values, rationale: "Later." }).data.change_id;
  bench.arm({ id, operation: "apply_change" });
  assert.equal(bench.apply({ id }).data.fields.length, 2);
  assert.deepEqual([bench.restore(id).ok, bench.adopt({ embargo_hours: 5 }).ok], [true, true]);
  assert.deepEqual(bench.snapshot().values, { ...publication.initialValues, embargo_hours: 5 });
  await assert.rejects(createWorkbench(publication, { wasm, armMs: 0.5 }), { code: "INVALID_ARM_DURATION" });
});
