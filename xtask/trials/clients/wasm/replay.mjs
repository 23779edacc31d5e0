// Answers recorded control cases through the package whose folder is the argument: one JSON line in, one out.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { pathToFileURL } from "node:url";

const folder = process.argv[2];
const { createWorkbench, PawlError } = await import(pathToFileURL(join(folder, "pawl.js")));
const wasm = await WebAssembly.compile(readFileSync(join(folder, "pawl.wasm")));

function matches(rule, { field, previous, proposed, values }) {
  const isNumber = typeof proposed === "number";
  const tests = {
    equals: proposed === rule.value,
    above: isNumber && typeof rule.value === "number" && proposed > rule.value,
    raises: isNumber && proposed > previous,
    lowers: isNumber && proposed < previous,
  };
  return rule.field === field && (!rule.while || values[rule.while.field] === rule.while.equals) && tests[rule.test];
}

/** A recorded adapter has a table of rules for its policy. */
function open({ policy, ...definition }, options) {
  const evaluate = (question) => {
    const rule = policy?.rules?.find((it) => matches(it, question));
    return rule ? rule.result : policy?.otherwise;
  };
  return createWorkbench({ ...definition, policy: evaluate }, { wasm, ...options });
}

function failure(error) {
  if (!(error instanceof PawlError)) throw error;
  return error.field === undefined ? error.code : `${error.code}:${error.field}`;
}

const describe = ({ adapter }) =>
  open(adapter).then(
    ({ limits, catalog, schemas }) => ({ ok: true, limits, catalog, schemas }),
    (error) => ({ ok: false, error: failure(error) }),
  );

async function play({ adapter, armMs, steps }) {
  let step;
  const clock = { wall: () => step.wall, monotonic: () => step.mono, iso: () => step.iso };
  const bench = await open(adapter, { armMs: armMs ?? undefined, clock, newId: () => step.uuid ?? "" });
  const held = [];
  const take = ({ op, input, hold }) => {
    const name = op === "set_goal" ? "setGoal" : op;
    if (hold) return held[held.push(bench.prepare(name, input)) - 1].answer;
    if (op === "commit") return { committed: Boolean(held[input].commit()) };
    return op === "receipts" ? bench.receipts().slice(-3) : bench[name](input);
  };
  return steps.map((next) => {
    try {
      return take((step = next));
    } catch (error) {
      return { error: failure(error) };
    }
  });
}

for await (const line of createInterface(process.stdin)) {
  if (!line.trim()) continue;
  const recorded = JSON.parse(line);
  const answer = { adapter: describe, session: play }[recorded.kind];
  if (!answer) throw new Error(`the WebAssembly build has only the control engine, and no ${recorded.kind}`);
  console.log(JSON.stringify(await answer(recorded)));
}
