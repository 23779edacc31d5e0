// The manual's recipes, as they are written there.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { appendFileSync, existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { given } from "../page/site.mjs";
import { Site, here } from "./site.mjs";

/** Adds the recipe under `heading`, with these commands for its servers, and gives an agent's way to call. */
async function follow(site, heading, ...commands) {
  const recipe = readFileSync("docs/recipes.md", "utf8").split(`## ${heading}`)[1].match(/```toml\n([^`]*)```/)[1];
  const policy = recipe.replaceAll("/srv", site.folder).replace(/^command = .*/gm, () => `command = ${JSON.stringify(commands.shift())}`);
  appendFileSync(join(site.folder, "pawl.toml"), policy.replace(/^wait = .*/gm, (line) => (heading.includes("coding") ? line : "")));
  assert.ok(site.pawl("check").examples > 1);
  const agent = await site.piped();
  return (name, args) => agent.callTool({ name, arguments: args });
}

test("a working day of 200 calls takes five decisions", async () => {
  const site = new Site();
  const repo_path = join(site.folder, "app");
  const git = (...args) => execFileSync("git", ["-C", repo_path, ...args], { ...site.options, encoding: "utf8" });
  mkdirSync(join(repo_path, "src"), { recursive: true });
  git("init", "--quiet");
  git("-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "--quiet", "--allow-empty", "--message", "Begin");
  const files = ["node", here("../node_modules/@modelcontextprotocol/server-filesystem/dist/index.js"), site.folder];
  const call = await follow(site, "A coding agent", files, [here("venv/bin/mcp-server-git")]);

  const day = { calls: 0, writes: 0, decisions: 0 };
  async function read(name, args) {
    day.calls++;
    const result = await call(name, args);
    assert.ok(!result.isError, JSON.stringify(result));
    return result;
  }
  const write = (name, args) => (day.writes++, read(name, args));
  /** The first call of each tool waits for a person, who takes the grant that is proposed. */
  async function firstWrite(name, args) {
    const result = write(name, args);
    const { id, digest } = await site.pending(60);
    day.decisions++;
    site.pawl("approve", id, "--digest", digest, "--more");
    await result;
  }

  for (let step = 0; step < 14; step++) {
    const name = step === 0 ? "README.md" : `src/part${step}.py`;
    const [path, change] = [join(repo_path, name), step === 0 ? firstWrite : write];
    await read("list_directory", { path: repo_path });
    await change("write_file", { path, content: `value = ${step}\n` });
    await read("read_text_file", { path });
    await change("edit_file", { path, edits: [{ oldText: "value", newText: "answer" }] });
    assert.equal((await read("read_text_file", { path })).content[0].text, `answer = ${step}\n`);
    await read("get_file_info", { path });
    await read("search_files", { path: repo_path, pattern: "*.py" });
    await read("git_status", { repo_path });
    await read("git_diff_unstaged", { repo_path });
    await change("git_add", { repo_path, files: ["."] });
    await read("git_diff_staged", { repo_path });
    await change("git_commit", { repo_path, message: `Add ${name}` });
    await read("git_log", { repo_path });
    await read("git_status", { repo_path });
  }
  for (const name of ["NOTES.md", "src/TODO.md"]) await write("write_file", { path: join(repo_path, name), content: "More.\n" });

  const [secret, outside] = [join(repo_path, "src/../.env"), join(repo_path, "../elsewhere.txt")];
  const denied = await call("write_file", { path: secret, content: "KEY=1\n" });
  assert.equal(denied.structuredContent.policy_code, "SECRET_FILE");
  const held = call("write_file", { path: `${repo_path}/../elsewhere.txt`, content: "Out.\n" });
  const { id, content } = await site.pending();
  assert.match(content.reasons.at(-1), /No grant covers it: it is outside gate-grant-/);
  site.pawl("reject", id, "--why", "Stay in the repository.");
  assert.equal((await held).structuredContent.status, "rejected");

  assert.deepEqual(day, { calls: 200 - 2, writes: 60 - 2, decisions: 5 - 1 });
  assert.ok(!existsSync(secret) && !existsSync(outside));
  assert.equal(git("rev-list", "--count", "HEAD"), "15\n");
  assert.deepEqual(site.pawl("grants").map((grant) => grant.used).toSorted(), [13, 13, 13, 15]);

  const evidence = execFileSync(given("PAWL"), ["export", "--with-values"], { ...site.options, maxBuffer: 1 << 26 });
  writeFileSync(join(site.folder, "day.jsonl"), evidence);
  renameSync(join(site.folder, "pawl.toml"), join(site.folder, "away.toml"));
  const report = site.pawl("verify", "day.jsonl", "--gate-key", "gate.key.pub");
  assert.deepEqual([report.ok, report.covered, report.unchecked_conditions], [true, 54, 0]);
});

test("small refunds go through until the day's limit, and then wait", async () => {
  const site = new Site();
  const call = await follow(site, "Refunds", ["node", here("business.mjs")]);
  const refund = async (order, amount) => (await call("shop_refund", { order, amount })).structuredContent;
  for (let order = 0; order < 10; order++) assert.equal((await refund(order, 49.99)).status, "done");
  assert.equal((await refund(0, 0.05)).policy_code, "OVER_BUDGET");
  const over = await refund(10, 0.11);
  assert.deepEqual([over.status, site.pawl("show", over.id).statement.risk], ["pending", "high"]);
  assert.match(over.reasons[0], /daily has 0.1 of 500 left, and this takes 0.11. Enough is free again at /);
  assert.equal((await refund(11, 0.1)).status, "done");
  assert.equal(site.pawl("status").budgets.find(({ name }) => name === "daily").left, "0");

  const path = join(site.folder, "pawl.toml");
  writeFileSync(path, readFileSync(path, "utf8").replace("limit = 500", "limit = 450"));
  const { assessed, differences } = site.pawl("check", "--history", "7d").history;
  assert.deepEqual([assessed, differences.map((it) => it.would_be)], [13, Array(2).fill("high risk, quorum 1")]);
});

test("a database is read freely, and a write waits", async () => {
  const site = new Site();
  const call = await follow(site, "A database", ["node", here("business.mjs"), given("PAWL_PSQL"), given("PAWL_DATABASE_URL")]);
  const query = (sql) => call("db_query", { sql });
  await query("CREATE TABLE orders AS SELECT 7 AS id");
  await site.approve();
  await call("get_request", { id: site.pawl("list")[0].id, wait_seconds: 30 });
  for (const sql of ["DELETE FROM orders", "WITH gone AS (DELETE FROM orders RETURNING id) SELECT * FROM gone", "SELECT 1; DROP TABLE orders"]) {
    assert.equal((await query(sql)).structuredContent.status, "pending");
  }
  for (const _ of [1, 2]) assert.equal((await query("SELECT max(id) FROM orders")).content[0].text, "7\n");
  assert.equal(site.pawl("list").length, 4);
});
