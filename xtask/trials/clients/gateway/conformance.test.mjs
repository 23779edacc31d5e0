// MCP's own conformance suite, against our sampler: directly, and through the gate.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { request } from "node:http";
import { test } from "node:test";
import { promisify } from "node:util";

import { listen } from "../page/site.mjs";
import { Site, here, launch } from "./site.mjs";

const SUITE = here("../node_modules/@modelcontextprotocol/conformance/dist/index.js");
const site = new Site();
const sampler = JSON.parse(await launch([process.execPath, here("sampler.mjs")], site.options));

async function passesAll(url) {
  const run = promisify(execFile)(process.execPath, ["--import", here("node-20.mjs"), SUITE, "server", "--url", url], site.options);
  const { stdout, stderr } = await run.catch((failure) => failure);
  const passed = stdout.match(/^✓ \S+ [1-9]\d* passed, 0 failed$/gm) ?? [];
  assert.equal(passed.length, 30, stdout + stderr);
}

test("the sampler passes all 30 scenarios", () => passesAll(sampler.url));

test("and so does the gate in front of it", async () => {
  const relay = ["resources", "prompts", "completions", "logging", "sampling", "elicitation"];
  const keys = `prefix = ""\nstateful = true\nrelay = ${JSON.stringify(relay)}\npass = ${JSON.stringify(sampler.tools)}`;
  await site.put(sampler.url, keys).serve();
  // The suite sends no token, so a proxy adds one. It stands in for the gate only where it is itself named.
  const gate = new URL(site.url);
  const proxy = await listen((asked, answer) => {
    const headers = { ...asked.headers, authorization: `Bearer ${site.token}` };
    for (const name of ["host", "origin"].filter((it) => it in headers)) {
      headers[name] = headers[name].replace(`127.0.0.1:${asked.socket.localPort}`, gate.host);
    }
    const onward = request(gate, { method: asked.method, headers }, (theirs) => {
      theirs.pipe(answer.writeHead(theirs.statusCode, theirs.headers));
    });
    asked.pipe(onward.on("error", () => answer.destroy()));
    answer.on("close", () => onward.destroy());
  });
  await passesAll(`http://127.0.0.1:${new URL(proxy).port}/mcp`);
});
