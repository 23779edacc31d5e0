// The official servers, and Playwright's, each at a real job behind the gate.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import * as mcp from "@modelcontextprotocol/sdk/types.js";

import { eventually, listen } from "../page/site.mjs";
import { Site, here } from "./site.mjs";

const official = (name, ...args) => ["node", here(`../node_modules/@modelcontextprotocol/server-${name}/dist/index.js`), ...args];
const words = (result) => result.content.map((block) => block.text).join("\n");

function keys(pass, gate = [], more = "") {
  const gated = gate.map((tool) => `${tool} = "medium"`).join(", ");
  return `prefix = ""\nwait = "1m"\ntransparent = true\npass = ${JSON.stringify(pass)}\ngate = { ${gated} }\n${more}`;
}

/** Each call must give the same through the gate as directly. */
async function same(direct, through, calls) {
  for (const [name, args] of calls) {
    const [theirs, ours] = await Promise.all([direct, through].map((it) => it.callTool({ name, arguments: args })));
    assert.deepEqual(ours, theirs, name);
  }
}

test("filesystem: a file is written, edited and read", async () => {
  const site = new Site();
  const docs = join(site.folder, "docs");
  const [server, path] = [official("filesystem", docs), join(docs, "plan.md")];
  mkdirSync(docs);
  const agent = await site.put(server, keys(["read_text_file", "directory_tree"], ["write_file", "edit_file"])).piped();
  await site.approved(agent, "write_file", { path, content: "Ship on Monday. ✓\n" });
  const edits = JSON.stringify([{ oldText: "Monday", newText: "Friday" }]);
  assert.match(words(await site.approved(agent, "edit_file", { path, edits, dryRun: "false" })), /\+Ship on Friday/);
  assert.equal(readFileSync(path, "utf8"), "Ship on Friday. ✓\n");
  const calls = [["read_text_file", { path }], ["read_text_file", { path: `${path}.not` }], ["directory_tree", { path: docs }]];
  await same(await site.direct(server), agent, calls);
});

test("git: a change is staged and committed", async () => {
  const site = new Site();
  const repo = { repo_path: join(site.folder, "repo") };
  const git = (...args) => execFileSync("git", ["-C", repo.repo_path, ...args], { ...site.options, encoding: "utf8" });
  mkdirSync(repo.repo_path);
  git("init", "--quiet");
  git("config", "user.name", "Test");
  git("config", "user.email", "test@example.com");
  git("commit", "--quiet", "--allow-empty", "--message", "Begin");
  writeFileSync(join(repo.repo_path, "a.txt"), "one\n");
  const server = [here("venv/bin/mcp-server-git")];
  await site.put(server, keys(["git_status", "git_log"], ["git_add", "git_commit"])).serve();
  const agent = await site.overHttp();
  await site.approved(agent, "git_add", { ...repo, files: ["a.txt"] });
  await site.approved(agent, "git_commit", { ...repo, message: "Add a" });
  assert.equal(git("log", "--format=%s"), "Add a\nBegin\n");
  await same(await site.direct(server), agent, [["git_status", repo], ["git_log", repo]]);
});

test("memory: a fact is stored and found", async () => {
  const site = new Site();
  const server = ["env", `MEMORY_FILE_PATH=${join(site.folder, "memory.jsonl")}`, ...official("memory")];
  const agent = await site.put(server, keys(["read_graph", "search_nodes"], ["create_entities"])).piped();
  const entities = [{ name: "release", entityType: "event", observations: ["It is on Friday."] }];
  assert.deepEqual((await site.approved(agent, "create_entities", { entities })).structuredContent, { entities });
  await same(await site.direct(server), agent, [["read_graph", {}], ["search_nodes", { query: "Friday" }]]);
});

for (const transport of ["piped", "overHttp"]) {
  test(`everything, ${transport}: each part of the protocol`, async () => {
    const server = official("everything");
    const calls = [
      ["echo", { message: "Hello." }],
      ["get-tiny-image", {}],
      ["get-annotated-message", { messageType: "error", includeImage: true }],
      ["get-resource-links", { count: 2 }],
      ["get-structured-content", { location: "Chicago" }],
      ["trigger-sampling-request", { prompt: "A word?" }],
      ["trigger-elicitation-request", {}],
    ];
    const relay = `stateful = true\nrelay = ["resources", "prompts", "completions", "logging", "sampling", "elicitation"]`;
    const passed = [...calls.map(([name]) => name), "trigger-long-running-operation"];
    const site = new Site().put(server, keys(passed, ["toggle-subscriber-updates"], relay));
    if (transport === "overHttp") await site.serve();
    const capabilities = { sampling: {}, elicitation: {} };
    const [direct, agent] = await Promise.all([site.direct(server, capabilities), site[transport](capabilities)]);
    for (const client of [direct, agent]) {
      const sampled = { role: "assistant", model: "scripted", content: { type: "text", text: "Ratchet." } };
      client.setRequestHandler(mcp.CreateMessageRequestSchema, () => sampled);
      client.setRequestHandler(mcp.ElicitRequestSchema, () => ({ action: "accept", content: { name: "Test" } }));
    }
    await eventually(async () => assert.equal((await agent.listTools()).tools.length, passed.length + 4));
    await same(direct, agent, calls);

    const { uri } = (await direct.listResources()).resources[0];
    const completion = { ref: { type: "ref/prompt", name: "completable-prompt" }, argument: { name: "department", value: "E" } };
    for (const [method, params] of [
      ["listResources"],
      ["listResourceTemplates"],
      ["readResource", { uri }],
      ["listPrompts"],
      ["getPrompt", { name: "args-prompt", arguments: { city: "Oslo" } }],
      ["complete", completion],
    ]) {
      assert.deepEqual(await agent[method](params), await direct[method](params), method);
    }

    const [steps, updates] = [[], []];
    const slow = { name: "trigger-long-running-operation", arguments: { duration: 0.6, steps: 3 } };
    await agent.callTool(slow, undefined, { onprogress: (report) => steps.push(report.progress) });
    // This client can take the result before the report that came just ahead of it.
    assert.deepEqual(steps.slice(0, 2), [1, 2]);
    agent.setNotificationHandler(mcp.ResourceUpdatedNotificationSchema, (notice) => updates.push(notice.params.uri));
    await agent.subscribeResource({ uri });
    await site.approved(agent, "toggle-subscriber-updates", {});
    await eventually(() => assert.equal(updates[0], uri));
  });
}

test("Playwright: an order is placed on a page that outlasts a slow call", async () => {
  let orders = 0;
  const shop = await listen((request, response) => {
    orders += request.method === "POST";
    const page = orders ? "<h1>Thank you</h1>" : '<form method="post"><button>Order</button></form>';
    response.writeHead(200, { "Content-Type": "text/html" }).end(page);
  });
  const chromium = execFileSync("which", [process.env.CHROMIUM ?? "chromium"], { encoding: "utf8" }).trim();
  const server = ["node", here("../node_modules/@playwright/mcp/cli.js"), "--headless", "--isolated", "--no-sandbox", "--executable-path", chromium];
  const site = new Site().put(server, keys(["browser_snapshot", "browser_wait_for"], ["browser_navigate", "browser_click"], "stateful = true"));
  const agent = await (await site.serve()).overHttp();
  await site.approved(agent, "browser_navigate", { url: shop });
  await assert.rejects(agent.callTool({ name: "browser_wait_for", arguments: { time: 3 } }, undefined, { timeout: 500 }), /timed out/);
  const [, target] = words(await agent.callTool({ name: "browser_snapshot" })).match(/button "Order" .*?\[ref=(\w+)\]/);
  await site.approved(agent, "browser_click", { element: "Order", target });
  assert.match(words(await agent.callTool({ name: "browser_snapshot" })), /Thank you/);
  assert.equal(orders, 1);
});

test("a client that times out and asks again gets the result of the one call", async () => {
  const site = new Site();
  const [from, to] = ["from", "to"].map((name) => join(site.folder, name));
  writeFileSync(from, "");
  const agent = await (await site.put(official("filesystem", site.folder), keys([], ["move_file"])).serve()).overHttp();
  const [move, reports, patience] = [{ name: "move_file", arguments: { source: from, destination: to } }, [], new AbortController()];
  const held = agent.callTool(move, undefined, { signal: patience.signal, onprogress: (it) => reports.push(it.message) });
  await eventually(() => assert.match(reports[0], /^Waiting for a person to approve .*0 of 1/));
  patience.abort();
  await assert.rejects(held);
  await agent.listTools();
  await site.approve();
  assert.match(words(await agent.callTool(move)), /Successfully moved[^]*It was not run again/);
  assert.equal(site.pawl("list").length, 1);
});
