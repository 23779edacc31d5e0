// What a browser's agent may call. Arming is not among it.

const NO_INPUT = { type: "object", additionalProperties: false, properties: {} };
const NEEDS_A_PERSON = "It is refused unless a person has just allowed exactly that on the page.";

/** @type {typeof import("./types.js").registerTools} */
export async function registerTools(bench, { signal } = {}) {
  const context = /** @type {any} */ (globalThis).document?.modelContext;
  if (!context) return [];
  const { scenario, catalog, schemas } = bench;
  /** @type {[verb: string, description: string, inputSchema: object, execute: (input: any) => unknown][]} */
  const tools = [
    ["get", "Reads the settings, their bounds, and the changes so far.", NO_INPUT, () => ({ ok: true, data: { catalog, ...bench.snapshot() } })],
    ["propose", "Proposes a change. Nothing changes until a person approves it on the page.", schemas.proposal, bench.propose],
    ["apply", `Applies a pending change. ${NEEDS_A_PERSON}`, schemas.decision, bench.apply],
    ["reject", `Turns a pending change down. ${NEEDS_A_PERSON}`, schemas.decision, bench.reject],
    ["rollback", `Undoes the latest change. ${NEEDS_A_PERSON}`, schemas.decision, bench.rollback],
  ];
  const failed = new AbortController();
  const until = signal ? AbortSignal.any([signal, failed.signal]) : failed.signal;
  try {
    for (const [verb, description, inputSchema, execute] of tools) {
      // Rationales and text values are an agent's words.
      const annotations = { readOnlyHint: verb === "get", untrustedContentHint: true };
      await context.registerTool({ name: `${verb}_${scenario}`, description, inputSchema, annotations, execute }, { signal: until });
    }
  } catch (error) {
    failed.abort();
    if (signal?.aborted) return [];
    throw error;
  }
  return tools.map(([verb]) => `${verb}_${scenario}`);
}
