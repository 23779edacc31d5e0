// Two servers on one PostgreSQL, behind a proxy that sends each request to the next.

import assert from "node:assert/strict";
import { request as forward } from "node:http";
import { test } from "node:test";

import { Person } from "./person.mjs";
import { Site, given, listen } from "./site.mjs";

test("every ceremony begins on one server and ends on the other", async () => {
  const [ports, served, turns] = [[], new Map(), { GET: 0, POST: 0 }];
  const origin = await listen((request, response) => {
    const { method, url: path, headers } = request;
    // Posts take turns among themselves, so that no read puts both halves of a ceremony on one server.
    const port = ports[turns[method]++ % ports.length];
    served.set(`${method} ${path}`, port);
    const onward = forward({ host: "127.0.0.1", port, method, path, headers }, (answer) =>
      answer.pipe(response.writeHead(answer.statusCode, answer.headers)),
    );
    request.pipe(onward.on("error", () => response.destroy()));
  });
  const site = await Site.start({
    edit: (policy) => policy.replace('"pawl.db"', `{ url_env = "DATABASE_URL" }\npublic_url = "${origin}"`),
    prepare: ({ env }) => (env.DATABASE_URL = given("PAWL_DATABASE_URL")),
  });
  ports.push(site.server.port, (await site.serve()).port);
  assert.equal(site.origin, origin);

  const lead = await Person.loggedIn(site, "lead");
  await lead.open(await site.propose({ max_parallel: 3 }));
  const [sent] = await Promise.all([lead.page.waitForRequest("/decisions"), lead.submit("Approve")]);
  await lead.sees("#progress", "done");
  assert.equal(site.target().max_parallel, 3);
  for (const path of ["/enroll", "/login", "/decisions"]) {
    assert.notEqual(served.get(`POST ${path}/start`), served.get(`POST ${path}`), path);
  }
  await site.unchangedBy(async () => {
    for (const port of ports) {
      assert.equal((await lead.post("/decisions", sent.postDataJSON())).reason, "CEREMONY_USED", port);
    }
  });
  assert.equal(site.pawl("verify").attested_votes, 1);
});
