// A backup of a busy gate is put back with no step taken, and its agents ask for everything again.

import assert from "node:assert/strict";
import { appendFileSync, rmSync } from "node:fs";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { DATABASES, Gate } from "./site.mjs";

const ROUNDS = Number(process.env.PAWL_RESTORES ?? 20);
const TOOLS = {
  standing: `command = ["tee", "-a", "sent"]\napproval = { quorum = { low = 0 } }`,
  granted: `command = ["tee", "-a", "sent"]\napproval = { grants = { longest = "1h", risk = "low" } }`,
  approved: `command = ["tee", "-a", "sent"]`,
  own: `run_by = "caller"\napproval = { quorum = { low = 0 } }`,
};
const NAMES = Object.keys(TOOLS);

/** Asks for one call, and sees it through as far as an agent can. */
async function ask(gate, call) {
  const { id, status } = await gate.send("calls", call);
  if (status !== "approved" || call.tool !== "own") return;
  const { ticket } = await gate.send(`requests/${id}/claim`, {});
  if (!ticket) return;
  appendFileSync(gate.path("sent"), `${JSON.stringify(call)}\n`);
  await gate.send(`requests/${id}/outcome`, { ticket, status: "done" });
}

async function round(gate, random) {
  await gate.wipe();
  rmSync(gate.path("sent"), { force: true });
  let server = await gate.start();
  await gate.sh("echo y | pawl grant bot granted --why Busy.");
  const calls = Array.from({ length: 12 }, (_, n) => ({
    tool: NAMES[random(NAMES.length)],
    arguments: { n },
    request_id: random(2) ? `r${n}` : undefined,
  }));
  const work = async () => {
    for (const call of calls) await Promise.all([ask(gate, call), sleep(random(20))]);
    await gate.sh("echo y | pawl approve --all --no-wait || true");
  };
  await Promise.all([work(), sleep(random(250)).then(() => gate.backUp())]);
  await server.stop();

  await gate.putBack();
  server = await gate.start();
  const again = () => Promise.all(calls.map((call) => ask(gate, call)));
  await again();
  const { frozen } = JSON.parse(await gate.sh("pawl --json status"));
  if (frozen) await gate.sh("echo y | pawl thaw --why Looked.");
  await again();
  await server.stop();
  await gate.sh("pawl run; pawl verify");

  const sent = gate.read("sent").split("\n").filter(Boolean).map((line) => JSON.parse(line).arguments.n);
  assert.deepEqual(sent, [...new Set(sent)]);
  return { frozen, sent: sent.length };
}

for (const database of DATABASES) {
  test(`on ${database}, nothing is repeated without a person`, async (t) => {
    const tables = NAMES.map((name) => `[tools.${name}]\ndescription = "Pays."\nrisk = "low"\n${TOOLS[name]}`);
    const gate = new Gate(database).declare(tables.join("\n"), ...NAMES);
    let [seed, alarms, effects] = [1, 0, 0];
    const random = (below) => (seed = (seed * 48_271) % 2_147_483_647) % below;
    for (let count = 0; count < ROUNDS; count++) {
      const { frozen, sent } = await round(gate, random);
      [alarms, effects] = [alarms + frozen, effects + sent];
    }
    t.diagnostic(`${ROUNDS} restores, of which ${alarms} had lost a claim; ${effects} effects`);
    assert.ok(alarms > ROUNDS / 4 && effects > ROUNDS);
  });
}
