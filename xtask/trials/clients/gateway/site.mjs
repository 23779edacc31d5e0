// A folder whose policy has the given upstreams, an agent that may use them, and a person who approves.

import assert from "node:assert/strict";
import { execFile, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

import { atEnd, eventually, given } from "../page/site.mjs";

export const here = (name) => fileURLToPath(new URL(name, import.meta.url));

/** Starts a program that runs until the file's tests are over, and gives the first line that it prints. */
export async function launch([command, ...args], options) {
  const child = spawn(command, args, { ...options, stdio: ["ignore", "pipe", "inherit"] });
  const ended = once(child, "exit");
  atEnd(() => (child.kill(), ended));
  const { value: line } = await createInterface(child.stdout)[Symbol.asyncIterator]().next();
  return line ?? assert.fail(`${command} did not start`);
}

async function connect(transport, capabilities = {}) {
  const client = new Client({ name: "bot", version: "1" }, { capabilities });
  await client.connect(transport);
  atEnd(() => client.close());
  return client;
}

export class Site {
  folder = realpathSync(mkdtempSync(join(tmpdir(), "pawl-gateway-")));
  options = { cwd: this.folder, env: { PATH: process.env.PATH, HOME: this.folder } };

  constructor(...init) {
    atEnd(() => rmSync(this.folder, { recursive: true, maxRetries: 5 }));
    this.written = this.pawl("init", ...init);
  }

  pawl = (...args) => JSON.parse(execFileSync(given("PAWL"), ["--json", ...args], this.options));

  /** Adds the upstream `up`, with these further keys, and the agent `bot`. */
  put(place, keys) {
    const where = Array.isArray(place) ? "command" : "url";
    return this.declare(`[upstreams.up]\n${where} = ${JSON.stringify(place)}\n${keys}`, "up");
  }

  /** Adds `tables`, and the agent `bot`, which may use these names. */
  declare(tables, ...names) {
    const { token, token_sha256 } = this.pawl("token", "bot");
    const agent = `[agents.bot]\ntoken_sha256 = "${token_sha256}"\nmay_use = ${JSON.stringify(names)}`;
    appendFileSync(join(this.folder, "pawl.toml"), `\n${agent}\n${tables}\n`);
    return Object.assign(this, { token });
  }

  edit(change) {
    const path = join(this.folder, "pawl.toml");
    writeFileSync(path, change(readFileSync(path, "utf8")));
    return this;
  }

  async serve() {
    const { mcp, page } = JSON.parse(await launch([given("PAWL"), "--json", "serve", "--listen", "127.0.0.1:0"], this.options));
    return Object.assign(this, { url: mcp, page });
  }

  direct = ([command, ...args], capabilities) =>
    connect(new StdioClientTransport({ command, args, ...this.options, stderr: "ignore" }), capabilities);

  piped = (capabilities) => this.direct([given("PAWL"), "mcp", "--agent", "bot"], capabilities);

  overHttp(capabilities) {
    const requestInit = { headers: { Authorization: `Bearer ${this.token}` } };
    return connect(new StreamableHTTPClientTransport(new URL(this.url), { requestInit }), capabilities);
  }

  pending = (seconds) =>
    eventually(() => this.pawl("list").find((it) => it.status === "pending") ?? assert.fail("nothing is pending"), seconds);

  async approve() {
    const { id, digest } = await this.pending();
    await promisify(execFile)(given("PAWL"), ["approve", id, "--digest", digest, "--key", "approver.key"], this.options);
  }

  /** Makes a held call, approves it, and gives its result, which must be no error. */
  async approved(client, name, args) {
    const [result] = await Promise.all([client.callTool({ name, arguments: args }), this.approve()]);
    assert.ok(!result.isError, JSON.stringify(result));
    return result;
  }
}
