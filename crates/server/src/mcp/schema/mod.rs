//! An upstream tool's input schema: which arguments fit it, and what it says of them.

mod dialect;
mod meter;
mod spelt;
mod walk;

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError},
};

use jsonschema::{PatternOptions, Validator};
use meter::{Metered, metered};
use pawl_gate::Answer;
use pawl_protocol::reason::Reason;
use serde_json::Value;
pub(super) use spelt::has_spelt_values;

/// The steps that checking one call may take.
const STEPS: u64 = 10_000_000;
/// Saying why a choice failed gathers the faults of each branch, and so takes memory with each step.
const STEPS_TO_EXPLAIN_A_CHOICE: u64 = 50_000;
/// How often a pattern may backtrack on one text, and on all of a call's.
const BACKTRACKS: usize = 1_000_000;
const ALL_BACKTRACKS: usize = 16 * BACKTRACKS;

pub(super) struct Schema {
    pub(super) json: Value,
    /// What arguments are checked against: `json`, in a form that a validator takes.
    checked: Value,
    is_valid_as_written: bool,
    /// `None` if it is not valid, or refers to another document: nothing is ever fetched.
    validator: Option<Validator<Metered>>,
    has_choices: bool,
    has_patterns: bool,
    has_secrets: bool,
}

impl Schema {
    pub(super) fn new(json: Value) -> Self {
        let text = json.to_string();
        let has_any = |words: &[&str]| words.iter().any(|word| text.contains(word));
        let (checked, validator) = dialect::readings(&json)
            .find_map(|reading| compile(&reading, BACKTRACKS).map(|validator| (reading, validator)))
            .unzip();
        let checked = checked.unwrap_or_default();
        Self {
            is_valid_as_written: checked == json || compile(&json, BACKTRACKS).is_some(),
            checked,
            validator,
            has_choices: has_any(&["\"anyOf\"", "\"oneOf\"", "\"unevaluated"]),
            has_patterns: has_any(&["\"pattern"]),
            has_secrets: has_any(&["\"writeOnly\"", "\"password\""]),
            json,
        }
    }

    /// What agents are given, unless nothing can be checked against it.
    pub(super) fn as_offered(&self) -> Option<&Value> {
        self.validator.as_ref()?;
        Some(if self.is_valid_as_written { &self.json } else { &self.checked })
    }

    /// [Checks](Self::check) arguments. If they do not fit as they are, values that were sent as
    /// strings are read first.
    pub(super) fn read(&self, arguments: &mut Value) -> Answer<()> {
        match self.check(arguments) {
            Err(_) if spelt::read(&self.checked, arguments) => self.check(arguments),
            verdict => verdict,
        }
    }

    /// Refuses arguments that do not fit, or that take too long to check.
    pub(super) fn check(&self, arguments: &Value) -> Answer<()> {
        let texts = if self.has_patterns { count_texts(arguments) } else { 0 };
        let thrifty = (texts * BACKTRACKS > ALL_BACKTRACKS)
            .then(|| compile(&self.checked, ALL_BACKTRACKS / texts))
            .flatten();
        let Some(validator) = thrifty.as_ref().or(self.validator.as_ref()) else {
            let why = "the tool's input schema is not valid, so its arguments cannot be checked";
            return Err(Reason::UpstreamUnavailable.because(why));
        };
        let why = match metered(STEPS, || validator.is_valid(arguments)) {
            Some(true) => return Ok(()),
            Some(false) => {
                let fault = self.explain(validator, arguments);
                format!("the arguments do not fit the tool's schema: {fault:.400}")
            }
            None => {
                "checking the arguments against the tool's schema takes more than the limit of \
                     10,000,000 steps; send fewer, or nest them less"
                    .into()
            }
        };
        Err(Reason::InvalidArguments.because(why))
    }

    fn explain(&self, validator: &Validator<Metered>, arguments: &Value) -> String {
        let steps = if self.has_choices { STEPS_TO_EXPLAIN_A_CHOICE } else { STEPS };
        match metered(steps, || validator.validate(arguments)) {
            Some(Err(error)) => format!(
                "{:.300} (at {:?})",
                error.masked().to_string(),
                error.instance_path().to_string()
            ),
            _ => "they are too many, or nest too deep, to say where".into(),
        }
    }

    /// The JSON pointers of the arguments that it calls `writeOnly`, or of the format `password`.
    pub(super) fn secrets(&self, arguments: &Value) -> Vec<String> {
        if self.has_secrets { walk::secrets(&self.json, arguments) } else { Vec::new() }
    }
}

/// What `rationale` and `request_id` are called beside the parameters of the tool with this schema.
pub(super) fn own_names(schema: &Value) -> [String; 2] {
    ["rationale", "request_id"].map(|ours| {
        // A pattern could match every prefix too, so it takes only the plain name.
        let is_taken =
            |name: &str| walk::names(schema, name) || (name == ours && walk::matches(schema, name));
        super::arguments::free_name(ours, is_taken)
    })
}

fn compile(schema: &Value, backtracks: usize) -> Option<Validator<Metered>> {
    let patterns = PatternOptions::fancy_regex().backtrack_limit(backtracks);
    jsonschema::options_for::<Metered>().with_pattern_options(patterns).build(schema).ok()
}

fn count_texts(value: &Value) -> usize {
    match value {
        Value::String(_) => 1,
        Value::Array(items) => items.iter().map(count_texts).sum(),
        Value::Object(members) => members.len() + members.values().map(count_texts).sum::<usize>(),
        _ => 0,
    }
}

/// Each tool's schema as it was last compiled.
#[derive(Default)]
pub(super) struct Schemas(Mutex<HashMap<String, Arc<Schema>>>);

impl Schemas {
    pub(super) fn of(&self, tool: &str, json: &Value) -> Arc<Schema> {
        let known = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(schema) = known().get(tool).filter(|schema| schema.json == *json) {
            return schema.clone();
        }
        let schema = Arc::new(Schema::new(json.clone()));
        known().insert(tool.into(), schema.clone());
        schema
    }
}

#[cfg(test)]
mod tests;
