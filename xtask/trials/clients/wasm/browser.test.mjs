// The packed package in Chromium: its example, and the page of its README.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { extname, join } from "node:path";
import { test } from "node:test";

import { browser } from "../page/person.mjs";
import { atEnd, given } from "../page/site.mjs";

const folder = mkdtempSync(join(tmpdir(), "pawl-web-"));
atEnd(() => rmSync(folder, { recursive: true }));
const npm = (...args) => String(execFileSync("npm", [...args, "--silent", "--offline"], { cwd: folder })).trim();
writeFileSync(join(folder, "package.json"), "{}");
npm("install", `./${npm("pack", given("PAWL_PACKAGE"))}`);

const TYPES = { ".html": "text/html; charset=utf-8", ".js": "text/javascript", ".css": "text/css" };
const server = createServer(({ url }, response) =>
  readFile(join(folder, url)).then(
    (bytes) => response.writeHead(200, { "Content-Type": TYPES[extname(url)] ?? "application/octet-stream" }).end(bytes),
    () => response.writeHead(404).end(),
  ),
).listen(0, "127.0.0.1");
await once(server, "listening");
atEnd(() => server.close().closeAllConnections());
const EXAMPLE = "node_modules/pawl-web/example/index.html";

async function open(path, ready, prepare = () => {}) {
  const page = await browser.newPage();
  await page.addInitScript(prepare);
  await page.goto(`http://localhost:${server.address().port}/${path}`);
  await page.getByText(ready).waitFor();
  return page;
}

/** Calls a tool as the browser's agent would. */
const call = (page, name, input) =>
  page.evaluate(async ([wanted, sent]) => {
    const tool = (await document.modelContext.getTools()).find((it) => it.name === wanted);
    return JSON.parse(await document.modelContext.executeTool(tool, sent));
  }, [name, input]);

test("the example goes from a proposal through WebMCP to the rollback, and only by a click", async () => {
  const [page, scenario] = [await open(EXAMPLE, "Only you can approve"), "content_publication"];
  const names = await page.evaluate(async () => (await document.modelContext.getTools()).map((it) => it.name));
  assert.deepEqual(names.toSorted(), ["apply", "get", "propose", "reject", "rollback"].map((verb) => `${verb}_${scenario}`));
  const visibility = async () => (await call(page, `get_${scenario}`, {})).data.values.visibility;
  const proposal = { request_id: "r1", scenario, field: "visibility", value: "public", rationale: "<b>Launch</b>\u202e" };
  const id = (await call(page, `propose_${scenario}`, proposal)).data.change_id;
  assert.match(await page.locator("#pending").innerText(), /"internal" → "public"[^]*<b>Launch<.b>.u{1}.202e[^]*Risk: high/);

  assert.equal((await call(page, `apply_${scenario}`, { id })).reason, "USER_ACTIVATION_REQUIRED");
  await page.evaluate(() => document.querySelector("#pending button").click());
  assert.equal(await visibility(), "internal");
  await page.getByRole("button", { name: "Approve" }).click();
  assert.equal(await visibility(), "public");
  assert.equal((await call(page, `rollback_${scenario}`, { id })).reason, "USER_ACTIVATION_REQUIRED");
  await page.getByRole("button", { name: "Roll back" }).click();
  assert.equal(await visibility(), "internal");
  const receipts = await page.locator("#receipts li").allInnerTexts();
  assert.deepEqual(receipts.map((it) => it.split(" ")[4]), ["propose", "apply", "arm", "apply", "rollback", "arm", "rollback"]);
});

test("it works without WebMCP", async () => {
  const page = await open(EXAMPLE, "has no WebMCP", () => delete Document.prototype.modelContext);
  await page.getByLabel("Setting").selectOption("Embargo");
  await page.getByLabel("Value").fill("12");
  await page.getByLabel("Why").fill("The morning.");
  await page.getByRole("button", { name: "Propose" }).click();
  await page.getByRole("button", { name: "Approve" }).click();
  assert.match(await page.locator("#values").innerText(), /Embargo\s+12/);
});

test("the README's page gates a setting of its own", async () => {
  const [, html] = readFileSync(join(folder, "node_modules/pawl-web/README.md"), "utf8").split(/^```.*\n/m);
  writeFileSync(join(folder, "shop.html"), html);
  const page = await open("shop.html", "0% off");
  const propose = (value) => call(page, "propose_shop", { request_id: `r${value}`, scenario: "shop", field: "discount", value, rationale: "A sale." });
  assert.equal((await propose(40)).reason, "POLICY_DENIED");
  await propose(10);
  await page.getByRole("button", { name: "Approve 0 → 10" }).click();
  assert.equal(await page.locator("#discount").innerText(), "10% off");
});
