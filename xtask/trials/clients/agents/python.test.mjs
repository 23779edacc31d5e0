// The Python page, as it is written there, and the package's corners.

import assert from "node:assert/strict";
import { execFile, execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

import { Site, here } from "../gateway/site.mjs";
import { Person } from "../page/person.mjs";
import { given } from "../page/site.mjs";

const python = here("venv/bin/python");
const block = (heading) => readFileSync("docs/python.md", "utf8").split(`# ${heading}\n`)[1].split("```python\n")[1].split("```")[0];
const QUIET = { OPENAI_AGENTS_DISABLE_TRACING: "1", LANGSMITH_TRACING: "false" };

async function serve(site, tables, ...names) {
  await site.declare(tables, ...names).edit((policy) => `lease = "3s"\n${policy}`).serve();
  const env = { ...site.options.env, ...QUIET, PAWL: given("PAWL"), PAWL_URL: site.url, PAWL_TOKEN: site.token, PYTHONPATH: site.folder };
  return (...args) => promisify(execFile)(python, args, { ...site.options, env });
}

for (const framework of ["LangGraph", "openai-agents"]) {
  test(`${framework}: a refund runs once, and not again after a kill`, async () => {
    const site = new Site();
    const write = (name, text) => writeFileSync(join(site.folder, name), text);
    write("shop.py", block("Python"));
    write("set_up.py", block(framework));
    const run = await serve(site, execFileSync(python, ["-m", "pawl_client", "shop:refund"], site.options), "refund");
    const refund = (order) => run(here("scripted.py"), framework, "refund", JSON.stringify({ order, amount: 20.5 }));
    const lead = await Person.loggedIn({ origin: new URL(site.page).origin, link: () => site.pawl("enroll").url }, "");
    async function approve() {
      await lead.page.goto(`/requests/${(await site.pending(120)).id}`);
      await lead.sees("main", "the agent's own process");
      await lead.submit("Approve");
    }

    const [{ stdout }] = await Promise.all([refund("A1"), approve()]);
    assert.equal(stdout, "Refunded 20.5.\n");
    await lead.sees("#decision", "as its agent reports");

    write("shop.py", block("Python").replace(/return f.*/, '__import__("os").kill(__import__("os").getpid(), 9)'));
    await Promise.all([assert.rejects(refund("B2"), { signal: "SIGKILL" }), approve()]);
    write("shop.py", block("Python"));
    assert.match((await refund("B2")).stdout, /may have happened already/);
    assert.equal(readFileSync(join(site.folder, "refunds.log"), "utf8"), "A1 20.5\nB2 20.5\n");
    assert.deepEqual(site.pawl("list").map((it) => it.status), ["unknown", "done"]);
    assert.ok(site.pawl("verify").ok);
  });
}

test("the package's own tests", async () => {
  const tables = `
    [tools.act]
    description = "Acts."
    risk = "low"
    run_by = "caller"
    approval = { quorum = { low = 0, medium = 1 } }
    rules = [
      { when = "args.what == 'forbidden'", deny = "NEVER", reason = "Not that." },
      { when = "args.what == 'look'", pass = true, reason = "It only looks." },
      { when = "args.what == 'ask'", risk = "medium", reason = "Ask first." },
    ]
    [tools.echo]
    description = "Echoes."
    risk = "low"
    command = ["cat"]
    approval = { quorum = { low = 0 } }`;
  const run = await serve(new Site(), tables, "act", "echo");
  assert.match((await run(fileURLToPath(new URL("corners.py", import.meta.url)))).stderr, /\nOK\n$/);
});
