// A server with one of everything that MCP's conformance suite asks for. It prints its URL and its tools.

import { randomUUID } from "node:crypto";
import { createServer } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";

import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { ResultSchema } from "@modelcontextprotocol/sdk/types.js";

const text = (words) => ({ type: "text", text: words });
const bytes = Buffer.from("a few bytes").toString("base64");
const image = { type: "image", data: bytes, mimeType: "image/png" };
const embedded = (uri) => ({ type: "resource", resource: { uri, mimeType: "text/plain", text: "Enclosed." } });
const ask = (call, method, params) => call.sendRequest({ method, params }, ResultSchema);

async function elicit(call, message, properties) {
  const answer = await ask(call, "elicitation/create", { message, requestedSchema: { type: "object", properties } });
  return [text(JSON.stringify(answer))];
}

async function inSteps(call, method, params) {
  for (const step of [0, 50, 100]) {
    await call.sendNotification({ method, params: params(step) });
    await sleep(50);
  }
  return [text("Finished.")];
}

const sizes = ["small", "medium", "large"];
const titled = sizes.map((size) => ({ const: size, title: size.toUpperCase() }));

const tools = {
  test_simple_text: () => [text("Plain.")],
  test_image_content: () => [image],
  test_audio_content: () => [{ type: "audio", data: bytes, mimeType: "audio/wav" }],
  test_embedded_resource: () => [embedded("test://enclosed")],
  test_multiple_content_types: () => [text("Three kinds."), image, embedded("test://enclosed")],
  test_error_handling: () => [text("It always fails.")],
  test_tool_with_logging: (_, call) =>
    inSteps(call, "notifications/message", (step) => ({ level: "info", data: `At ${step}.` })),
  test_tool_with_progress: (_, call) =>
    inSteps(call, "notifications/progress", (progress) => ({ ...call["_meta"], progress, total: 100 })),
  async test_sampling({ prompt }, call) {
    const messages = [{ role: "user", content: text(prompt) }];
    return [(await ask(call, "sampling/createMessage", { messages, maxTokens: 100 })).content];
  },
  test_elicitation: ({ message }, call) =>
    elicit(call, message, { username: { type: "string" }, email: { type: "string" } }),
  test_elicitation_sep1034_defaults: (_, call) =>
    elicit(call, "Any changes?", {
      name: { type: "string", default: "John Doe" },
      age: { type: "integer", default: 30 },
      score: { type: "number", default: 95.5 },
      status: { type: "string", enum: ["active", "inactive", "pending"], default: "active" },
      verified: { type: "boolean", default: true },
    }),
  test_elicitation_sep1330_enums: (_, call) =>
    elicit(call, "Which size?", {
      untitledSingle: { type: "string", enum: sizes },
      titledSingle: { type: "string", oneOf: titled },
      legacyEnum: { type: "string", enum: sizes, enumNames: titled.map((it) => it.title) },
      untitledMulti: { type: "array", items: { type: "string", enum: sizes } },
      titledMulti: { type: "array", items: { anyOf: titled } },
    }),
};

const prompts = {
  test_simple_prompt: () => text("Say hello."),
  test_prompt_with_arguments: ({ arg1, arg2 }) => text(`Compare ${arg1} with ${arg2}.`),
  test_prompt_with_embedded_resource: ({ resourceUri }) => embedded(resourceUri),
  test_prompt_with_image: () => image,
};

const described = (name, more) => ({ name, description: `The one called ${name}.`, ...more });
const methods = {
  "tools/list": () => ({ tools: Object.keys(tools).map((name) => described(name, { inputSchema: { type: "object" } })) }),
  "tools/call": async ({ name, arguments: args }, call) => ({
    content: await tools[name](args, call),
    isError: name === "test_error_handling",
  }),
  "prompts/list": () => ({ prompts: Object.keys(prompts).map((name) => described(name)) }),
  "prompts/get": ({ name, arguments: args }) => ({ messages: [{ role: "user", content: prompts[name](args) }] }),
  "resources/list": () => ({
    resources: ["static-text", "static-binary", "watched-resource"].map((name) => described(name, { uri: `test://${name}` })),
  }),
  "resources/templates/list": () => ({ resourceTemplates: [described("data", { uriTemplate: "test://template/{id}/data" })] }),
  "resources/read": ({ uri }) => ({
    contents: [uri.endsWith("binary") ? { uri, mimeType: "image/png", blob: bytes } : { uri, mimeType: "text/plain", text: `At ${uri}.` }],
  }),
  "resources/subscribe": () => ({}),
  "resources/unsubscribe": () => ({}),
  "completion/complete": ({ argument }) => ({ completion: { values: sizes.filter((it) => it.startsWith(argument.value)) } }),
};

const sessions = new Map();

async function newSession(host) {
  const capabilities = { tools: {}, prompts: {}, resources: { subscribe: true }, completions: {}, logging: {} };
  const server = new Server({ name: "sampler", version: "1" }, { capabilities });
  server.fallbackRequestHandler = async ({ method, params }, call) => methods[method](params, call);
  const transport = new StreamableHTTPServerTransport({
    sessionIdGenerator: randomUUID,
    onsessioninitialized: (id) => sessions.set(id, transport),
    enableDnsRebindingProtection: true,
    allowedHosts: [host],
  });
  await server.connect(transport);
  return transport;
}

const host = () => `127.0.0.1:${listener.address().port}`;
const listener = createServer(async (request, response) => {
  const transport = sessions.get(request.headers["mcp-session-id"]) ?? (await newSession(host()));
  await transport.handleRequest(request, response);
}).listen(0, "127.0.0.1", () => console.log(JSON.stringify({ url: `http://${host()}/mcp`, tools: Object.keys(tools) })));
