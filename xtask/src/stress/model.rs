//! The specification, written out naively: the state is the snapshot's own lists, searched from end
//! to end. It takes an adapter's catalog and policy, and no logic from the engine.

use std::rc::Rc;

use pawl_control::{Adapter, Decision, Digest, Field, Scalar, Values};
use serde_json::{Map, Value, json};

use super::{
    moves::{self, APPLIED, Move, PROPOSED, UNDONE},
    rules::{
        Step, check_value, is_ecmascript_space, is_token, iso, length, merged, pick, refusal,
        require, success, text,
    },
    turn::{BrokenClock, Moment, Op, Proposed, Wanted},
};

const ARM_MS: i64 = 15_000;
/// What a digest binds, beside the fields.
const PENDING_BINDS: &str = "id scenario baseline_version rationale request_id risk created_at";
const APPLIED_BINDS: &str =
    "id scenario baseline_version applied_version rationale risk created_at applied_at";

/// An answer as JSON, or the code of an error.
pub type Reply = Result<Value, &'static str>;

/// A safeguard to leave out of the model. A run that passes without it would pass an engine
/// without it too.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Safeguard {
    VersionCheck,
    SpendingOfTheArm,
    PayloadCheck,
    MovingTheOthersFirst,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Arm {
    pub id: String,
    pub decision: Decision,
    pub deadline: f64,
    digest: Digest,
    expires_at: Value,
}

#[derive(Debug, Clone)]
pub struct Model {
    pub adapter: Adapter,
    pub values: Map<String, Value>,
    pub pending: Vec<Rc<Value>>,
    pub applied: Vec<Rc<Value>>,
    pub arm: Option<Arm>,
    /// Each remembered request, with its first answer.
    pub requests: Vec<Rc<(Proposed, Value)>>,
    /// The change that last moved a value, if nothing else has since.
    pub restorable: Option<String>,
    rejected: Vec<Rc<Value>>,
    rolled_back: Vec<Rc<Value>>,
    version: u64,
    goal: String,
    last_decision: Value,
    session_limits: bool,
    without: Option<Safeguard>,
}

impl Model {
    pub fn new(adapter: Adapter, session_limits: bool, without: Option<Safeguard>) -> Self {
        let initial = |field: &Field| (field.name().into(), json!(field.initial()));
        Self {
            values: adapter.fields().iter().map(initial).collect(),
            adapter,
            pending: Vec::new(),
            applied: Vec::new(),
            arm: None,
            requests: Vec::new(),
            restorable: None,
            rejected: Vec::new(),
            rolled_back: Vec::new(),
            version: 0,
            goal: String::new(),
            last_decision: Value::Null,
            session_limits,
            without,
        }
    }

    /// The members of a snapshot, but for its lists.
    pub fn summary(&self, now: &Moment) -> Value {
        json!({
            "scenario": self.adapter.scenario(),
            "goal": self.goal,
            "values": self.values,
            "policy_version": self.version,
            "armed": self.arm.as_ref().filter(|arm| now.monotonic_ms < arm.deadline).map(shown),
            "last_decision": self.last_decision,
            "idempotency_key_count": self.requests.len(),
        })
    }

    /// The lists of a snapshot.
    pub fn lists(&self) -> [(&'static str, &[Rc<Value>]); 4] {
        [
            ("pending", &self.pending),
            ("applied", &self.applied),
            ("rejected", &self.rejected),
            ("rolled_back", &self.rolled_back),
        ]
    }

    /// Differs before and after an operation exactly if that changed anything.
    pub fn mark(&self) -> impl PartialEq + use<> {
        let counts = (self.version, self.requests.len(), self.rejected.len());
        (counts, self.goal.clone(), self.arm.clone())
    }

    pub fn typed_values(&self) -> Values {
        let typed = |(name, value): (&String, _)| Some((name.clone(), Scalar::from_json(value)?));
        self.values.iter().filter_map(typed).collect()
    }

    /// The digest that approves `decision` on the change `id`, if it awaits one.
    pub fn digest(&self, id: &str, decision: Decision) -> Option<Digest> {
        self.find(id, decision, "").ok().map(|change| binding(&change, decision))
    }

    pub fn run(&mut self, op: &Op, now: &Moment) -> Reply {
        let at = self.begin(now)?;
        let step = match op {
            Op::Propose(proposed) => self.propose(proposed, &now.new_id, &at),
            Op::Arm(id, decision) => match self.find(id, *decision, "INVALID_ARM_REQUEST") {
                Ok(_) if now.broken.is_some() => return Err("INVALID_MONOTONIC_CLOCK"),
                found => found.map(|change| self.grant(&change, *decision, now)),
            },
            Op::UseArm(id, decision) => self.use_arm(id, *decision, &at),
            Op::SetGoal(goal) => self.set_goal(goal),
            Op::Decide { id, decision, digest, actor } => {
                self.decide(id, *decision, *digest, actor, &at)
            }
            Op::Restore(id) => self.restore(id, &at),
            Op::Adopt(observed) => self.adopt(observed, &at),
        };
        Ok(step.unwrap_or_else(|refusal| refusal))
    }

    pub fn rebase(&mut self, next: &Adapter, now: &Moment) -> Reply {
        let at = self.begin(now)?;
        let mut values = Map::new();
        for field in next.fields() {
            let value = self.values.get(field.name()).cloned().unwrap_or(json!(field.initial()));
            if check_value(next, field.name(), &value).is_err() {
                return Ok(refusal("INVALID_POLICY_STATE", json!({ "field": field.name() })));
            }
            values.insert(field.name().into(), value);
        }
        let added = Vec::from_iter(values.keys().filter(|name| !self.values.contains_key(*name)));
        let removed = Vec::from_iter(self.values.keys().filter(|name| !values.contains_key(*name)));
        self.version += 1;
        let data = json!({ "rebased": true, "added": added, "removed": removed, "policy_version": self.version });
        (self.adapter, self.values) = (next.clone(), values);
        self.last_decision = json!({ "ok": true, "reason": "POLICY_REBASED", "decided_at": at });
        Ok(success(data))
    }

    /// A direct assessment. Only the verdict itself comes from the adapter.
    pub fn assess(&self, field: &str, from: &Scalar, to: &Scalar, values: &Values) -> Value {
        let fields = self.adapter.fields();
        let step = || -> Step {
            let whole = values.iter().len() == fields.len()
                && fields.iter().all(|field| values.get(field.name()).is_some());
            require(whole && self.values.contains_key(field), "INVALID_POLICY_STATE", json!({}))?;
            for name in fields.iter().map(Field::name) {
                let fits = check_value(&self.adapter, name, &json!(values.get(name))).is_ok();
                require(fits, "INVALID_POLICY_STATE", json!({ "field": name }))?;
            }
            check_value(&self.adapter, field, &json!(from))?;
            check_value(&self.adapter, field, &json!(to))?;
            self.verdict(field, from, to, values).map(success)
        };
        step().unwrap_or_else(|refusal| refusal)
    }

    fn verdict(&self, field: &str, from: &Scalar, to: &Scalar, values: &Values) -> Step {
        let verdict = self.adapter.assess(field, from, to, values).map(|verdict| json!(verdict));
        verdict.map_err(|_| refusal("POLICY_EVALUATION_FAILED", json!({})))
    }

    /// Drops an arm that is over, and gives the time. Every receipt needs the time, so no operation
    /// gets by without it.
    fn begin(&mut self, now: &Moment) -> Result<Value, &'static str> {
        match now.broken {
            Some(BrokenClock::Wall) => return Err("INVALID_WALL_CLOCK"),
            Some(BrokenClock::Iso) => return Err("INVALID_ISO_CLOCK"),
            Some(BrokenClock::Monotonic) if self.arm.is_some() => {
                return Err("INVALID_MONOTONIC_CLOCK");
            }
            _ => self.arm.take_if(|arm| now.monotonic_ms >= arm.deadline),
        };
        Ok(iso(now.wall_ms))
    }

    fn propose(&mut self, proposed: &Proposed, new_id: &str, at: &Value) -> Step {
        let Proposed { request_id, wanted, rationale } = proposed;
        let limits = self.adapter.limits();
        let filled = rationale.chars().any(|c| !is_ecmascript_space(c));
        require(is_token(request_id, limits.request_id) && filled, "INVALID_INPUT", json!({}))?;
        require(length(rationale) <= limits.rationale, "INPUT_TOO_LONG", json!({}))?;
        let wanted = match wanted {
            Wanted::One(field, value) => Values::default().with(field.as_str(), value.clone()),
            Wanted::Values(values) => values.clone(),
        };
        require(wanted.iter().len() > 0, "INVALID_INPUT", json!({}))?;
        for (field, value) in wanted.iter() {
            check_value(&self.adapter, field, &json!(value))?;
        }
        if let Some(known) = self.requests.iter().find(|known| known.0.request_id == *request_id) {
            let same = known.0 == *proposed || self.without == Some(Safeguard::PayloadCheck);
            require(same, "IDEMPOTENCY_CONFLICT", json!({ "request_id": request_id }))?;
            return Ok(merged(known.1.clone(), json!({ "idempotent_replay": true })));
        }
        let room = !self.session_limits || self.requests.len() < limits.requests;
        require(room, "SESSION_REQUEST_LIMIT", json!({ "limit": limits.requests }))?;
        let moves = self.moves_to(&wanted)?;
        let (policy, Move { field, to: value, .. }) = self.verdict_on(&moves)?;
        let (risk, code) = (&policy["risk"], &policy["code"]);

        let answer = if policy["allowed"] == true {
            let id = self.new_change_id(new_id)?;
            let change = json!({
                "id": id, "scenario": self.adapter.scenario(), "status": "pending",
                "baseline_version": self.version, "rationale": rationale, "request_id": request_id,
                "risk": risk, "policy": policy, "created_at": at,
            });
            let change = moves::add(change, moves::list(&moves, PROPOSED));
            self.last_decision = merged(
                moves::name(&change),
                json!({ "ok": true, "reason": "PROPOSAL_ADMITTED", "decided_at": at, "risk": risk }),
            );
            self.pending.push(Rc::new(change));
            success(json!({
                "change_id": id, "request_id": request_id, "status": "pending",
                "risk": risk, "policy_code": code, "applied": false,
            }))
        } else {
            self.last_decision = json!({
                "ok": false, "reason": "POLICY_DENIED", "decided_at": at,
                "field": field, "proposed_value": value, "policy": policy,
            });
            let reasons = &policy["reasons"];
            refusal(
                "POLICY_DENIED",
                json!({ "field": field, "risk": risk, "policy_code": code, "reasons": reasons }),
            )
        };
        self.requests.push(Rc::new((proposed.clone(), answer.clone())));
        Ok(answer)
    }

    fn moves_to(&self, wanted: &Values) -> Step<Vec<Move>> {
        let mut moves = Vec::new();
        for field in self.adapter.fields().iter().map(Field::name) {
            let from = self.values[field].clone();
            if let Some(to) = wanted.get(field).map(|to| json!(to)).filter(|to| *to != from) {
                moves.push(Move { field: field.into(), from, to });
            }
        }
        let first = wanted.iter().next().map(|(field, _)| field);
        require(!moves.is_empty(), "NO_EFFECT", json!({ "field": first }))?;
        require(moves.len() == 1 || self.adapter.is_together(), "ONE_FIELD_AT_A_TIME", json!({}))?;
        Ok(moves)
    }

    /// The verdict on all the moves, and the one that decides it.
    fn verdict_on(&self, moves: &[Move]) -> Step<(Value, Move)> {
        let scalar = |value| Scalar::from_json(value).unwrap_or(false.into());
        let mut verdicts = Vec::new();
        for asked in moves {
            let mut values = self.typed_values();
            for other in moves.iter().filter(|other| other.field != asked.field) {
                if self.without != Some(Safeguard::MovingTheOthersFirst) {
                    values = values.with(other.field.as_str(), scalar(&other.to));
                }
            }
            let verdict =
                self.verdict(&asked.field, &scalar(&asked.from), &scalar(&asked.to), &values)?;
            verdicts.push((verdict, asked.clone()));
        }
        let is_denied = verdicts.iter().any(|(verdict, _)| verdict["allowed"] == false);
        let mut ranked = Vec::new();
        for risk in ["critical", "high", "medium", "low"] {
            ranked.extend(
                verdicts.iter().filter(|(it, _)| it["risk"] == risk && it["allowed"] != is_denied),
            );
        }
        let (mut whole, decisive) = ranked[0].clone();
        let mut reasons = Vec::new();
        for reason in ranked.iter().flat_map(|(it, _)| it["reasons"].as_array()).flatten() {
            if reasons.len() < 8 && !reasons.contains(reason) {
                reasons.push(reason.clone());
            }
        }
        whole["reasons"] = reasons.into();
        Ok((whole, decisive))
    }

    fn new_change_id(&self, new_id: &str) -> Step<String> {
        let limits = self.adapter.limits();
        let lists = [&self.pending, &self.applied, &self.rejected];
        let admitted: usize = lists.iter().map(|list| list.len()).sum();
        let room = !self.session_limits || admitted < limits.items;
        require(room, "SESSION_ITEM_LIMIT", json!({ "limit": limits.items }))?;
        let id = format!("{}{new_id}", self.adapter.id_prefix());
        require(is_token(&id, limits.id), "INVALID_GENERATED_ID", json!({}))?;
        let unused = lists.iter().all(|list| named(list, &id).is_none());
        require(unused, "GENERATED_ID_COLLISION", json!({}))?;
        Ok(id)
    }

    fn find(&self, id: &str, decision: Decision, malformed: &str) -> Step<Rc<Value>> {
        require((1..=self.adapter.limits().id).contains(&length(id)), malformed, json!({}))?;
        let found = match decision {
            Decision::Rollback => named(&self.applied, id).filter(|it| it["status"] == "applied"),
            _ => named(&self.pending, id),
        };
        found.ok_or_else(|| refusal("NOT_FOUND", json!({ "id": id })))
    }

    fn grant(&mut self, change: &Value, decision: Decision, now: &Moment) -> Value {
        success(shown(self.arm.insert(Arm {
            id: text(&change["id"]).into(),
            decision,
            deadline: now.monotonic_ms + ARM_MS as f64,
            digest: binding(change, decision),
            expires_at: iso(now.wall_ms + ARM_MS),
        })))
    }

    fn use_arm(&mut self, id: &str, decision: Decision, at: &Value) -> Step {
        let change = self.find(id, decision, "INVALID_INPUT")?;
        let about = || json!({ "id": id });
        let arm = self.arm.clone().ok_or_else(|| refusal("USER_ACTIVATION_REQUIRED", about()))?;
        require(arm.id == id, "ARM_ID_MISMATCH", about())?;
        require(arm.decision == decision, "ARM_OPERATION_MISMATCH", about())?;
        if self.without != Some(Safeguard::SpendingOfTheArm) {
            self.arm = None;
        }
        self.settle(&change, decision, arm.digest, at)
    }

    fn decide(
        &mut self,
        id: &str,
        decision: Decision,
        digest: Digest,
        by: &str,
        at: &Value,
    ) -> Step {
        require((1..=512).contains(&length(by)), "INVALID_INPUT", json!({}))?;
        let change = self.find(id, decision, "INVALID_INPUT")?;
        let answer = self.settle(&change, decision, digest, at)?;
        self.arm.take_if(|arm| arm.id == id);
        Ok(answer)
    }

    fn settle(&mut self, change: &Value, decision: Decision, digest: Digest, at: &Value) -> Step {
        let id = &change["id"];
        require(binding(change, decision) == digest, "ARM_CONTENT_MISMATCH", json!({ "id": id }))?;
        let (reason, data) = match decision {
            Decision::Apply => ("CHANGE_APPLIED", self.apply(change, at)?),
            Decision::Rollback => ("CHANGE_ROLLED_BACK", self.roll_back(change, at)?),
            _ => {
                self.pending.retain(|it| it["id"] != *id);
                let entries = moves::list(&moves::read(change, PROPOSED), PROPOSED);
                let entries = entries.iter().map(|it| pick(it, "field proposed_value")).collect();
                self.rejected
                    .push(Rc::new(moves::add(json!({ "id": id, "rejected_at": at }), entries)));
                ("CHANGE_REJECTED", json!({ "id": id, "rejected": true }))
            }
        };
        self.last_decision =
            merged(moves::name(change), json!({ "ok": true, "reason": reason, "decided_at": at }));
        Ok(success(data))
    }

    fn apply(&mut self, change: &Value, at: &Value) -> Step {
        let moves = moves::read(change, PROPOSED);
        self.shift(change, &change["baseline_version"], &moves)?;
        let moved = moves::add(pick(change, "id"), moves::list(&moves, APPLIED));
        let kept = pick(change, "scenario baseline_version rationale risk created_at");
        let new = json!({ "status": "applied", "applied_at": at, "applied_version": self.version });
        self.pending.retain(|it| it["id"] != change["id"]);
        self.applied.push(Rc::new(merged(merged(kept, new), moved.clone())));
        let count = self.applied.len();
        Ok(merged(
            moved,
            json!({ "applied": true, "policy_version": self.version, "count": count }),
        ))
    }

    fn roll_back(&mut self, change: &Value, at: &Value) -> Step {
        let moves = moves::reversed(moves::read(change, APPLIED));
        self.shift(change, &change["applied_version"], &moves)?;
        let moved = moves::add(pick(change, "id"), moves::list(&moves, UNDONE));
        let when = json!({ "rolled_back_at": at, "rolled_back_version": self.version });
        self.amend(change, merged(json!({ "status": "rolled_back" }), when.clone()));
        let entry = merged(pick(change, "applied_version"), merged(moved.clone(), when));
        self.rolled_back.push(Rc::new(entry));
        Ok(merged(moved, json!({ "rolled_back": true, "policy_version": self.version })))
    }

    /// Makes the change's moves, if the state is still at `version`.
    fn shift(&mut self, change: &Value, version: &Value, moves: &[Move]) -> Step<()> {
        let current = *version == self.version || self.without == Some(Safeguard::VersionCheck);
        self.require_start(change, moves, current)?;
        self.values.extend(moves.iter().map(|it| (it.field.clone(), it.to.clone())));
        self.version += 1;
        self.restorable = Some(text(&change["id"]).into());
        Ok(())
    }

    fn require_start(&self, change: &Value, moves: &[Move], is_current: bool) -> Step<()> {
        let holds = moves.iter().all(|it| self.values.get(&it.field) == Some(&it.from));
        require(
            is_current && holds,
            "STALE_BASELINE",
            json!({ "id": change["id"], "field": moves[0].field }),
        )
    }

    fn amend(&mut self, change: &Value, members: Value) {
        if let Some(entry) = self.applied.iter_mut().rfind(|it| it["id"] == change["id"]) {
            *entry = Rc::new(merged(change.clone(), members));
        }
    }

    fn set_goal(&mut self, goal: &str) -> Step {
        require(length(goal) <= self.adapter.limits().goal, "INVALID_GOAL", json!({}))?;
        self.goal = goal.into();
        Ok(success(json!({ "goal": goal })))
    }

    fn restore(&mut self, id: &str, at: &Value) -> Step {
        let change = named(&self.applied, id).filter(|it| it["status"] != "restored");
        let change = change.ok_or_else(|| refusal("NOT_FOUND", json!({ "id": id })))?;
        let undoes_apply = change["status"] == "applied";
        let done = moves::read(&change, APPLIED);
        let moves = if undoes_apply { moves::reversed(done.clone()) } else { done.clone() };
        self.require_start(&change, &moves, self.restorable.as_deref() == Some(id))?;
        moves.iter().try_for_each(|it| check_value(&self.adapter, &it.field, &it.to))?;

        self.values.extend(moves.iter().map(|it| (it.field.clone(), it.to.clone())));
        self.version += 1;
        self.restorable = None;
        let version = self.version;
        if undoes_apply {
            let new =
                json!({ "status": "restored", "restored_at": at, "restored_version": version });
            self.amend(&change, new);
        } else {
            self.rolled_back.retain(|it| it["id"] != id);
            self.applied.retain(|it| it["id"] != id);
            let new = json!({ "status": "applied", "applied_at": at, "applied_version": version });
            let kept = moves::add(pick(&change, APPLIED_BINDS), moves::list(&done, APPLIED));
            self.applied.push(Rc::new(merged(kept, new)));
        }
        self.last_decision = merged(
            moves::name(&change),
            json!({ "ok": true, "reason": "CHANGE_RESTORED", "decided_at": at }),
        );
        let fields = moves::list(&moves, APPLIED);
        Ok(success(
            json!({ "id": id, "restored": true, "fields": fields, "policy_version": version }),
        ))
    }

    fn adopt(&mut self, observed: &Values, at: &Value) -> Step {
        let first = observed.iter().next().map(|(name, _)| name);
        require(first.is_some(), "INVALID_INPUT", json!({}))?;
        let (mut values, mut fields) = (self.values.clone(), Vec::new());
        for (name, value) in observed.iter() {
            let after = json!(value);
            check_value(&self.adapter, name, &after)?;
            if let Some(before) =
                values.insert(name.into(), after.clone()).filter(|it| *it != after)
            {
                fields.push(json!({ "field": name, "before": before, "after": after }));
            }
        }
        require(!fields.is_empty(), "NO_EFFECT", json!({ "field": first }))?;
        self.values = values;
        self.version += 1;
        self.restorable = None;
        self.last_decision = json!({ "ok": true, "reason": "VALUES_ADOPTED", "decided_at": at });
        Ok(success(json!({ "adopted": true, "fields": fields, "policy_version": self.version })))
    }
}

fn binding(change: &Value, decision: Decision) -> Digest {
    let content = if decision == Decision::Rollback {
        moves::add(pick(change, APPLIED_BINDS), moves::list(&moves::read(change, APPLIED), APPLIED))
    } else {
        let moves = moves::read(change, PROPOSED);
        let code = json!({ "policy_code": change["policy"]["code"] });
        let names = if moves.len() == 1 { PROPOSED } else { APPLIED };
        moves::add(merged(pick(change, PENDING_BINDS), code), moves::list(&moves, names))
    };
    Digest::of_json(&merged(content, json!({ "operation": decision })))
}

fn shown(arm: &Arm) -> Value {
    json!({ "id": arm.id, "operation": arm.decision, "binding_digest": arm.digest, "expires_at": arm.expires_at })
}

fn named(list: &[Rc<Value>], id: &str) -> Option<Rc<Value>> {
    list.iter().rfind(|change| change["id"] == id).cloned()
}
