// WebMCP takes the generated schemas as they are, and the approval page gives a browser's agent nothing to call.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";

import { Person, browser } from "../page/person.mjs";
import { Site, given, serveHtml } from "../page/site.mjs";

const schemas = JSON.parse(readFileSync(given("PAWL_SCHEMAS"), "utf8"));

/** The input schema of each tool that the page offers, by name. */
const offered = (page) =>
  page.evaluate(async () => {
    const tools = await document.modelContext.getTools();
    return Object.fromEntries(tools.map(({ name, inputSchema }) => [name, inputSchema]));
  });

test("the sample adapters' schemas register, and read back equal", async () => {
  assert.equal(Object.keys(schemas).length, 6);
  const page = await browser.newPage();
  await page.goto(await serveHtml("<!doctype html><title>Tools</title>"));
  assert.ok(await page.evaluate(() => "modelContext" in document), `Chromium ${browser.version()} has no WebMCP`);
  await page.evaluate(async (entries) => {
    for (const [name, inputSchema] of entries) {
      await document.modelContext.registerTool({ name, description: name, inputSchema, execute: (input) => input });
    }
  }, Object.entries(schemas));
  assert.deepEqual(await offered(page), schemas);
});

test("no screen of the approval page offers a tool", async () => {
  const site = await Site.start();
  const lead = await Person.loggedIn(site, "lead");
  const request = await site.propose({ max_parallel: 3 });
  for (const path of ["/login", site.link("oncall"), "/", "/settings", "/history", request.url]) {
    await lead.page.goto(path);
    assert.deepEqual(await offered(lead.page), {}, path);
  }
  await lead.submit("Approve");
  await lead.sees("#progress", "done");
  await lead.submit("Roll back");
  assert.deepEqual(await offered(lead.page), {}, "the review");
});
