//! Prints the contract's reference cases as JSON. Every observation is simulated, so the output
//! qualifies no agent and claims no conformance.
//!
//!     cargo run -p pawl-loop --example simulated

mod refund;

use std::error::Error;

use pawl_contracts::{
    Disposition, Extension, Id, Importer, Limits, Observation, SCHEMA_VERSION, Scope,
};
use pawl_loop::{EventKind, LoopState, advance, create, json::answer};
use serde_json::{Value, json};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// A loop that has begun, and everything that was said to it and by it.
struct Run {
    state: LoopState,
    trace: Vec<Value>,
}

impl Run {
    fn begin() -> Result<Self> {
        let state = create(&refund::start(Limits::new(40, 2, 2)?)?, &Importer::new())?.next;
        Ok(Self { state, trace: Vec::new() }.tell(EventKind::Begin))
    }

    fn tell(mut self, kind: EventKind) -> Self {
        let event = self.state.event(self.state.observed_at().clone(), kind);
        let result = advance(&self.state, event.clone());
        self.trace.push(json!({ "event": event, "result": answer(&result) }));
        Self { state: result.map_or(self.state, |step| step.next), trace: self.trace }
    }

    fn decide(self, disposition: Disposition) -> Result<Self> {
        let decision = refund::decision(&self.state, disposition)?;
        Ok(self.tell(EventKind::Decision(decision)))
    }

    fn dispatch(self) -> Result<Self> {
        let attempt = self.state.attempt().id();
        let grant = refund::v1(&format!("grants/{attempt}"))?;
        let reservation = refund::v1(&format!("reservations/{attempt}"))?;
        let run = self.tell(EventKind::authorized(grant, refund::minute(10)?));
        Ok(run.tell(EventKind::reserved(reservation)))
    }

    fn observe(self, observation: Observation) -> Result<Self> {
        let receipt = refund::receipt(&self.state, observation, self.state.observed_at())?;
        Ok(self.tell(EventKind::Observation(receipt)))
    }

    fn report(self) -> Value {
        json!({
            "phase": self.state.phase(),
            "disposition": self.state.disposition(),
            "reason": self.state.reason(),
            "attempts": self.state.attempts(),
            "uncertain": self.state.is_uncertain(),
            "trace": self.trace,
        })
    }
}

fn scope_mismatch() -> Result<Run> {
    let run = Run::begin()?;
    let foreign = refund::draft_decision(&run.state)?
        .scope(Scope::Wwmd)
        .disposition(Disposition::Proceed)
        .selected_option_id(run.state.option_id())
        .build()?;
    Ok(run.tell(EventKind::Decision(foreign)))
}

/// The first retry comes while the attempt is uncertain, and is rejected.
fn uncertain_effect() -> Result<Run> {
    let retry = EventKind::Retry { next_attempt_id: Id::new("attempt-2")? };
    let run = Run::begin()?.decide(Disposition::Proceed)?.dispatch()?;
    let run = run.observe(Observation::Unknown)?.tell(retry.clone());
    run.observe(Observation::NoEffect)?.tell(retry).dispatch()?.observe(Observation::Succeeded)
}

/// Imports a decision that carries `extension`.
fn import(extension: Extension, importer: &Importer) -> Result<Value> {
    let draft = refund::draft_decision(&Run::begin()?.state)?.disposition(Disposition::Refused);
    let bytes = serde_json::to_vec(&draft.extensions([extension]).build()?)?;
    Ok(match importer.import_bytes(&bytes) {
        Ok(artifact) => json!({ "ok": true, "value": artifact }),
        Err(error) => json!({ "ok": false, "errors": error.faults() }),
    })
}

fn cases() -> Result<Value> {
    const NOTE: &str = "shop.example:note";
    let data = json!({ "text": "Gift order" });
    let (optional, mandatory) =
        (Extension::optional(NOTE, "1", &data)?, Extension::required(NOTE, "1", &data)?);
    let knowing = Importer::new().validator(NOTE, "1", |data| {
        data["text"].is_string().then_some(()).ok_or_else(|| "text must be a string".into())
    });
    let success = Run::begin()?.decide(Disposition::Proceed)?.dispatch()?;
    Ok(json!({
        "schemaVersion": SCHEMA_VERSION,
        "simulated": true,
        "conformanceClaim": "none",
        "cases": {
            "success": success.observe(Observation::Succeeded)?.report(),
            "refusal": Run::begin()?.decide(Disposition::Refused)?.report(),
            "scopeMismatch": scope_mismatch()?.report(),
            "uncertainEffect": uncertain_effect()?.report(),
            "optionalExtension": import(optional, &Importer::new())?,
            "mandatoryExtensionUnsupported": import(mandatory.clone(), &Importer::new())?,
            "mandatoryExtensionSupported": import(mandatory, &knowing)?,
        },
    }))
}

fn main() -> Result<()> {
    Ok(serde_json::to_writer_pretty(std::io::stdout().lock(), &cases()?)?)
}

#[test]
fn each_case_ends_as_its_name_says() {
    let report = cases().unwrap();
    for (pointer, expected) in [
        ("/simulated", json!(true)),
        ("/conformanceClaim", json!("none")),
        ("/cases/success/reason", json!("effect-observed")),
        ("/cases/refusal/disposition", json!("refused")),
        (
            "/cases/scopeMismatch/trace/1/result",
            json!({ "ok": false, "error": "invalid-decision" }),
        ),
        ("/cases/uncertainEffect/trace/4/result/commands/1/kind", json!("reconcile-effect")),
        ("/cases/uncertainEffect/trace/5/result/error", json!("unexpected-event")),
        ("/cases/uncertainEffect/attempts", json!(2)),
        ("/cases/uncertainEffect/reason", json!("effect-observed")),
        ("/cases/optionalExtension/value/extensions/0/data/text", json!("Gift order")),
        ("/cases/mandatoryExtensionUnsupported/errors/0/code", json!("unsupported-extension")),
        ("/cases/mandatoryExtensionSupported/ok", json!(true)),
    ] {
        assert_eq!(report.pointer(pointer), Some(&expected), "{pointer}");
    }
}
