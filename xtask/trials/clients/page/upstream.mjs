// An MCP server with a tool that answers with its arguments, and one that never answers.

import { createInterface } from "node:readline";

const serverInfo = { name: "echo", version: "1" };
const methods = {
  initialize: () => ({ protocolVersion: "2025-11-25", capabilities: { tools: {} }, serverInfo }),
  "tools/list": () => ({ tools: ["echo", "hang"].map((name) => ({ name, inputSchema: { type: "object" } })) }),
  "tools/call": (call) => ({ content: [{ type: "text", text: "Echoed." }], structuredContent: call.arguments }),
};

for await (const line of createInterface(process.stdin)) {
  const { id, method, params } = JSON.parse(line);
  const answer = method in methods ? { result: methods[method](params) } : { error: { code: -32601, message: method } };
  if (id !== undefined && params?.name !== "hang") console.log(JSON.stringify({ jsonrpc: "2.0", id, ...answer }));
}
