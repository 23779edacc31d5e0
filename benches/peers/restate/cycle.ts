// Times cycles on a new Restate server, and prints one JSON line: node cycle.ts N CLIENTS PARTITIONS DIR
// Run it in a network namespace of its own: the server looks for updates, and the ports are fixed.

import assert from "node:assert/strict";
import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { Agent, type IncomingMessage, request } from "node:http";
import { networkInterfaces } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

const [INGRESS, ADMIN, SERVICE] = [8080, 9070, 9080];
const SERVER = `node_modules/@restatedev/restate-server-${process.platform}-${process.arch}/bin/restate-server`;

const [cycles, clients, partitions] = process.argv.slice(2, 5).map(Number);
const folder = process.argv[5];
const lines = join(folder, "lines.txt");
const agent = new Agent({ keepAlive: true });

// Its log is synced before it answers, which is the default.
const settings = `
base-dir = ${JSON.stringify(join(folder, "data"))}
listen-mode = "tcp"
bind-ip = "127.0.0.1"
advertised-host = "127.0.0.1"
default-num-partitions = ${partitions}
disable-telemetry = true
disable-prometheus = true
log-filter = "error"
rocksdb-perf-level = "disable"
worker.storage.rocksdb-disable-statistics = true
log-server.rocksdb-disable-statistics = true
log-server.rocksdb-disable-wal-fsync = false
admin.disable-web-ui = true
`;

function start(program: string, ...args: string[]): ChildProcess {
  const env = { HOME: folder, RESTATE_LOGGING: "ERROR" };
  return spawn(program, args, { cwd: import.meta.dirname, env, stdio: ["ignore", "ignore", "inherit"] });
}

async function post(port: number, path: string, body: unknown): Promise<unknown> {
  const headers = { "content-type": "application/json" };
  const sent = request({ host: "127.0.0.1", port, path, method: "POST", headers, agent }).end(JSON.stringify(body));
  const [response] = (await once(sent, "response")) as [IncomingMessage];
  const answer = await text(response);
  assert.ok((response.statusCode ?? 500) < 300, `${path}: ${answer}`);
  return JSON.parse(answer);
}

async function register(): Promise<void> {
  for (let left = 300; ; left -= 1) {
    try {
      return void (await post(ADMIN, "/deployments", { uri: `http://127.0.0.1:${SERVICE}` }));
    } catch (error) {
      if (left === 0) throw error;
      await sleep(100);
    }
  }
}

/** The milliseconds of each of `count` cycles, whose keys begin with `prefix`. */
async function run(prefix: string, count: number): Promise<number[]> {
  const times: number[] = [];
  let next = 0;
  const client = async (): Promise<void> => {
    while (next < count) {
      const [key, began] = [`${prefix}${next++}`, performance.now()];
      assert.equal(await post(INGRESS, `/gate/${key}/propose`, key), key);
      assert.equal(await post(INGRESS, `/gate/${key}/approve`, null), key);
      times.push(performance.now() - began);
    }
  };
  await Promise.all(Array.from({ length: clients }, client));
  return times.toSorted((a, b) => a - b);
}

assert.deepEqual(Object.keys(networkInterfaces()), ["lo"], "run this in a network namespace of its own");
writeFileSync(join(folder, "restate.toml"), settings);
const children = [
  start(join(import.meta.dirname, SERVER), "--no-logo", "--config-file", join(folder, "restate.toml")),
  start(process.execPath, "service.ts", String(SERVICE), lines),
];
try {
  await register();
  // Node compiles what it runs often, so as many cycles again go first, and are not timed.
  await run("warm", cycles);
  const began = performance.now();
  const times = await run("timed", cycles);
  const seconds = (performance.now() - began) / 1000;

  const written = readFileSync(lines, "utf8").trimEnd().split("\n");
  assert.deepEqual([written.length, new Set(written).size], [2 * cycles, 2 * cycles], "each effect must run once");
  const quantile = (share: number): number => times[Math.ceil(cycles * share) - 1];
  console.log(JSON.stringify({ cycles_per_s: cycles / seconds, p50_ms: quantile(0.5), p99_ms: quantile(0.99) }));
} finally {
  agent.destroy();
  children.forEach((child) => child.kill("SIGKILL"));
}
