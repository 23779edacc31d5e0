// A gate on either database, as an operator has it, and the blocks of the manual's page on that.

import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { copyFileSync, existsSync, readFileSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { promisify } from "node:util";

import { Site } from "../gateway/site.mjs";
import { atEnd, given } from "../page/site.mjs";

export const DATABASES = ["SQLite", "PostgreSQL"];

/** The block of docs/operations.md that has this text. */
export const block = (text) =>
  readFileSync("docs/operations.md", "utf8")
    .split(/^```.*\n/m)
    .find((part, index) => index % 2 && part.includes(text));

export class Gate extends Site {
  constructor(database) {
    super();
    this.isSqlite = database === "SQLite";
    this.options.env.PATH = [dirname(given("PAWL")), dirname(given("PAWL_PSQL")), process.env.PATH].join(":");
    this.options.env.DATABASE_URL = given("PAWL_DATABASE_URL");
    if (!this.isSqlite) this.edit((policy) => policy.replace(/^store = .*\n/m, block("url_env")));
  }

  path = (name) => join(this.folder, name);
  read = (name) => (existsSync(this.path(name)) ? readFileSync(this.path(name), "utf8") : "");
  sh = async (script) => (await promisify(execFile)("sh", ["-ec", script], { ...this.options, maxBuffer: 1 << 28 })).stdout;

  wipe = () => this.sh(this.isSqlite ? "rm -f pawl.db*" : `psql "$DATABASE_URL" -c 'DROP SCHEMA IF EXISTS pawl CASCADE'`);

  async backUp() {
    rmSync(this.path("copy"), { force: true });
    await this.sh(this.isSqlite ? "pawl backup copy" : block("pg_dump").replace("FILE", "copy"));
  }

  async putBack() {
    if (!this.isSqlite) return this.sh(block("pg_restore").replace("FILE", "copy"));
    await this.wipe();
    copyFileSync(this.path("copy"), this.path("pawl.db"));
  }

  /** Starts a server, whose `stop` gives its log. */
  async start(...more) {
    const child = spawn(this.program ?? "pawl", ["--json", "serve", "--listen", "127.0.0.1:0", ...more], this.options);
    const [closed, log] = [once(child, "close"), []];
    child.stderr.on("data", (chunk) => log.push(chunk));
    const stop = async () => (child.kill(), await closed, log.join(""));
    atEnd(stop);
    const { value } = await createInterface(child.stdout)[Symbol.asyncIterator]().next();
    if (!JSON.parse(value ?? "{}").url) throw new Error(`no server: ${value} ${await stop()}`);
    ({ url: this.origin, mcp: this.url } = JSON.parse(value));
    return { stop };
  }

  async send(path, body) {
    const init = { method: body ? "POST" : "GET", headers: { Authorization: `Bearer ${this.token}` }, body: JSON.stringify(body) };
    return (await fetch(`${this.origin}/agent/v1/${path}`, init)).json();
  }
}
