// Real Codex under the settings that `pawl init --hook codex` prints, with a scripted model on loopback.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { test } from "node:test";
import { promisify } from "node:util";

import { Site, here } from "../gateway/site.mjs";
import { atEnd, given, listen } from "../page/site.mjs";

const site = new Site("--hook", "codex");
const [home, project] = ["home", "project"].map((name) => realpathSync(mkdtempSync(join(tmpdir(), `pawl-codex-${name}-`))));
atEnd(() => [home, project].forEach((folder) => rmSync(folder, { recursive: true, maxRetries: 5 })));
writeFileSync(join(project, "notes.txt"), "The notes.\n");

/** The model makes this call, and then keeps what it is told of it. */
const turn = { call: {}, told: "" };
const model = await listen(async (request, response) => {
  if (request.method !== "POST") return response.writeHead(404).end();
  const output = (await json(request)).input.find((item) => item.type?.endsWith("_call_output"))?.output;
  turn.told = JSON.stringify(output);
  const item = output
    ? { type: "message", role: "assistant", content: [{ type: "output_text", text: "Finished." }] }
    : { call_id: "call-1", ...turn.call };
  const events = [
    { type: "response.created", response: { id: "r" } },
    { type: "response.output_item.done", item },
    { type: "response.completed", response: { id: "r" } },
  ];
  response.writeHead(200, { "Content-Type": "text/event-stream" });
  response.end(events.map((event) => `event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`).join(""));
});
writeFileSync(
  join(home, "config.toml"),
  `model = "gpt-5.5"
model_provider = "scripted"
sandbox_mode = "danger-full-access"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features.plugins = false
features.apps = false
model_providers.scripted = { name = "scripted", base_url = "${model}/v1", wire_api = "responses" }
`,
);

/** What the model is told of `command`, with the hook's command rewritten by `edit`. */
async function codex(command, edit = (hooks) => hooks) {
  writeFileSync(join(home, "hooks.json"), edit(JSON.stringify(site.written.settings)));
  turn.call = command.startsWith("***")
    ? { type: "custom_tool_call", name: "apply_patch", input: command }
    : { type: "function_call", name: "exec_command", arguments: JSON.stringify({ cmd: command }) };
  const options = { cwd: project, timeout: 120_000, env: { PATH: process.env.PATH, HOME: home, CODEX_HOME: home, PAWL_TOKEN: site.token ?? "" } };
  const flags = ["exec", "--skip-git-repo-check", "--dangerously-bypass-hook-trust", "Go on."];
  const run = promisify(execFile)(here("../node_modules/.bin/codex"), flags, options);
  run.child.stdin.end();
  await run;
  return turn.told;
}

test("a read runs unasked", async () => {
  assert.match(await codex("cat notes.txt"), /The notes/);
  assert.deepEqual(site.pawl("list"), []);
});

test("a write waits for its approval, and its outcome is reported", async () => {
  const told = codex("echo once >> written.txt");
  const { id } = await site.pending(120);
  assert.ok(!existsSync(join(project, "written.txt")));
  await site.approve();
  await told;
  assert.equal(readFileSync(join(project, "written.txt"), "utf8"), "once\n");
  assert.deepEqual([site.pawl("show", id).status, site.pawl("show", id).basis], ["done", "reported"]);
});

test("a patch waits as an edit", async () => {
  const told = codex("*** Begin Patch\n*** Add File: patched.txt\n+New.\n*** End Patch\n");
  const { id, statement } = await site.pending(30);
  assert.deepEqual([id.startsWith("call-apply_patch-"), statement.risk], [true, "medium"]);
  assert.ok(!existsSync(join(project, "patched.txt")));
  await site.approve();
  await told;
  assert.equal(readFileSync(join(project, "patched.txt"), "utf8"), "New.\n");
});

test("a denied write is refused", async () => {
  assert.match(await codex("touch denied.txt; pawl approve --all"), /SELF_APPROVAL/);
  assert.ok(!existsSync(join(project, "denied.txt")));
});

test("through a server it works, and with that down or the binary gone nothing runs", async () => {
  site.declare("", "Bash").pawl("apply-policy");
  const through = (origin) => (hooks) => hooks.replaceAll(/--config '[^']*'/g, `--server ${origin}`);
  assert.match(await codex("cat notes.txt", through((await site.serve()).url)), /The notes/);

  const gone = createServer().listen(0, "127.0.0.1");
  await once(gone, "listening");
  const down = `http://127.0.0.1:${gone.address().port}`;
  await once(gone.close(), "close");
  assert.match(await codex("touch blocked.txt", through(down)), /no answer from/);
  assert.match(await codex("touch blocked.txt", (hooks) => hooks.replaceAll(realpathSync(given("PAWL")), join(home, "gone"))), /pawl blocked this/);
  assert.ok(!existsSync(join(project, "blocked.txt")));
});
