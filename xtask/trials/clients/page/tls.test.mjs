// The page behind nginx, with TLS, as the manual sets it up.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { X509Certificate, createHash } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { test } from "node:test";

import { Person, launch } from "./person.mjs";
import { Site, atEnd, eventually } from "./site.mjs";

async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

test("an approver enrols, logs in and decides, and another signs from afar", async () => {
  const port = await freePort();
  const site = await Site.start({ edit: (policy) => `public_url = "https://localhost:${port}"\n${policy}` });
  const names = ["-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost", "-addext", "basicConstraints=CA:FALSE"];
  const key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", "tls.key"];
  execFileSync("openssl", ["req", "-x509", ...key, ...names, "-out", "tls.pem"], { cwd: site.folder, stdio: "ignore" });
  const [, location] = readFileSync("docs/page.md", "utf8").match(/```nginx\n([^`]*)```/);
  const folders = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((name) => `${name}_temp_path tmp;`).join(" ");
  const server = `listen 127.0.0.1:${port} ssl; ssl_certificate tls.pem; ssl_certificate_key tls.key; ${location.replace("7295", site.server.port)}`;
  site.write("nginx.conf", `daemon off; master_process off; pid nginx.pid; events {} http { access_log off; ${folders} server { ${server} } }`);
  const env = { PATH: `${process.env.PATH}:/usr/sbin` };
  const nginx = spawn("nginx", ["-p", site.folder, "-c", "nginx.conf", "-e", "stderr"], { env, stdio: "inherit" });
  const ended = once(nginx, "exit");
  atEnd(() => (nginx.kill(), ended));
  await eventually(() => site.read("nginx.pid"));

  const trusted = new X509Certificate(site.read("tls.pem")).publicKey.export({ type: "spki", format: "der" });
  const own = await launch(`--ignore-certificate-errors-spki-list=${createHash("sha256").update(trusted).digest("base64")}`);
  const lead = await Person.loggedIn(site, "lead", { own });
  const [cookie] = await lead.context.cookies();
  assert.ok(cookie.secure && cookie.name.startsWith("__Host-"));

  const request = await site.propose({ max_parallel: 90 });
  assert.match(request.url, /^https:/);
  await lead.open(request);
  await lead.submit("Approve");
  site.env.SSL_CERT_FILE = join(site.folder, "tls.pem");
  assert.equal(site.approve("oncall", request).status, "done");
  await lead.sees("#progress", /done\s+2 of 2/);
});
