export type Scalar = boolean | number | string;
export type Values = Record<string, Scalar>;
export type Risk = "low" | "medium" | "high" | "critical";
export type Decision = "apply_change" | "reject_change" | "rollback_change";

export type Field = { label: string; description: string } & (
  | { type: "boolean" }
  | { type: "integer" | "number"; minimum: number; maximum: number }
  | { type: "string"; enum?: readonly string[]; minLength?: number; maxLength?: number }
);

export type Limits = Record<"rationale" | "request_id" | "requests" | "goal" | "id" | "items", number>;

/** What a policy is asked. */
export interface Question {
  scenario: string;
  field: string;
  previous: Scalar;
  proposed: Scalar;
  values: Values;
}

/** Exactly these members: a code such as `POLICY_PASS`, and 1 to 8 reasons of 1 to 240 characters. */
export interface Assessment {
  allowed: boolean;
  code: string;
  risk: Risk;
  reasons: readonly string[];
}

export interface Adapter {
  scenario: string;
  fieldOrder: readonly string[];
  fieldDefinitions: Record<string, Field>;
  initialValues: Values;
  idPrefix?: string;
  limits?: Partial<Limits>;
  /** It must be pure, and not async. If it throws, the proposal is refused. */
  policy(question: Question): Assessment;
}

export interface Options {
  /** How long an arm lasts: 15,000 by default. */
  armMs?: number;
  /** Whether one proposal may move several fields. */
  together?: boolean;
  /** `false` lifts the limits `requests` and `items`. */
  sessionLimits?: boolean;
  /** The module, where it cannot be fetched from beside the script, as under Node. */
  wasm?: BufferSource | WebAssembly.Module;
  /** For tests. Both readings are in milliseconds. */
  clock?: { wall(): number; monotonic(): number; iso?(): string | undefined };
  /** For tests. */
  newId?(): string;
}

export type Answer<T> =
  | { ok: true; data: T; [more: string]: unknown }
  | { ok: false; reason: string; [more: string]: unknown };

export type Proposal = { request_id: string; scenario: string; rationale: string } & (
  | { field: string; value: Scalar }
  | { values: Values }
);

/** One field and its two values or, for a change of several, a list of those. */
export type Moves<Names extends string> =
  | (Move<Names> & { fields?: undefined })
  | { fields: Move<Names>[]; field?: undefined };
export type Move<Names extends string> = { field: string } & Record<Names, Scalar>;

export interface Change {
  id: string;
  scenario: string;
  status: "pending" | "applied" | "rejected" | "rolled_back" | "restored";
  baseline_version: number;
  rationale: string;
  risk: Risk;
  created_at: string;
}

export interface Arm {
  id: string;
  operation: Decision;
  binding_digest: string;
  expires_at: string;
}

export interface Snapshot {
  scenario: string;
  goal: string;
  values: Values;
  policy_version: number;
  pending: (Change & Moves<"previous_value" | "proposed_value"> & { request_id: string; policy: Assessment })[];
  /** Every change that was ever applied, oldest first, with its present status. */
  applied: (Change & Moves<"before" | "after"> & { applied_at: string; applied_version: number })[];
  rejected: (Moves<"proposed_value"> & { id: string; rejected_at: string })[];
  rolled_back: (Moves<"from" | "to"> & { id: string; rolled_back_at: string })[];
  armed: Arm | null;
  last_decision: Record<string, unknown> | null;
  idempotency_key_count: number;
}

export interface Receipt {
  version: string;
  seq: number;
  ts: string;
  /** The operation. */
  tool: string;
  input_digest: string;
  result_digest: string;
  result_ok: boolean;
  reason: string | null;
  prev_hash: string;
  hash: string;
}

export interface Operations {
  propose(input: Proposal): Answer<{ change_id: string; request_id: string; status: "pending"; risk: Risk; policy_code: string; applied: false }>;
  /** A person's permission for one decision on one change. Never let an agent reach it. */
  arm(input: { id: string; operation: Decision }): Answer<Arm>;
  apply(input: { id: string }): Answer<Moves<"before" | "after"> & { id: string; policy_version: number }>;
  reject(input: { id: string }): Answer<{ id: string }>;
  rollback(input: { id: string }): Answer<Moves<"from" | "to"> & { id: string; policy_version: number }>;
  setGoal(goal: string): Answer<{ goal: string }>;
}

/** It fires `change` after each operation that leaves a receipt. */
export interface Workbench extends Operations, EventTarget {
  readonly scenario: string;
  readonly limits: Limits;
  readonly catalog: (Field & { name: string })[];
  readonly schemas: { proposal: object; decision: object };
  /** Takes back the latest apply or rollback, after its effect has failed. */
  restore(id: string): Answer<{ id: string; policy_version: number }>;
  /** Takes values that were changed elsewhere, without asking the policy. */
  adopt(values: Values): Answer<{ policy_version: number }>;
  assess(question: { field: string; previous: Scalar; proposed: Scalar; values?: Values }): Answer<Assessment>;
  snapshot(): Snapshot;
  /** Those that follow number `after`, oldest first. */
  receipts(after?: number): Receipt[];
  /** Works the answer out, and changes nothing until `commit`. */
  prepare<Name extends keyof Operations>(
    operation: Name,
    input: Parameters<Operations[Name]>[0],
  ): { answer: ReturnType<Operations[Name]>; commit(): ReturnType<Operations[Name]> };
}

/** A fault of the adapter or the host. A refusal is an answer, and never thrown. */
export class PawlError extends Error {
  private constructor();
  readonly code: string;
  readonly field?: string;
}

export function createWorkbench(adapter: Adapter, options?: Options): Promise<Workbench>;

/** Offers the workbench to a browser's agent until `signal` aborts. It gives the tools' names: none without WebMCP. */
export function registerTools(bench: Workbench, options?: { signal?: AbortSignal }): Promise<string[]>;
