// The steps of docs/operations.md, with real Prometheus and PostgreSQL's own programs.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { copyFileSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { test } from "node:test";

import { here } from "../gateway/site.mjs";
import { atEnd, eventually, given } from "../page/site.mjs";
import { block, DATABASES, Gate } from "./site.mjs";

const ADA = "ada@example.com";
const MAIL = `[tools.mail]
description = "Writes to a customer."
risk = "low"
command = ["cat"]
approval = { quorum = { low = 0 } }
[budgets.letters]
tools = ["mail"]
per = "args.to"
limit = 9
window = "1h"`;

async function freePort() {
  const listener = createServer().listen(0, "127.0.0.1");
  await once(listener, "listening");
  const { port } = listener.address();
  await once(listener.close(), "close");
  return port;
}

/** All that the store holds: SQLite's files as they are, or PostgreSQL's rows with their bytes decoded. */
async function contents(gate) {
  const files = readdirSync(gate.folder).filter((name) => name.startsWith("pawl.db"));
  if (gate.isSqlite) return files.map((name) => readFileSync(gate.path(name), "latin1")).join("");
  const dump = await gate.sh(`pg_dump --schema pawl "$DATABASE_URL"`);
  return dump.replaceAll(/\\x([0-9a-f]+)/g, (_, hex) => Buffer.from(hex, "hex").toString("latin1"));
}

for (const database of DATABASES) {
  test(`on ${database}, what is erased beside a running server is nowhere in the store`, async () => {
    const gate = new Gate(database);
    const files = ["node", here("../node_modules/@modelcontextprotocol/server-filesystem/dist/index.js"), gate.folder];
    const upstream = `[upstreams.up]
command = ${JSON.stringify(files)}
pass = ["read_text_file"]
gate = { write_file = "low" }
previews = { write_file = { tool = "read_text_file", args = "{'path': args.path}" } }`;
    await gate.declare(`${MAIL}\n${upstream}`, "mail", "up").wipe();
    writeFileSync(gate.path("list.txt"), ADA);
    const server = await gate.start();
    const agent = await gate.overHttp();
    await eventually(async () => assert.match(JSON.stringify(await agent.listTools()), /up_write_file/));
    await agent.callTool({ name: "up_write_file", arguments: { path: gate.path("list.txt"), content: "nobody" } });
    await gate.approve();
    for (const to of [ADA, "bo@example.com"]) await gate.send("calls", { tool: "mail", arguments: { to }, rationale: `For ${to}.` });
    await eventually(() => assert.deepEqual(gate.pawl("list").map((it) => it.status), ["done", "done", "done"]));

    assert.ok((await contents(gate)).includes(ADA));
    assert.match(await gate.sh(`echo y | ${block("pawl erase")}`), /of 2 requests/);
    const after = await contents(gate);
    assert.deepEqual([after.includes(ADA), after.includes("bo@example.com")], [false, true]);
    await gate.sh("pawl verify; pawl export --with-values > all.jsonl; pawl verify all.jsonl");
    await server.stop();
  });

  test(`on ${database}, a restore on another machine goes as the manual says`, async () => {
    const gate = new Gate(database).declare(MAIL, "mail");
    await gate.wipe();
    const { id, digest } = gate.pawl("propose", "release", "max_parallel", "3", "--why", "The queue is long.");
    await gate.backUp();
    await gate.sh(`pawl approve ${id} --digest ${digest} --no-wait; pawl run; pawl export > latest.jsonl`);
    await gate.putBack();
    gate.options.env.XDG_STATE_HOME = gate.path("elsewhere");
    await assert.rejects(gate.sh("pawl verify --checkpoint latest.jsonl"));
    await gate.sh(`pawl restored; echo y | pawl resolve ${id} happened --why 'It is in the file.'`);
    assert.match(await gate.sh("pawl status"), /drift/);
    await gate.sh("echo y | pawl adopt release --why Restored.; echo y | pawl thaw --why Restored.; pawl verify");
    assert.doesNotMatch(await gate.sh("pawl status"), /drift|frozen/);
  });
}

test("Prometheus scrapes the server, takes the alerts, and sees an unknown effect", async () => {
  const gate = new Gate("SQLite").declare(MAIL, "mail");
  gate.pawl("propose", "release", "max_parallel", "3", "--why", ADA);
  gate.pawl("restored");
  await gate.sh(block("openssl rand").split("\n")[0]);
  const server = await gate.start("--metrics-token", "metrics.token", "--log-format", "json");
  const scrape = (token) => fetch(`${gate.origin}/metrics`, { headers: { Authorization: `Bearer ${token}` } });
  assert.deepEqual([(await scrape(gate.token)).status, (await scrape("")).status], [401, 401]);
  await gate.send("calls", { tool: "mail", arguments: { to: ADA } });
  const metrics = await (await scrape(gate.read("metrics.token").trim())).text();
  assert.match(metrics, /^pawl_outcomes_total{status="denied"} 1$/m);
  assert.ok(!metrics.includes(ADA));
  execFileSync("promtool", ["check", "metrics"], { input: metrics });

  const settings = block("scrape_configs").replace("127.0.0.1:7295", new URL(gate.url).host);
  writeFileSync(gate.path("prometheus.yml"), `global: { scrape_interval: 1s, evaluation_interval: 1s }\n${settings}`);
  writeFileSync(gate.path("pawl-alerts.yml"), block("alert:"));
  await gate.sh("promtool check config prometheus.yml");
  const address = `127.0.0.1:${await freePort()}`;
  const flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", `--web.listen-address=${address}`];
  const prometheus = spawn("prometheus", flags, { ...gate.options, stdio: "ignore" });
  atEnd(() => (prometheus.kill(), once(prometheus, "exit")));
  await eventually(async () => {
    const { data } = await (await fetch(`http://${address}/api/v1/alerts`)).json();
    assert.ok(data.alerts.some((it) => it.labels.alertname === "PawlEffectUnknown"));
  }, 60);
  const log = (await server.stop()).trim().split("\n");
  assert.ok(log.map((line) => JSON.parse(line)).some((event) => event.status === "denied"));
});

test("a separate user runs the gate, whose store and keys the agent's user cannot read", { skip: process.getuid() !== 0 && "it takes root to be two users" }, async () => {
  const gate = new Gate("SQLite").declare(MAIL, "mail");
  copyFileSync(given("PAWL"), (gate.program = gate.path("pawl")));
  await gate.sh("rm -f pawl.db*; chown -R 64001:64001 .; chmod 700 .");
  Object.assign(gate.options, { uid: 64_001, gid: 64_001 });
  const server = await gate.start();
  const { id } = await gate.send("calls", { tool: "mail", arguments: { to: ADA } });
  assert.equal((await gate.send(`requests/${id}?wait_ms=20000`)).status, "done");
  for (const name of ["pawl.db", "gate.key", "pawl.toml"]) {
    assert.throws(() => execFileSync("cat", [gate.path(name)], { uid: 64_002, gid: 64_002, cwd: "/", stdio: "pipe" }), /Permission denied/);
  }
  assert.doesNotMatch(await server.stop(), /would not notice/);
});
