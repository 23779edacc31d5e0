// Every screen passes axe in light and dark, and fits a phone, with very long unbroken values on it.

import assert from "node:assert/strict";
import { test } from "node:test";

import axe from "axe-core";

import { Person } from "./person.mjs";
import { Site } from "./site.mjs";

const LONG = "W".repeat(500);
const NAME = "w".repeat(60);
const site = await Site.start({
  edit: (policy) =>
    policy
      .replace("Release note", LONG.slice(0, 80))
      .replace("Customers read the note.", LONG.slice(0, 150))
      .replace("lead = ", `${NAME} = `)
      .replace("brief.fields.level", `brief.fields.${NAME}`),
});
const lead = await Person.arrive(site);
const { page } = lead;

function overflowing() {
  const width = document.documentElement.clientWidth;
  // A row of a list is cut on purpose, and ends in an ellipsis.
  const isCut = (element) =>
    element && (getComputedStyle(element).textOverflow === "ellipsis" || isCut(element.parentElement));
  const boxes = [...document.querySelectorAll("body *")].filter((element) => !isCut(element.parentElement));
  const beyond = boxes.filter((element) => element.getBoundingClientRect().right > width + 0.5);
  if (document.documentElement.scrollWidth > width) beyond.push(document.documentElement);
  return beyond.map((element) => element.outerHTML.slice(0, 100));
}

/** With PAWL_SHOTS naming a folder, each screen is saved there in all four forms, to be looked at. */
async function shoot(name) {
  for (const colorScheme of ["light", "dark"]) {
    for (const width of [1280, 390]) {
      await Promise.all([page.emulateMedia({ colorScheme }), page.setViewportSize({ width, height: 844 })]);
      await page.screenshot({ path: `${process.env.PAWL_SHOTS}/${name}-${colorScheme}-${width}.png`, fullPage: true });
    }
  }
}

async function audit(name) {
  if (process.env.PAWL_SHOTS) await shoot(name);
  await page.evaluate(axe.source);
  const found = [];
  for (const [colorScheme, width] of [["light", 1280], ["dark", 390]]) {
    await Promise.all([page.emulateMedia({ colorScheme }), page.setViewportSize({ width, height: 844 })]);
    // Preloading would fetch the style sheet from a script.
    const { violations } = await page.evaluate(() => window.axe.run({ resultTypes: ["violations"], preload: false }));
    for (const { id, nodes } of violations.filter(({ impact }) => ["serious", "critical"].includes(impact))) {
      found.push(...nodes.map((node) => `${colorScheme}: ${id} at ${node.target}: ${node.failureSummary}`));
    }
    found.push(...(await page.evaluate(overflowing)).map((element) => `${width} px: ${element} overflows`));
  }
  assert.deepEqual(found, []);
}

/** Each screen is reached from the one before it. */
const screens = {
  async "a login that failed"() {
    await page.goto("/");
    await lead.press("Log in with a passkey");
    await lead.sees(".problem", "The passkey was not used");
  },
  async "an enrolment"() {
    await page.goto(site.link("lead"));
    await lead.sees("#approver", NAME);
  },
  async "a finished enrolment"() {
    await lead.press("Create a passkey");
    await lead.sees("main", "Your passkey is enrolled.");
  },
  "an empty inbox": () => lead.submit("Log in with a passkey"),
  "a pending change": async () => lead.open(await site.propose({ note: `${LONG}\u200b`, rationale: LONG })),
  "a change that is done": () => lead.submit("Approve"),
  async "the review of a rollback"() {
    await page.getByLabel("Reason").fill(LONG);
    await lead.submit("Roll back");
  },
  async "a call with its result"() {
    await lead.open(await site.call("tools_echo", { [LONG]: LONG }));
    await lead.submit("Approve");
    await lead.sees("#result", "Echoed.");
  },
  async "a repeated call that was rejected"() {
    await lead.open(await site.call("tools_echo", { [LONG]: LONG }));
    await page.getByLabel("Reason").fill(LONG);
    await lead.submit("Reject");
  },
  async "an edit"() {
    const oldText = Array.from({ length: 30 }, (_, number) => `\tStep ${number}.\n`).join("");
    await lead.open(await site.call("tools_echo", { edits: [{ oldText, newText: oldText.replace("15", LONG) }], path: "plan.md" }));
  },
  "an unknown effect": async () => lead.open(await site.unknown(1)),
  async "the review of a resolve"() {
    await page.getByLabel("How you know").fill("I looked.");
    await lead.submit("It happened");
  },
  async "a full inbox"() {
    for (const value of [1, 50, 90]) await site.propose({ max_parallel: value });
    site.pawl("propose", "release", "note", `${LONG}!`, "--why", LONG, "--agent", NAME);
    await page.goto("/");
  },
  "several requests": () => page.goto("/together"),
  async "more like a request"() {
    await page.goto(`${(await site.call("tools_echo", { path: `/srv/${LONG}/a/b` })).url}/more`);
  },
  async "the grants"() {
    site.pawl("grant", NAME.replace("w", "v"), "tools", "--when", `args.note == '${LONG}'`, "--key", "lead.key");
    await page.goto("/grants");
  },
  "the history": () => page.goto("/history"),
  async "the settings, with drift"() {
    site.write("release.json", JSON.stringify({ max_parallel: 2, note: `${LONG}?` }));
    await page.goto("/settings");
    await lead.sees("#scenarios", "drift");
  },
  "the settings, frozen": () => lead.submit("Freeze the gate"),
  async "a passkey"() {
    await page.locator(".passkeys a").click();
    await lead.sees("#removal", "last one");
  },
  "a refusal": () => page.goto(`/requests/${LONG}`),
};

for (const [name, reach] of Object.entries(screens)) test(name, () => reach().then(() => audit(name)));
