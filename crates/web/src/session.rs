//! A workbench, and the names by which the page calls its operations.

use std::collections::BTreeMap;

use pawl_control::{
    AdapterError, Error, Host, Question, Scalar, Transaction, Values, Workbench,
    json::{self, Call},
    outcome::Outcome,
};
use pawl_receipts::Chain;
use serde_json::{Value, json};

use crate::page::{self, PageClock};

/// The host's failure, as opposed to a refusal. It becomes an exception.
pub(crate) struct Failure {
    pub(crate) code: &'static str,
    pub(crate) field: Option<String>,
    pub(crate) message: String,
}

impl Failure {
    fn misuse(message: &str) -> Self {
        Self { code: "INVALID_OPERATION", field: None, message: message.into() }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { code: error.code(), field: None, message: error.to_string() }
    }
}

impl From<AdapterError> for Failure {
    fn from(error: AdapterError) -> Self {
        Self {
            code: error.code(),
            field: error.field().map(Into::into),
            message: error.to_string(),
        }
    }
}

pub(crate) struct Session {
    bench: Workbench<Chain>,
    /// By the page's numbers for them, until it lets go.
    prepared: BTreeMap<Option<u64>, Transaction<Outcome>>,
}

impl Session {
    pub(crate) fn open(settings: &Value) -> Result<Self, Failure> {
        let mut builder = json::definition(&settings["definition"])?;
        if settings["together"] == true {
            builder = builder.together();
        }
        let adapter = builder.try_policy(|question: &Question<'_>| {
            let Question { scenario, field, previous, proposed, values, .. } = question;
            let question = json!({
                "scenario": scenario, "field": field, "previous": previous, "proposed": proposed, "values": values,
            });
            json::assessment(&page::ask("policy", &question))
        })?;
        let mut host = Host::new(PageClock, page::new_id);
        if let Some(ms) = settings.get("armMs") {
            let ms = ms.as_u64().and_then(|ms| u32::try_from(ms).ok());
            host = host.with_arm_ms(ms.ok_or(Error::InvalidArmDuration)?)?;
        }
        let mut bench = Workbench::new(adapter, host).with_receipts();
        if settings["sessionLimits"] == false {
            bench = bench.without_session_limits();
        }
        Ok(Self { bench, prepared: BTreeMap::new() })
    }

    pub(crate) fn description(&self) -> Value {
        let adapter = self.bench.adapter();
        json!({
            "scenario": adapter.scenario(),
            "limits": adapter.limits(),
            "catalog": adapter.catalog(),
            "schemas": { "proposal": adapter.proposal_schema(), "decision": adapter.decision_schema() },
        })
    }

    pub(crate) fn run(&mut self, operation: &str, input: &Value) -> Result<Value, Failure> {
        let Self { bench, prepared } = self;
        Ok(match operation {
            "assess" => json::assess(bench.adapter(), input),
            "snapshot" => json::snapshot(&bench.snapshot()?),
            "receipts" => {
                let after =
                    input.as_u64().ok_or_else(|| Failure::misuse("receipts takes a count"))?;
                json!(
                    bench
                        .recorder()
                        .rows()
                        .get(usize::try_from(after).unwrap_or(usize::MAX)..)
                        .unwrap_or_default()
                )
            }
            "restore" => json::answer(&bench.restore(input.as_str().unwrap_or_default())?),
            "adopt" => json::answer(&bench.adopt(&values(input)?)?),
            "prepare" => {
                let call = call(input["operation"].as_str().unwrap_or_default(), &input["input"])?;
                let transaction = bench.prepare(call)?;
                let answer = json::answer(transaction.answer());
                prepared.insert(input["number"].as_u64(), transaction);
                answer
            }
            "commit" => {
                let transaction = prepared.get(&input.as_u64()).cloned();
                json::answer(
                    &bench.commit(
                        transaction.ok_or_else(|| Failure::misuse("nothing was prepared"))?,
                    )?,
                )
            }
            "release" => json!(prepared.remove(&input.as_u64()).is_some()),
            operation => json::answer(&bench.run(call(operation, input)?)?),
        })
    }
}

fn call<'a>(operation: &str, input: &'a Value) -> Result<Call<'a>, Failure> {
    Ok(match operation {
        "propose" => Call::propose(input),
        "arm" => Call::arm(input),
        "apply" => Call::apply(input),
        "reject" => Call::reject(input),
        "rollback" => Call::rollback(input),
        "setGoal" => Call::set_goal(input),
        _ => return Err(Failure::misuse("that operation cannot be prepared")),
    })
}

fn values(input: &Value) -> Result<Values, Failure> {
    let read = |members: &serde_json::Map<String, Value>| {
        members
            .iter()
            .map(|(field, value)| Some((field.as_str(), Scalar::from_json(value)?)))
            .collect()
    };
    let values: Option<Values> = input.as_object().and_then(read);
    values.ok_or_else(|| Failure::misuse("adopt takes an object of booleans, numbers and strings"))
}
