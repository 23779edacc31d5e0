// The cycle as a virtual object, with a key for each request: node service.ts PORT LINES

import { openSync, writeSync } from "node:fs";
import { createServer } from "node:http2";

import { createEndpointHandler, object, type ObjectContext, TerminalError } from "@restatedev/restate-sdk";

const [port, path] = process.argv.slice(2);
const lines = openSync(path, "a");

const gate = object({
  name: "gate",
  handlers: {
    propose: async (context: ObjectContext, change: string): Promise<string> => {
      context.set("pending", change);
      return change;
    },
    approve: async (context: ObjectContext): Promise<string> => {
      const change = await context.get<string>("pending");
      if (change === null) throw new TerminalError("nothing is pending");
      await context.run(() => writeSync(lines, `${change}\n`));
      context.clear("pending");
      context.set("done", change);
      return change;
    },
  },
  options: { journalRetention: 0 },
});

createServer(createEndpointHandler({ services: [gate] })).listen(Number(port), "127.0.0.1");
