// The manual's set-ups for agent frameworks, as they are written there. Each has a scripted model, and a
// person who approves after PAWL_APPROVAL_SECONDS.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";

import { given } from "../page/site.mjs";
import { Site, here } from "./site.mjs";

// Longer than the five seconds after which the least patient gives up by default.
const seconds = Number(process.env.PAWL_APPROVAL_SECONDS ?? 6);
const manual = readFileSync(given("PAWL_MANUAL"), "utf8");
const server = here("../node_modules/@modelcontextprotocol/server-filesystem/dist/index.js");

describe("a call is held until it is approved, and gives its result once", { concurrency: true }, () => {
  for (const framework of ["openai-agents", "LangGraph", "pydantic-ai"]) {
    test(framework, async () => {
      const site = new Site();
      await site.put(["node", server, site.folder], 'wait = "15m"\ntransparent = true\ngate = { move_file = "medium" }').serve();
      const setUp = manual.split(`### ${framework}\n`)[1].split("```python\n")[1].split("```")[0];
      writeFileSync(join(site.folder, "set_up.py"), setUp.replace("http://127.0.0.1:7295/mcp", site.url));
      writeFileSync(join(site.folder, "from"), "");

      const quiet = { OPENAI_AGENTS_DISABLE_TRACING: "1", LANGSMITH_TRACING: "false", PYDANTIC_AI_NO_BANNER: "1" };
      const env = { ...site.options.env, ...quiet, PAWL_TOKEN: site.token, PYTHONPATH: site.folder };
      const move = JSON.stringify({ source: join(site.folder, "from"), destination: join(site.folder, "to") });
      const script = [here("scripted.py"), framework, "up_move_file", move];
      const run = promisify(execFile)(here("venv/bin/python"), script, { ...site.options, env });
      const person = async () => {
        await site.pending(120);
        await sleep(seconds * 1000);
        await site.approve();
      };
      const [{ stdout }] = await Promise.all([run, person()]);
      assert.equal(stdout.match(/Successfully moved/g)?.length, 1, stdout);
      assert.doesNotMatch(stdout, /not run again/);
      assert.deepEqual(site.pawl("list").map((it) => [it.status, it.attempts]), [["done", 1]]);
    });
  }
});
