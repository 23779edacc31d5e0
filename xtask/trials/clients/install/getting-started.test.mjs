// A new user follows the getting-started page, in one folder, with the installed command.
// Every command is taken from the page itself.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

import { Person } from "../page/person.mjs";
import { atEnd, eventually, given } from "../page/site.mjs";

const manual = readFileSync(given("PAWL_MANUAL"), "utf8");
const section = (heading) => manual.split(/^## /m).find((it) => it.startsWith(`${heading}\n`)) ?? assert.fail(heading);
const blocks = (text) => [...text.matchAll(/```sh\n(.*?)```/gs)].map(([, block]) => block);
const quoted = (text, start) => text.match(new RegExp(`\`(${start}[^\`]*)\``))?.[1] ?? assert.fail(`no ${start}`);

const home = realpathSync(mkdtempSync(join(tmpdir(), "pawl-user-")));
atEnd(() => rmSync(home, { recursive: true }));
const folder = join(home, "site");
mkdirSync(folder);
// So that npx finds the version of the server that these tests pin, and fetches nothing.
symlinkSync(fileURLToPath(new URL("../node_modules", import.meta.url)), join(home, "node_modules"));
writeFileSync(join(home, ".npmrc"), "offline=true\nupdate-notifier=false\n");

const env = { HOME: home, PATH: dirname(given("PAWL")) + delimiter + process.env.PATH };
const sh = (script) => execFileSync("sh", ["-ec", script], { cwd: folder, env, encoding: "utf8", stdio: "pipe" });
const read = (name) => readFileSync(join(folder, name), "utf8");

/** A terminal in which `command` goes on running. */
function terminal(command) {
  const child = spawn("sh", ["-c", `exec ${command}`], { cwd: folder, env });
  const ended = once(child, "exit");
  atEnd(() => (child.kill(), ended));
  let screen = "";
  for (const output of [child.stdout, child.stderr]) output.on("data", (chunk) => (screen += chunk));
  return {
    shows: (text) => eventually(() => assert.ok(screen.includes(text), `${command} lacks ${text}: ${screen}`)),
    type: (line) => child.stdin.write(`${line}\n`),
  };
}

let agent;
async function call(name, args) {
  const result = await agent.callTool({ name, arguments: args });
  assert.ok(!result.isError, JSON.stringify(result));
  return result.structuredContent;
}
const isDone = ({ id }) =>
  eventually(async () => assert.equal((await call("get_request", { id, wait_seconds: 1 })).status, "done"));

test("a real change", () => {
  assert.match(sh("pawl demo"), /really happened/);
  const script = blocks(section("A real change")).find((block) => block.includes("pawl init"));
  assert.match(sh(script), /max_parallel = 3 # this comment stays.*ok: /s);
  assert.match(read("release.toml"), /max_parallel = 2/);
  sh(quoted(section("A real change"), "pawl apply-policy"));
});

test("an agent", async () => {
  const lines = blocks(section("An agent"))[0].trim().split("\n");
  const watch = lines.pop();
  const printed = sh(lines.join("\n"));
  const watching = terminal(watch);

  // A client starts it from any folder.
  const { command, args } = JSON.parse(printed.match(/^\{$.*?^\}$/ms)?.[0] ?? assert.fail(printed)).mcpServers.pawl;
  const inProse = quoted(section("An agent"), "pawl --config").replace("/path/to", folder).split(" ");
  assert.deepEqual([command, ...args], [realpathSync(given("PAWL")), ...inProse.slice(1)]);
  agent = new Client({ name: "agent", version: "1" });
  await agent.connect(new StdioClientTransport({ command, args, env, cwd: "/", stderr: "ignore" }));
  atEnd(() => agent.close());

  const write = await eventually(async () => {
    const { tools } = await agent.listTools();
    return tools.find(({ name }) => name.endsWith("_write_file")) ?? assert.fail("no tool writes a file");
  });
  const held = call(write.name, { path: join(folder, "docs/note.txt"), content: "Hello.\n" });
  await watching.shows("Approve?");
  assert.throws(() => read("docs/note.txt"), { code: "ENOENT" });
  watching.type("y");
  assert.match((await held).content, /^Successfully wrote/);
  assert.equal(read("docs/note.txt"), "Hello.\n");
});

test("the page", async () => {
  const text = section("The page");
  const origin = quoted(text, "http://");
  await terminal(quoted(text, "pawl serve")).shows(`the approval page at ${origin}`);
  const link = sh(quoted(text, "pawl enroll")).match(/http:\S+#\S+/)?.[0];
  assert.ok(link?.startsWith(origin), link);

  const person = await Person.arrive({ origin });
  await person.enrol(link);
  await person.submit("Log in with a passkey");
  await person.sees("h1", "Inbox");
  const request = await call("propose_release", { max_parallel: 3, rationale: "The queue is long." });
  await person.open(request);
  await person.submit("Approve");
  await isDone(request);
  assert.match(read("release.toml"), /max_parallel = 3/);
});
