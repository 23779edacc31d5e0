// Someone at a browser, with an authenticator of their own.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { afterEach } from "node:test";

import { chromium } from "playwright-core";

import { atEnd, eventually } from "./site.mjs";

const onPath = process.env.PATH.split(delimiter).map((folder) => join(folder, "chromium"));
const QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"];

export async function launch(...flags) {
  const launched = await chromium.launch({
    executablePath: process.env.CHROMIUM ?? onPath.find(existsSync) ?? assert.fail("install chromium, or set CHROMIUM"),
    args: [...QUIET, "--disable-gpu", "--enable-features=WebMCP", ...flags],
  });
  atEnd(() => launched.close());
  return launched;
}

export const browser = await launch();
export const PHONE = { hasTouch: true, isMobile: true, viewport: { width: 390, height: 844 } };

/** Whatever a test is about, no screen may throw, break its content policy or reach another origin. */
const faults = [];
afterEach(() => assert.deepEqual(faults.splice(0), []));

export class Person {
  static async arrive(site, { own = browser, ...options } = {}) {
    const context = await own.newContext({ baseURL: site.origin, ...options });
    const page = await context.newPage();
    await page.exposeFunction("reportFault", (fault) => faults.push(fault));
    await page.addInitScript(() =>
      addEventListener("securitypolicyviolation", (event) => window.reportFault(event.violatedDirective)),
    );
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("request", (request) => new URL(request.url()).origin === site.origin || faults.push(request.url()));

    const devtools = await context.newCDPSession(page);
    await devtools.send("WebAuthn.enable");
    const authenticator = await devtools.send("WebAuthn.addVirtualAuthenticator", {
      options: {
        protocol: "ctap2",
        transport: "internal",
        hasResidentKey: true,
        hasUserVerification: true,
        isUserVerified: true,
      },
    });
    const authenticate = (method, settings) => devtools.send(`WebAuthn.${method}`, { ...authenticator, ...settings });
    return Object.assign(new Person(), { site, context, page, authenticate });
  }

  /** An approver who has enrolled a passkey and logged in with it. */
  static async loggedIn(site, name, options) {
    const person = await Person.arrive(site, options);
    await person.enrol(site.link(name));
    await person.submit("Log in with a passkey");
    await person.sees("h1", "Inbox");
    return person;
  }

  async enrol(link) {
    await this.page.goto(link);
    await this.press("Create a passkey");
    await this.sees("main", "Your passkey is enrolled.");
  }

  open = (request) => this.page.goto(request.url);
  button = (name) => this.page.getByRole("button", { name, exact: true });
  press = (name) => this.button(name).click();
  rows = () => this.page.locator(".rows li").evaluateAll((rows) => rows.map(({ id }) => id));

  /** Presses a button that leads to another screen, once its own screen has loaded. */
  async submit(name) {
    await this.button(name).waitFor();
    await this.page.waitForLoadState("load");
    await Promise.all([this.page.waitForEvent("load"), this.press(name)]);
  }

  /** Waits for `wanted`, a text or a pattern, to be visible in what `selector` picks. */
  sees(selector, wanted) {
    return eventually(async () => {
      const text = (await this.page.locator(selector).filter({ visible: true }).allInnerTexts()).join("\n");
      assert.ok(wanted.test?.(text) ?? text.includes(wanted), `${selector} lacks ${wanted}: ${text}`);
    });
  }

  /** Waits until no button of this name is left. */
  lacks = (name) => eventually(async () => assert.equal(await this.button(name).count(), 0, name));

  /** How often their passkey has signed. */
  signatures = async () => (await this.authenticate("getCredentials")).credentials[0].signCount;

  /** Presses a button, and gives what its ceremony would have posted to `path`. The server never gets it. */
  async withhold(name, path) {
    await this.page.route(path, (route) => route.abort(), { times: 1 });
    const [request] = await Promise.all([this.page.waitForRequest(path), this.press(name)]);
    await this.sees(".problem", "gave no answer");
    return request.postDataJSON();
  }

  /** Presses a button, and has its ceremony post `body` to `path` in place of its own. */
  async substitute(name, path, body) {
    await this.page.route(path, (route) => route.continue({ postData: JSON.stringify(body) }), { times: 1 });
    await this.press(name);
  }

  /** Posts from the page, as its script does. */
  post(path, body, headers = {}) {
    const init = { method: "POST", headers: { "Content-Type": "application/json", ...headers } };
    const send = async ([to, options]) => {
      const response = await fetch(to, options);
      return { status: response.status, ...(await response.json()) };
    };
    return this.page.evaluate(send, [path, { ...init, body: JSON.stringify(body) }]);
  }
}
