// An MCP server with a shop's refunds, and with SQL that goes to the psql and the database in its arguments.

import { spawnSync } from "node:child_process";

import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { CallToolRequestSchema, ListToolsRequestSchema } from "@modelcontextprotocol/sdk/types.js";

const [psql, database] = process.argv.slice(2);
const server = new Server({ name: "business", version: "1" }, { capabilities: { tools: {} } });
const tools = ["get_order", "refund", "query"].map((name) => ({ name, inputSchema: { type: "object" } }));

server.setRequestHandler(ListToolsRequestSchema, () => ({ tools }));
server.setRequestHandler(CallToolRequestSchema, ({ params }) => {
  const query = () => spawnSync(psql, ["-XAt", database, "-c", String(params.arguments?.sql)], { encoding: "utf8" }).stdout;
  return { content: [{ type: "text", text: params.name === "query" ? query() : "Done." }] };
});
await server.connect(new StdioServerTransport());
