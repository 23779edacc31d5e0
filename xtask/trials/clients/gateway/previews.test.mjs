// Previews of the official filesystem and git servers, as `pawl init` suggests them.

import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

import { PHONE, Person } from "../page/person.mjs";
import { eventually, given } from "../page/site.mjs";
import { Site, here } from "./site.mjs";

/** Does what the comments of `init --upstream` say, and gives a function that proposes a call. */
async function previewing(site, command, preview) {
  site.pawl("init", "--upstream", "up", "--", ...command);
  const path = join(site.folder, "pawl.toml");
  const policy = readFileSync(path, "utf8")
    .replace(/^wait = .*\ntransparent = .*\npass = \[\]/m, `approval.notify = ["sh", "-c", "cat > notice.json"]\npass = ["${preview}"]`)
    .replace(`\n${preview} = "medium"`, "")
    .replace(/^# (\[upstreams|\w+ = \{ tool)/gm, "$1");
  writeFileSync(path, policy);
  const agent = await (await site.serve()).piped();
  return async (name, args) => (await agent.callTool({ name: `up_${name}`, arguments: args })).structuredContent;
}

const run = (site, ...args) => spawnSync(given("PAWL"), args, { ...site.options, encoding: "utf8" }).stdout;

/** The statuses of these requests, approved with one signature. */
function approve(site, ...requests) {
  const digests = requests.flatMap(({ digest }) => ["--digest", digest]);
  return [JSON.parse(run(site, "--json", "approve", ...requests.map(({ id }) => id), ...digests))].flat().map((it) => it.status);
}

test("filesystem: a write is a diff, and is sent only over what was shown", async () => {
  const site = new Site();
  const path = join(site.folder, "plan.md");
  const plan = Array.from({ length: 300 }, (_, number) => `Step ${number}.\n`).join("");
  const edited = (words) => plan.replace("Step 150.", words);
  writeFileSync(path, plan);
  const server = ["node", here("../node_modules/@modelcontextprotocol/server-filesystem/dist/index.js"), site.folder];
  const call = await previewing(site, server, "read_text_file");
  const lead = await Person.loggedIn({ origin: new URL(site.page).origin, link: () => site.pawl("enroll").url }, "", PHONE);

  const imitation = "<b>x</b>\u202e\n  Risk       low";
  const write = await call("write_file", { content: edited(imitation), path });
  await eventually(() => assert.match(JSON.parse(readFileSync(join(site.folder, "notice.json"))).text, /Arguments +path: /));
  const edit = await call("edit_file", { edits: [{ oldText: "Step 150.", newText: imitation }], path });
  for (const request of [write, edit]) {
    const shown = run(site, "show", request.id);
    assert.ok(shown.split("\n").length < 50, shown);
    assert.match(shown, /Arguments +path: [^]*- │ Step 150\.\n +\+ │!<b>x<\/b>\\u\{202e\}\n +\+ │ {3}Risk/);
    assert.match(shown, /… 147 unchanged lines/);
    await lead.open(request);
    await lead.sees("[aria-label=Arguments]", /^path[^]*Step 150\.\n<b>x<\/b>\\u\{202e\}/);
    const lines = await lead.page.locator(".card").first().evaluate((card) => card.offsetHeight / parseFloat(getComputedStyle(card).lineHeight));
    assert.ok(lines < 50, `${lines} lines`);
  }
  assert.ok(run(site, "show", write.id, "--full").split("\n").length > 300);

  writeFileSync(path, edited("By hand."));
  assert.deepEqual(approve(site, write, edit), ["stale", "stale"]);
  assert.equal(readFileSync(path, "utf8"), edited("By hand."));

  const writes = [await call("write_file", { path, content: "First." }), await call("write_file", { path, content: "Second." })];
  await lead.page.goto(`/together?ids=${writes.map(({ id }) => id)}`);
  await lead.press("Answer yes to the rest");
  await lead.press("Sign the answers");
  await lead.sees(`#choice-${writes[1].id} .pill`, "stale");
  assert.equal(readFileSync(path, "utf8"), "First.");

  const fresh = await call("write_file", { path: `${path}.new`, content: "New.\n" });
  assert.match(run(site, "show", fresh.id), /│ New\.[^]*answered with an error/);
  assert.deepEqual(approve(site, fresh), ["done"]);
  assert.ok(existsSync(`${path}.new`) && site.pawl("verify").ok);
});

test("git: a commit shows what is staged, and goes stale if that changes", async () => {
  const site = new Site();
  const repo_path = join(site.folder, "repo");
  const git = (...args) => execFileSync("git", ["-C", repo_path, ...args], { ...site.options, encoding: "utf8" });
  const stage = (text) => (writeFileSync(join(repo_path, "a.txt"), text), git("add", "a.txt"));
  mkdirSync(repo_path);
  git("init", "--quiet");
  git("-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "--quiet", "--allow-empty", "--message", "Begin");
  const call = await previewing(site, [here("venv/bin/mcp-server-git")], "git_diff_staged");

  stage("harmless\n");
  const shown = await call("git_commit", { repo_path, message: "Add a" });
  assert.match(run(site, "show", shown.id), /Preview +git_diff_staged[^]*│ \+harmless/);
  stage("a secret\n");
  assert.deepEqual(approve(site, shown), ["stale"]);
  assert.equal(git("log", "--format=%s"), "Begin\n");
  assert.deepEqual(approve(site, await call("git_commit", { repo_path, message: "Add a" })), ["done"]);
  assert.equal(git("log", "--format=%s"), "Add a\nBegin\n");
});
