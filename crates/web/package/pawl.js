// The workbench, as `types.d.ts` describes it. Every answer is the engine's.

import { connect, PawlError } from "./channel.js";

export { PawlError };
export { registerTools } from "./webmcp.js";

/** @type {Promise<WebAssembly.Module> | undefined} */
let shipped;

/** @returns {Promise<WebAssembly.Module>} */
async function fetchModule() {
  const url = new URL("pawl.wasm", import.meta.url);
  try {
    const response = await fetch(url);
    if (!response.ok) throw new Error(`the answer was ${response.status}`);
    return await WebAssembly.compile(await response.arrayBuffer());
  } catch (cause) {
    shipped = undefined;
    throw new PawlError({ code: "NO_MODULE", message: `${url} cannot be loaded (${cause}); serve it, or give the option wasm` });
  }
}

/** @type {() => string} */
const randomId = () =>
  Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, "0")).join("");

/** @type {typeof import("./types.js").createWorkbench} */
export async function createWorkbench(adapter, options = {}) {
  const { policy, ...definition } = adapter;
  if (typeof policy !== "function") throw new PawlError({ code: "INVALID_POLICY", message: "an adapter needs a function policy" });
  const { wasm, armMs, together, sessionLimits, clock, newId = randomId, ...unknown } = options;
  const [misspelt] = Object.keys(unknown);
  if (misspelt) throw new PawlError({ code: "UNKNOWN_OPTION", message: `there is no option ${misspelt}` });
  const given = wasm instanceof WebAssembly.Module ? wasm : wasm && WebAssembly.compile(wasm);
  const run = await connect(await (given ?? (shipped ??= fetchModule())), {
    policy: (question) => policy.call(adapter, question),
    id: () => newId(),
    wall: () => (clock ? clock.wall() : Date.now()),
    monotonic: () => (clock ? clock.monotonic() : performance.now()),
    iso: () => clock?.iso?.(),
  });
  const description = run("open", { definition, armMs, together, sessionLimits });

  const bench = new EventTarget();
  /** @type {(operation: string) => (input: unknown) => any} */
  const recorded = (operation) => (input) => {
    const answer = run(operation, input);
    bench.dispatchEvent(new Event("change"));
    return answer;
  };
  const dropped = new FinalizationRegistry((number) => {
    try {
      run("release", number);
    } catch {
      // The workbench has failed, and its next call says so.
    }
  });
  let prepared = 0;

  return Object.assign(bench, description, {
    propose: recorded("propose"),
    arm: recorded("arm"),
    apply: recorded("apply"),
    reject: recorded("reject"),
    rollback: recorded("rollback"),
    setGoal: recorded("setGoal"),
    restore: recorded("restore"),
    adopt: recorded("adopt"),
    /** @type {(question: unknown) => unknown} */
    assess: (question) => run("assess", question),
    snapshot: () => run("snapshot"),
    receipts: (after = 0) => run("receipts", after),
    /** @type {(operation: string, input: unknown) => unknown} */
    prepare(operation, input) {
      const number = ++prepared;
      const answer = run("prepare", { operation, input, number });
      const commit = () => recorded("commit")(number);
      dropped.register(commit, number);
      return { answer, commit };
    },
  });
}
