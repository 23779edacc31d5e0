//! Turns from a seed. It looks at the model, never at the engine, so that most turns are valid and
//! a seed always gives the same ones.

use std::rc::Rc;

use fastrand::Rng;
use pawl_control::{
    Adapter, AdapterError, Assessment, Decision, Digest, Field, FieldType, Limits, Risk, Scalar,
    Values,
};
use serde_json::Value;

use super::{
    model::Model,
    rules::text,
    turn::{Action, BrokenClock, Moment, Op, Proposed, Turn, Wanted},
};

const DECISIONS: [Decision; 3] = [Decision::Apply, Decision::Reject, Decision::Rollback];
const YEAR_MS: i64 = 365 * 86_400_000;

/// A field that rebasing adds, narrows and removes.
const SPARE: &str = "spare";

/// Whether a run proposes several fields at once. Its adapter takes that, but for some rebases.
pub fn moves_together(seed: u64) -> bool {
    seed % 2 == 1
}

/// `sample` with other limits, and perhaps a spare field up to `spare`, whose policy fails at 1.
pub fn revise(
    sample: &Adapter,
    limits: Limits,
    spare: Option<i64>,
    revision: usize,
    is_together: bool,
) -> Result<Adapter, AdapterError> {
    let spare =
        spare.map(|most| Field::integer(SPARE, 0..=most, 0).describe("Spare", "Has no meaning."));
    let builder = Adapter::builder(sample.scenario())
        .id_prefix(sample.id_prefix())
        .limits(limits)
        .policy_revision(revision.to_string());
    let builder = sample.fields().iter().cloned().chain(spare).fold(builder, |b, it| b.field(it));
    let builder = if is_together { builder.together() } else { builder };
    let sample = sample.clone();
    builder.try_policy(move |asked| match asked.field {
        SPARE if asked.proposed == 1 => Err("the policy is out of order".into()),
        SPARE => Ok(Assessment::allow(Risk::Low, "It has no meaning.")),
        field => {
            let own = asked.values.iter().filter(|(name, _)| *name != SPARE);
            let own = own.map(|(name, value)| (name, value.clone())).collect();
            Ok(sample.assess(field, asked.previous, asked.proposed, &own)?)
        }
    })
}

#[derive(Debug)]
pub struct Generator {
    rng: Rng,
    sample: Adapter,
    now: Moment,
    turn: usize,
    can_prepare: bool,
    is_together: bool,
    prepared: usize,
}

impl Generator {
    pub fn new(seed: u64, sample: Adapter, can_prepare: bool) -> Self {
        // Mixing in the scenario gives each adapter its own story.
        let mix = |seed: u64, byte| seed.wrapping_mul(31).wrapping_add(u64::from(byte));
        let rng = Rng::with_seed(sample.scenario().bytes().fold(seed, mix));
        let is_together = moves_together(seed);
        Self { rng, sample, now: Moment::default(), turn: 0, can_prepare, is_together, prepared: 0 }
    }

    pub fn next(&mut self, model: &Model) -> Result<Turn, AdapterError> {
        self.turn += 1;
        self.move_clocks(model);
        Ok(Turn { action: self.action(model)?, moment: self.now.clone() })
    }

    fn chance(&mut self, percent: u32) -> bool {
        self.rng.u32(..100) < percent
    }

    fn one_of<T: Clone>(&mut self, options: &[T]) -> T {
        options[self.rng.usize(..options.len())].clone()
    }

    /// Every reading is a multiple of a quarter, so sums are exact and a deadline can be hit.
    fn move_clocks(&mut self, model: &Model) {
        let step = self.one_of(&[0, 1, 40, 700]);
        let monotonic_ms = match &model.arm {
            Some(arm) if self.chance(20) => arm.deadline + self.one_of(&[-0.25, 0.0, 0.25, 6e4]),
            _ => self.now.monotonic_ms + step as f64,
        };
        self.now.monotonic_ms = self.now.monotonic_ms.max(monotonic_ms);
        self.now.wall_ms = if self.turn == 1 || self.chance(10) {
            self.rng.i64(-30 * YEAR_MS..130 * YEAR_MS)
        } else {
            self.now.wall_ms + step
        };
        let clocks = [BrokenClock::Wall, BrokenClock::Monotonic, BrokenClock::Iso];
        self.now.broken = self.chance(4).then(|| self.one_of(&clocks));
        self.now.new_id = match self.rng.u32(..100) {
            0..2 => "no token".into(),
            2..6 => {
                let decision = self.one_of(&DECISIONS);
                self.change_id(model, decision).replacen(self.sample.id_prefix(), "", 1)
            }
            _ => self.turn.to_string(),
        };
    }

    fn action(&mut self, model: &Model) -> Result<Action, AdapterError> {
        if self.prepared > 0 && self.chance(35) {
            self.prepared -= 1;
            return Ok(Action::Commit);
        }
        Ok(match self.rng.u32(..100) {
            0..3 => {
                let spare = self.one_of(&[None, Some(2), Some(9), Some(9)]);
                let is_together = self.is_together && self.chance(80);
                Action::Rebase(revise(
                    &self.sample,
                    model.adapter.limits(),
                    spare,
                    self.turn,
                    is_together,
                )?)
            }
            3..7 => self.assessment(model),
            // Under a broken clock there would be no transaction to commit.
            7..13 if self.can_prepare && self.now.broken.is_none() => {
                self.prepared += 1;
                Action::Prepare(self.op(model))
            }
            _ => match self.op(model) {
                op @ (Op::UseArm(..) | Op::Decide { .. }) if self.chance(25) => Action::Race(op),
                op => Action::Run(op),
            },
        })
    }

    fn op(&mut self, model: &Model) -> Op {
        if let Some(arm) = model.arm.as_ref().filter(|_| self.chance(65)) {
            return match self.rng.u32(..10) {
                0 => Op::UseArm(self.change_id(model, arm.decision), arm.decision),
                1 => Op::UseArm(arm.id.clone(), self.one_of(&DECISIONS)),
                _ => Op::UseArm(arm.id.clone(), arm.decision),
            };
        }
        let decision = if self.chance(35) { Decision::Apply } else { self.one_of(&DECISIONS) };
        let id = self.change_id(model, decision);
        // With nothing to decide, it is usually better to make something.
        if model.digest(&id, decision).is_none() && self.chance(70) {
            return Op::Propose(self.proposal(model));
        }
        match self.rng.u32(..100) {
            0..34 => Op::Propose(self.proposal(model)),
            34..72 => Op::Arm(id, decision),
            72..76 => Op::UseArm(id, decision),
            76..88 => {
                let meant = if self.chance(85) { decision } else { self.one_of(&DECISIONS) };
                let digest = model.digest(&id, meant).filter(|_| self.chance(90));
                let actor = if self.chance(95) { "operator" } else { "" }.into();
                Op::Decide { id, decision, digest: digest.unwrap_or(Digest::ZERO), actor }
            }
            88..93 => Op::Restore(match model.restorable.clone().filter(|_| self.chance(70)) {
                Some(id) => id,
                None => self.change_id(model, Decision::Rollback),
            }),
            93..97 => {
                let count = self.one_of(&[0, 1, 1, 1, 2, 3]);
                Op::Adopt((0..count).map(|_| self.setting(model)).collect())
            }
            _ => Op::SetGoal(self.around(model.adapter.limits().goal)),
        }
    }

    /// Usually the latest change that awaits `decision`, or one shortly before it, which is stale.
    fn change_id(&mut self, model: &Model, decision: Decision) -> String {
        let applied = (decision == Decision::Rollback) != self.chance(4);
        let list: &[Rc<Value>] = if applied { &model.applied } else { &model.pending };
        let reach = self.one_of(&[1, 1, 1, 1, 3, 3, usize::MAX]).min(list.len());
        if reach == 0 || self.chance(4) {
            let long = "x".repeat(model.adapter.limits().id + 1);
            return self.one_of(&["nothing", "nothing", "", &long]).into();
        }
        text(&list[list.len() - self.rng.usize(1..=reach)]["id"]).into()
    }

    fn proposal(&mut self, model: &Model) -> Proposed {
        let limits = model.adapter.limits();
        let (mut field, mut value) = self.setting(model);
        if model.typed_values().get(&field) == Some(&value) {
            (field, value) = self.setting(model);
        }
        let (request_id, rationale) = (format!("r-{}", self.turn), format!("Turn {}.", self.turn));
        let wanted = match self.is_together && self.chance(60) {
            true => Wanted::Values(self.values_beside(field, value, model)),
            false => Wanted::One(field, value),
        };
        let fresh = Proposed { request_id, wanted, rationale };
        let known = self.rng.choice(&model.requests).map(|known| known.0.clone());
        match (self.rng.u32(..100), known) {
            (0..8, Some(known)) => known,
            (8..12, Some(known)) => Proposed { rationale: fresh.rationale, ..known },
            (12..17, Some(known)) => Proposed { wanted: fresh.wanted, ..known },
            (17..20, _) => {
                let long = "r".repeat(limits.request_id + self.rng.usize(..2));
                Proposed { request_id: self.one_of(&["", "r 1", "é", &long]).into(), ..fresh }
            }
            (20..22, _) => {
                Proposed { rationale: self.one_of(&["", " \n\u{feff}", "\u{85}"]).into(), ..fresh }
            }
            (22..26, _) => Proposed { rationale: self.around(limits.rationale), ..fresh },
            _ => fresh,
        }
    }

    /// Some more settings, alone or in the whole present state, as a struct would give them.
    fn values_beside(&mut self, field: String, value: Scalar, model: &Model) -> Values {
        let mut values = if self.chance(30) { model.typed_values() } else { Values::default() };
        for _ in 0..self.one_of(&[0, 1, 1, 1, 2]) {
            // Each further field is another chance of a denial, so one that would be denied is drawn again.
            let drawn = Vec::from_iter((0..4).map(|_| self.setting(model)));
            let is_allowed = |(field, value): &&(String, Scalar)| {
                let wanted = Values::default().with(field.as_str(), value.clone());
                model
                    .adapter
                    .assess_values(&model.typed_values(), &wanted)
                    .is_ok_and(|it| it.allowed())
            };
            let chosen = drawn.iter().find(is_allowed).filter(|_| self.chance(80));
            let (field, value) = chosen.unwrap_or(&drawn[0]).clone();
            values = values.with(field, value);
        }
        if self.chance(97) { values.with(field, value) } else { values }
    }

    fn assessment(&mut self, model: &Model) -> Action {
        let (field, proposed) = self.setting(model);
        let mut values = model.typed_values();
        let previous = values.get(&field).cloned().unwrap_or(false.into());
        if self.chance(40) {
            let (name, value) = self.setting(model);
            values = values.with(name, value);
        }
        Action::Assess { field, previous, proposed, values }
    }

    /// A field and a value, which usually fits it.
    fn setting(&mut self, model: &Model) -> (String, Scalar) {
        let field = self.one_of(model.adapter.fields());
        match self.rng.u32(..100) {
            0..2 => (self.one_of(&["constructor", "", "a\0b"]).into(), true.into()),
            2..5 => {
                let odd = [true.into(), "1".into(), 0.5.into(), 1e16.into(), f64::NAN.into()];
                (field.name().into(), self.one_of(&odd))
            }
            5..11 => (field.name().into(), self.just_outside(&field)),
            _ => (field.name().into(), self.inside(&field)),
        }
    }

    fn inside(&mut self, field: &Field) -> Scalar {
        if let Some(choices) = field.choices() {
            self.one_of(choices).as_str().into()
        } else if let Some((least, most)) = field.range().map(|range| range.into_inner()) {
            // Squaring favours small values, which policies tend to allow.
            let any = least + (most - least) * self.rng.f64().powi(2);
            let any = if field.kind() == FieldType::Integer { any.round() } else { any };
            self.one_of(&[any, any, any, any, least, most]).into()
        } else if let Some(most) = field.max_length() {
            let length = self.rng.usize(field.min_length().unwrap_or(0)..=most);
            let length = self.one_of(&[length, length, most]);
            self.text(length).into()
        } else {
            self.rng.bool().into()
        }
    }

    fn just_outside(&mut self, field: &Field) -> Scalar {
        match (field.range(), field.max_length()) {
            (Some(range), _) => self.one_of(&[range.start() - 1.0, range.end() + 1.0]).into(),
            (_, Some(most)) => {
                let length = self.one_of(&[0, most + 1]);
                self.text(length).into()
            }
            _ => "unlisted".into(),
        }
    }

    /// A text that is short, exactly at `limit`, or just over it.
    fn around(&mut self, limit: usize) -> String {
        let length = self.one_of(&[5, limit, limit + 1]);
        self.text(length)
    }

    fn text(&mut self, length: usize) -> String {
        (0..length).map(|_| self.one_of(&['a', 'Z', ' ', '"', '\0', 'é', '🔒'])).collect()
    }
}
