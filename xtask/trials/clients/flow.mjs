// An agent's whole flow through the official TypeScript client, in the folder that the suite prepared.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const { PAWL, PAWL_FOLDER: cwd, PAWL_URL, PAWL_TOKEN } = process.env;
const read = (name) => readFileSync(join(cwd, name), "utf8");
const approve = ({ id, digest }) =>
  promisify(execFile)(PAWL, ["approve", id, "--digest", digest, "--key", "approver.key"], { cwd });

const client = new Client({ name: "flow", version: "1" });
await client.connect(
  process.argv[2] === "stdio"
    ? new StdioClientTransport({ command: PAWL, args: ["mcp", "--agent", "bot"], cwd })
    : new StreamableHTTPClientTransport(new URL(PAWL_URL), {
        requestInit: { headers: { Authorization: `Bearer ${PAWL_TOKEN}` } },
      }),
);

async function call(name, args, isError = false) {
  const result = await client.callTool({ name, arguments: args });
  assert.equal(Boolean(result.isError), isError, JSON.stringify(result));
  return result.structuredContent;
}

const { tools } = await client.listTools();
assert.equal(tools.length, 7);
await assert.rejects(client.callTool({ name: "docs_move_file", arguments: {} }), /no tool/);
assert.equal((await call("get_settings", {})).settings.length, 2);

const denied = await call("propose_release", { require_signed: "false", rationale: "Faster." }, true);
assert.equal(denied.status, "denied");
const unwanted = await call("propose_release", { max_parallel: 8, rationale: "Much faster." });
assert.equal((await call("withdraw_request", { id: unwanted.id })).status, "cancelled");

const change = await call("propose_release", { max_parallel: 3, rationale: "Long queue." });
assert.equal(change.status, "pending");
const [outcome] = await Promise.all([call("get_request", { id: change.id, wait_seconds: 30 }), approve(change)]);
assert.equal(outcome.status, "done");
assert.match(read("release.toml"), /max_parallel = 3/);

assert.equal((await call("docs_read_text_file", { path: join(cwd, "docs/hello.txt") })).content, "hello\n");
assert.equal((await call("docs_read_text_file", { path: join(cwd, "docs/.env") }, true)).policy_code, "SECRET_FILE");
const write = await call("docs_write_file", { path: join(cwd, "docs/note.txt"), content: "once" });
assert.equal(existsSync(join(cwd, "docs/note.txt")), false);
await approve(write);
assert.equal((await call("get_request", { id: write.id })).status, "done");
assert.equal(read("docs/note.txt"), "once");

await client.close();
