// A folder with a policy, the `pawl serve` that runs in it, and an agent that comes over MCP.

import assert from "node:assert/strict";
import { execFileSync, spawn, spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { copyFileSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { after } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

export const TOKEN = `pawl_${"0123456789abcdef".repeat(4)}`;
export const given = (name) => process.env[name] ?? assert.fail(`${name} is not set; run this through cargo xtask e2e`);

const here = (name) => fileURLToPath(new URL(name, import.meta.url));
const endings = [];
/** Runs `end` after the file's last test. What began last ends first. */
export const atEnd = (end) => endings.unshift(end);
after(async () => {
  for (const end of endings) await end();
});

function newFolder() {
  const folder = mkdtempSync(join(tmpdir(), "pawl-page-"));
  atEnd(() => rmSync(folder, { recursive: true }));
  return folder;
}

/** Waits until `check` stops throwing. */
export async function eventually(check, seconds = 30) {
  for (const deadline = Date.now() + seconds * 1000; ; await sleep(100)) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}

/** Answers on a port of its own, and gives that origin. */
export async function listen(handler) {
  const server = createServer(handler).listen(0, "127.0.0.1");
  await once(server, "listening");
  atEnd(() => server.close().closeAllConnections());
  return `http://localhost:${server.address().port}`;
}

export const serveHtml = (html) =>
  listen((_, response) => response.writeHead(200, { "Content-Type": "text/html" }).end(html));

export class Site {
  folder = newFolder();
  env = { PATH: process.env.PATH, HOME: this.folder };

  /** `edit` rewrites `policy.toml`, and `prepare` has the folder before the server does. */
  static async start({ edit = (policy) => policy, prepare = () => {} } = {}) {
    const site = new Site();
    for (const name of ["gate", "lead", "oncall"]) {
      execFileSync("ssh-keygen", ["-q", "-t", "ed25519", "-N", "", "-f", join(site.folder, `${name}.key`)]);
    }
    const policy = readFileSync(here("policy.toml"), "utf8")
      .replace("TOKEN_SHA256", createHash("sha256").update(TOKEN).digest("hex"))
      .replace('"UPSTREAM"', () => JSON.stringify(here("upstream.mjs")));
    site.write("pawl.toml", edit(policy));
    site.write("release.json", JSON.stringify({ max_parallel: 2, note: "none" }));
    prepare(site);
    site.server = await site.serve();
    site.origin = new URL(site.server.page).origin;
    site.agent = new Client({ name: "bot", version: "1" });
    const requestInit = { headers: { Authorization: `Bearer ${TOKEN}` } };
    await site.agent.connect(new StreamableHTTPClientTransport(new URL(site.server.mcp), { requestInit }));
    atEnd(() => site.agent.close());
    return site;
  }

  async serve(port = 0) {
    const options = { cwd: this.folder, env: this.env };
    const child = spawn(given("PAWL"), ["--json", "serve", "--listen", `127.0.0.1:${port}`], options);
    let log = "";
    child.stderr.on("data", (chunk) => (log += chunk));
    const ended = once(child, "exit");
    const stop = () => (child.kill(), ended);
    atEnd(stop);
    // A file that fails outside a test runs no hooks.
    process.on("exit", stop);
    const { value: line } = await createInterface(child.stdout)[Symbol.asyncIterator]().next();
    const said = JSON.parse(line ?? "{}");
    assert.ok(said.url, `pawl serve did not start: ${line} ${log}`);
    return { ...said, port: new URL(said.url).port, stop };
  }

  read = (name) => readFileSync(join(this.folder, name), "utf8");
  write = (name, text) => writeFileSync(join(this.folder, name), text);
  target = () => JSON.parse(this.read("release.json"));

  run(args, { cwd = this.folder, status = 0 } = {}) {
    const ran = spawnSync(given("PAWL"), args, { cwd, env: { ...this.env, HOME: cwd }, encoding: "utf8" });
    assert.equal(ran.status, status, `pawl ${args.join(" ")}: ${ran.stdout}${ran.stderr}`);
    return ran.stdout;
  }

  pawl = (...args) => JSON.parse(this.run(["--json", ...args]));
  status = ({ id }) => this.pawl("show", id).status;
  reaches = (request, status) => eventually(() => assert.equal(this.status(request), status));
  link = (approver) => this.pawl("enroll", "--key", `${approver}.key`).url;

  /** Approves through `--server`, from a folder that holds only the approver's SSH key. */
  approve(approver, { id, digest }, { status = 0, flags = [] } = {}) {
    const cwd = newFolder();
    copyFileSync(join(this.folder, `${approver}.key`), join(cwd, "key"));
    const args = ["--json", "--server", this.origin, "approve", id, "--digest", digest, "--key", "key", ...flags];
    return JSON.parse(this.run(args, { cwd, status }));
  }

  applyPolicy(policy) {
    this.write("pawl.toml", policy);
    this.pawl("apply-policy");
    return eventually(async () => assert.ok((await fetch(new URL("/readyz", this.server.url))).ok));
  }

  async call(name, args) {
    const result = await this.agent.callTool({ name, arguments: args });
    assert.ok(!result.isError, JSON.stringify(result));
    return result.structuredContent;
  }

  /** A call by another agent, on standard input and output. */
  async callAs(agent, name, args) {
    const client = new Client({ name: agent, version: "1" });
    const program = { command: given("PAWL"), args: ["mcp", "--agent", agent], cwd: this.folder, stderr: "ignore" };
    await client.connect(new StdioClientTransport(program));
    return client.callTool({ name, arguments: args }).then((it) => it.structuredContent).finally(() => client.close());
  }

  propose = (change, scenario = "release") => this.call(`propose_${scenario}`, { rationale: "It is time.", ...change });

  /** A request whose effect has an unknown outcome. */
  async unknown(level) {
    const request = await this.propose({ level }, "flaky");
    assert.equal(this.approve("oncall", request, { status: 3 }).status, "unknown");
    return request;
  }

  /** Does `work`, which must leave every request, the target and the receipts as they were. */
  async unchangedBy(work) {
    const state = () => [this.pawl("list"), this.read("release.json"), this.pawl("log").length];
    const before = state();
    await work();
    assert.deepEqual(state(), before);
  }
}
