// The boundary with the module, whose side is `src/page.rs`. The module asks; these functions reply.

/** Above any input that the engine could admit. A longer one is `null`, which it refuses. */
const MAX_REPLY = 4 << 20;

export class PawlError extends Error {
  /** @param {{ code: string, message: string, field?: string | null }} failure */
  constructor({ code, message, field }) {
    super(message);
    this.name = "PawlError";
    this.code = code;
    this.field = field ?? undefined;
  }
}

/** Keeps JSON from turning a date into a string, or leaving a function out. @type {(this: any, key: string, value: unknown) => unknown} */
function asItIs(key, value) {
  if (!Object.is(this[key], value) || ["function", "symbol"].includes(typeof value)) throw new TypeError(`${key} is no JSON value`);
  return value;
}

/**
 * Starts an instance, and gives the function that runs one operation in it.
 * @param {WebAssembly.Module} module
 * @param {Record<string, (about: any) => unknown>} topics
 * @returns {Promise<(operation: string, input?: unknown) => any>}
 */
export async function connect(module, topics) {
  /** @type {Record<string, (about: any) => unknown> | undefined} */
  let running;
  let pending = new Uint8Array();
  /** @type {PawlError | undefined} */
  let trapped;

  /** @type {(question: string) => string} */
  const replyTo = (question) => {
    const [topic, about] = JSON.parse(question);
    // An exception must not pass through the module, which could not clean up after it.
    try {
      const reply = JSON.stringify(running?.[topic](about), asItIs) ?? "null";
      return reply.length > MAX_REPLY ? "null" : reply;
    } catch (error) {
      console.error(`pawl-web: no ${topic}:`, error);
      return "null";
    }
  };
  const page = {
    /** @type {(at: number, length: number) => number} */
    question(at, length) {
      const question = new TextDecoder().decode(new Uint8Array(memory.buffer, at >>> 0, length));
      pending = new TextEncoder().encode(replyTo(question));
      return pending.length;
    },
    /** @type {(at: number) => void} */
    reply: (at) => new Uint8Array(memory.buffer).set(pending, at >>> 0),
  };
  const { exports } = await WebAssembly.instantiate(module, { page });
  const memory = /** @type {WebAssembly.Memory} */ (exports.memory);
  const run = /** @type {() => void} */ (exports.pawl_run);

  return (operation, input) => {
    if (trapped) throw trapped;
    if (running) throw new PawlError({ code: "BUSY", message: "a policy or a clock must not use its workbench" });
    /** @type {any} */
    let result;
    running = { ...topics, operation: () => operation, input: () => input, result: (given) => void (result = given) };
    try {
      run();
    } catch (cause) {
      trapped = new PawlError({ code: "FAILED", message: `this workbench has failed for good: ${cause}` });
      throw trapped;
    } finally {
      running = undefined;
    }
    if (result.error) throw new PawlError(result.error);
    return result.value;
  };
}
