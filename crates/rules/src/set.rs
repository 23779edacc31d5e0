//! Compiled rules, and how their verdicts combine.

use std::{
    cmp::Reverse,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, LazyLock},
    thread,
};

use cel::{Context, Env, IdedExpr, Value};
use pawl_control::{Assessment, Digest, Risk};
use serde_json::json;

use crate::{
    Fault, Part, Rule, RuleError,
    check::{self, Problem, Scope},
};

const MAX_BYTES: usize = 4_096;
const MAX_DEPTH: u16 = 24;
/// Unoptimised, the parser takes hundreds of kilobytes of stack for each level.
const PARSER_STACK: usize = 64 << 20;

static ENV: LazyLock<Arc<Env>> = LazyLock::new(|| Arc::new(Env::stdlib()));

#[derive(Debug, Clone)]
pub(crate) struct RuleSet(Arc<[(Rule, IdedExpr)]>);

impl RuleSet {
    /// `scope` says what a rule's condition may name.
    pub(crate) fn compile<'a>(
        rules: &[Rule],
        scope: impl Fn(&Rule) -> Result<Scope<'a>, Problem> + Sync,
    ) -> Result<Self, RuleError> {
        let compile_all = || {
            let (mut compiled, mut faults) = (Vec::new(), Vec::new());
            for (index, rule) in rules.iter().enumerate() {
                let mut fault = |part, Problem(message, help)| {
                    faults.push(Fault { rule: index, part, message, help })
                };
                verdict_problems(rule).into_iter().for_each(|(part, problem)| fault(part, problem));
                match (scope(rule), parse(&rule.when)) {
                    (Err(problem), _) => fault(Part::Field, problem),
                    (_, Err(problem)) => fault(Part::When, problem),
                    (Ok(scope), Ok(condition)) => {
                        check::condition(&condition, scope)
                            .into_iter()
                            .for_each(|problem| fault(Part::When, problem));
                        compiled.push((rule.clone(), condition));
                    }
                }
            }
            if faults.is_empty() { Ok(Self(compiled.into())) } else { Err(RuleError(faults)) }
        };
        thread::scope(|threads| {
            thread::Builder::new()
                .stack_size(PARSER_STACK)
                .spawn_scoped(threads, compile_all)
                .ok()?
                .join()
                .ok()
        })
        .unwrap_or_else(|| {
            let (message, help) =
                ("the rules could not be compiled".into(), "simplify their conditions".into());
            Err(RuleError(vec![Fault { rule: 0, part: Part::Whole, message, help }]))
        })
    }

    /// A digest of what the rules say, whatever their spacing.
    pub(crate) fn revision(&self, default_risk: Risk) -> String {
        let meaning = |(rule, _): &(Rule, _)| {
            json!([rule.field, unspaced(&rule.when), rule.deny, rule.risk, rule.reason])
        };
        Digest::of_json(&json!([default_risk, Vec::from_iter(self.0.iter().map(meaning))]))
            .to_string()
    }

    /// `variables` is called only if some rule applies.
    pub(crate) fn assess<const N: usize>(
        &self,
        field: Option<&str>,
        variables: impl FnOnce() -> [(&'static str, Value); N],
        default_risk: Risk,
    ) -> Assessment {
        let applies = |(_, (rule, _)): &(usize, &(Rule, _))| {
            rule.field.is_none() || rule.field.as_deref() == field
        };
        let mut rules = self.0.iter().enumerate().filter(applies).peekable();
        let mut context = Context::with_env(ENV.clone());
        if rules.peek().is_some() {
            variables()
                .into_iter()
                .for_each(|(name, value)| context.add_variable_from_value(name, value));
        }
        let (mut matched, mut failed) = (Vec::new(), None);
        for (index, (rule, condition)) in rules {
            match catch_unwind(AssertUnwindSafe(|| context.resolve(condition))) {
                Ok(Ok(Value::Bool(holds))) => matched.extend(holds.then_some(rule)),
                Ok(Err(error)) => drop(failed.get_or_insert((index, error.to_string()))),
                _ => drop(failed.get_or_insert((index, "it gave neither true nor false".into()))),
            }
        }

        let denies = matched.iter().any(|rule| rule.deny.is_some());
        if let Some((index, why)) = failed.filter(|_| !denies) {
            return Assessment::deny(
                "RULE_FAILED",
                Risk::High,
                format!("Rule {} failed, so it denies: {why:.180}", index + 1),
            );
        }
        matched.retain(|rule| rule.deny.is_some() == denies);
        matched.sort_by_key(|rule| Reverse(risk_of(rule)));
        match matched.split_first() {
            Some((first, rest)) => rest
                .iter()
                .take(7)
                .fold(verdict(first), |all, rule| all.with_reason(rule.reason.clone())),
            None => Assessment::allow(default_risk, "No rule matches, so the default risk holds."),
        }
    }
}

fn risk_of(rule: &Rule) -> Risk {
    rule.risk.unwrap_or(Risk::High)
}

fn verdict(rule: &Rule) -> Assessment {
    match &rule.deny {
        Some(code) => Assessment::deny(code.clone(), risk_of(rule), rule.reason.clone()),
        None => Assessment::allow(risk_of(rule), rule.reason.clone()),
    }
}

fn verdict_problems(rule: &Rule) -> Vec<(Part, Problem)> {
    let mut problems = Vec::new();
    if rule.deny.is_none() && rule.risk.is_none() {
        problems.push((
            Part::Whole,
            Problem::new("this rule decides nothing", "give it a risk, or a code to deny with"),
        ));
    }
    if let Some(code) = rule
        .deny
        .clone()
        .filter(|code| !Assessment::deny(code.clone(), Risk::Low, "-").is_well_formed())
    {
        let help = format!(
            "write it like {:.64}",
            code.to_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_")
        );
        problems.push((
            Part::Deny,
            Problem::new(
                "a code is a capital, then up to 63 capitals, digits and underscores",
                help,
            ),
        ));
    }
    if !Assessment::allow(Risk::Low, rule.reason.clone()).is_well_formed() {
        problems.push((
            Part::Reason,
            Problem::new("a reason has 1 to 240 characters", "say why in one sentence"),
        ));
    }
    problems
}

fn parse(source: &str) -> Result<IdedExpr, Problem> {
    if source.len() > MAX_BYTES {
        return Err(Problem::new(
            "a condition has at most 4,096 bytes",
            "split it into several rules",
        ));
    }
    ENV.parser().max_recursion_depth(MAX_DEPTH).parse(source).map_err(|errors| {
        let first = errors.errors.first().map(|error| format!(" at column {}: {:.200}", error.pos.1, error.msg));
        let help = "write CEL such as proposed > 4 && values.channel == 'production', nested at most 24 deep";
        Problem::new(format!("this is not valid CEL{}", first.unwrap_or_default()), help)
    })
}

/// `source` without the white space that means nothing. Where quoting is not plain, all of it stays.
fn unspaced(source: &str) -> String {
    if ["\\", "'''", "\"\"\"", "//", "`"].iter().any(|mark| source.contains(mark)) {
        return source.trim().replace("\r\n", "\n");
    }
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let (mut text, mut quote, mut gap) = (String::new(), None, false);
    for c in source.chars() {
        if quote.is_none() && c.is_whitespace() {
            gap = true;
            continue;
        }
        if std::mem::take(&mut gap) && is_word(c) && text.ends_with(is_word) {
            text.push(' ');
        }
        quote = match quote {
            None => Some(c).filter(|c| matches!(c, '\'' | '"')),
            open => open.filter(|open| *open != c),
        };
        text.push(c);
    }
    text
}
