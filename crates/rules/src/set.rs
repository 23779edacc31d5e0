//! Compiled rules, and how their verdicts combine.

use std::{
    cmp::Reverse,
    collections::BTreeSet,
    sync::{Arc, LazyLock},
    thread,
};

use cel::{Env, IdedExpr};
use pawl_control::{Assessment, Digest, Risk};
use serde_json::json;

use crate::{
    Fault, Part, Rule, RuleError, check,
    correction::Correction,
    eval::{Evaluator, Value},
    pattern::Patterns,
    problem::Problem,
    tree::{self, Node},
    types::Scope,
};

const MAX_BYTES: usize = 4_096;
const MAX_DEPTH: u16 = 24;
/// Unoptimised, the parser takes hundreds of kilobytes of stack for each level.
const PARSER_STACK: usize = 64 << 20;

static ENV: LazyLock<Env> = LazyLock::new(Env::stdlib);

#[derive(Debug, Clone)]
pub(crate) struct RuleSet {
    rules: Arc<[Compiled]>,
    patterns: Arc<Patterns>,
}

#[derive(Debug)]
struct Compiled {
    rule: Rule,
    condition: Node,
    corrections: BTreeSet<Correction>,
}

impl Compiled {
    fn new(rule: &Rule, scope: Scope<'_>, patterns: &mut Patterns) -> Result<Self, Vec<Problem>> {
        let parsed = parse(&rule.when).map_err(|problem| vec![problem])?;
        let variables = scope.iter().map(|(name, _)| *name).collect();
        let corrections = check::condition(&parsed, scope, patterns)?;
        let condition = tree::build(&parsed, variables).ok_or_else(|| {
            vec![Problem::new("this is CEL that rules do not have", "write it more plainly")]
        })?;
        Ok(Self { rule: rule.clone(), condition, corrections })
    }
}

impl RuleSet {
    /// `scope` says what a rule's condition may name. Values are later given in its order.
    pub(crate) fn compile<'a>(
        rules: &[Rule],
        scope: impl Fn(&Rule) -> Result<Scope<'a>, Problem> + Sync,
    ) -> Result<Self, RuleError> {
        let compile_all = || {
            let mut compiled = Vec::new();
            let mut patterns = Patterns::default();
            let mut faults = Vec::new();
            for (index, rule) in rules.iter().enumerate() {
                let mut fault = |part, Problem(message, help)| {
                    faults.push(Fault { rule: index, part, message, help })
                };
                verdict_problems(rule).into_iter().for_each(|(part, problem)| fault(part, problem));
                match scope(rule).map(|scope| Compiled::new(rule, scope, &mut patterns)) {
                    Ok(Ok(rule)) => compiled.push(rule),
                    Ok(Err(problems)) => problems.into_iter().for_each(|it| fault(Part::When, it)),
                    Err(problem) => fault(Part::Field, problem),
                }
            }
            if !faults.is_empty() {
                return Err(RuleError(faults));
            }
            Ok(Self { rules: compiled.into(), patterns: Arc::new(patterns) })
        };
        with_stack_to_parse(compile_all).unwrap_or_else(|| {
            let (message, help) =
                ("the rules could not be compiled".into(), "simplify their conditions".into());
            Err(RuleError(vec![Fault { rule: 0, part: Part::Whole, message, help }]))
        })
    }

    /// A digest of what the rules say, whatever their spacing.
    pub(crate) fn revision(&self, default_risk: Risk) -> String {
        let meaning = |Compiled { rule, corrections, .. }: &Compiled| {
            let mut meaning = vec![
                json!(rule.field),
                json!(unspaced(&rule.when)),
                json!(rule.deny),
                json!(rule.risk),
                json!(rule.reason),
            ];
            meaning.extend(corrections.iter().map(|correction| json!(correction.tag())));
            meaning
        };
        Digest::of_json(&json!([default_risk, Vec::from_iter(self.rules.iter().map(meaning))]))
            .to_string()
    }

    /// A sentence for each rule that a correction gave a new meaning.
    pub(crate) fn corrections(&self) -> Vec<String> {
        let corrected = self.rules.iter().zip(1..).filter(|(it, _)| !it.corrections.is_empty());
        let sentences = corrected.map(|(compiled, number): (_, usize)| {
            let clauses = Vec::from_iter(compiled.corrections.iter().map(|it| it.clause()));
            format!("rule {number} {}", clauses.join("; and it "))
        });
        sentences.collect()
    }

    pub(crate) fn rules(&self) -> impl Iterator<Item = &Rule> {
        self.rules.iter().map(|compiled| &compiled.rule)
    }

    /// Whether the rule with this index is false, whatever the variables are that have no value.
    pub(crate) fn is_surely_false(&self, index: usize, known: Vec<Option<Value<'_>>>) -> bool {
        let mut evaluator = Evaluator::new(known, &self.patterns);
        self.rules.get(index).is_some_and(|it| matches!(evaluator.holds(&it.condition), Ok(false)))
    }

    /// `variables` is called only if some rule applies.
    pub(crate) fn assess<'a>(
        &'a self,
        field: Option<&str>,
        variables: impl Fn() -> Vec<Option<Value<'a>>>,
        default_risk: Risk,
    ) -> Assessment {
        let mut evaluator = None;
        let mut matched = Vec::new();
        let mut failed = None;
        for (index, Compiled { rule, condition, .. }) in self.rules.iter().enumerate() {
            if rule.field.is_some() && rule.field.as_deref() != field {
                continue;
            }
            let evaluator =
                evaluator.get_or_insert_with(|| Evaluator::new(variables(), &self.patterns));
            match evaluator.holds(condition) {
                Ok(true) => matched.push(rule),
                Ok(false) => {}
                Err(why) => drop(failed.get_or_insert((index, why))),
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

/// `None` if the work panicked, or could not be started.
pub(crate) fn with_stack_to_parse<T: Send>(work: impl FnOnce() -> T + Send) -> Option<T> {
    thread::scope(|threads| {
        thread::Builder::new()
            .stack_size(PARSER_STACK)
            .spawn_scoped(threads, work)
            .ok()?
            .join()
            .ok()
    })
}

pub(crate) fn parse(source: &str) -> Result<IdedExpr, Problem> {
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
pub(crate) fn unspaced(source: &str) -> String {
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
