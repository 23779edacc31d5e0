//! Compiled rules, and how their verdicts combine.

use std::{
    cmp::Reverse,
    collections::BTreeSet,
    sync::{Arc, LazyLock},
    thread,
};

use cel::{Env, IdedExpr};
use pawl_control::{Assessment, Digest, Risk, Ruling};
use serde_json::json;

use crate::{
    Fault, Part, Rule, RuleError, check,
    clock::{TIME, Zone},
    correction::Correction,
    eval::{Evaluator, Value},
    pattern::Patterns,
    problem::Problem,
    tree::{self, Node},
    types::{Scope, Type},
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
    pub(crate) zone: Zone,
}

#[derive(Debug)]
struct Compiled {
    rule: Rule,
    condition: Node,
    corrections: BTreeSet<Correction>,
    is_timed: bool,
}

impl Compiled {
    fn new(
        rule: &Rule,
        mut scope: Scope<'_>,
        patterns: &mut Patterns,
    ) -> Result<Self, Vec<Problem>> {
        let parsed = parse(&rule.when).map_err(|problem| vec![problem])?;
        let is_timed = rule.when.contains(TIME)
            && check::condition(&parsed, scope.clone(), &mut Patterns::default()).is_err();
        scope.push((TIME, Type::Time));
        let variables = scope.iter().map(|(name, _)| *name).collect();
        let corrections = check::condition(&parsed, scope, patterns)?;
        let condition = tree::build(&parsed, variables).ok_or_else(|| {
            vec![Problem::new("this is CEL that rules do not have", "write it more plainly")]
        })?;
        Ok(Self { rule: rule.clone(), condition, corrections, is_timed })
    }
}

impl RuleSet {
    /// `scope` says what a rule's condition may name, beside `time`. Values are later given in its order.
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
            Ok(Self { rules: compiled.into(), patterns: Arc::new(patterns), zone: Zone::default() })
        };
        with_stack_to_parse(compile_all).unwrap_or_else(|| {
            let (message, help) =
                ("the rules could not be compiled".into(), "simplify their conditions".into());
            Err(RuleError(vec![Fault { rule: 0, part: Part::Whole, message, help }]))
        })
    }

    /// A digest of what the rules say, whatever their spacing.
    pub(crate) fn revision(&self, default_risk: Risk) -> String {
        let meaning = |Compiled { rule, corrections, is_timed, .. }: &Compiled| {
            let mut meaning = vec![
                json!(rule.field),
                json!(unspaced(&rule.when)),
                json!(rule.deny),
                json!(rule.risk),
                json!(rule.reason),
            ];
            meaning.extend(corrections.iter().map(|correction| json!(correction.tag())));
            // A rule that has none of these keeps the revision that it has without them.
            if rule.approvers.is_some() || rule.passes || rule.is_repeatable || *is_timed {
                let zone = is_timed.then(|| self.zone.name());
                meaning.push(json!([rule.approvers, rule.passes, rule.is_repeatable, zone]));
            }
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

    pub(crate) fn is_timed(&self) -> bool {
        self.rules.iter().any(|compiled| compiled.is_timed)
    }

    /// Whether the rule with this index is false, whatever the variables are that have no value.
    pub(crate) fn is_surely_false(&self, index: usize, mut known: Vec<Option<Value<'_>>>) -> bool {
        known.push(None);
        let mut evaluator = Evaluator::new(known, &self.patterns);
        self.rules.get(index).is_some_and(|it| matches!(evaluator.holds(&it.condition), Ok(false)))
    }

    /// `variables` is called only if some rule applies.
    pub(crate) fn judge<'a>(
        &'a self,
        field: Option<&str>,
        variables: impl Fn() -> Vec<Option<Value<'a>>>,
        default_risk: Risk,
        when: When,
    ) -> Ruling {
        let variables = || {
            let time = match when {
                When::At(unix_ms) if self.is_timed() => self.zone.time(unix_ms),
                _ => None,
            };
            variables().into_iter().chain([time]).collect()
        };
        let mut evaluator = None;
        let mut matched = Vec::new();
        let mut failed = None;
        for (index, Compiled { rule, condition, is_timed, .. }) in self.rules.iter().enumerate() {
            let is_elsewhere = rule.field.is_some() && rule.field.as_deref() != field;
            if is_elsewhere || (*is_timed && when == When::Ignored) {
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
            let reason = format!("Rule {} failed, so it denies: {why:.180}", index + 1);
            return Assessment::deny("RULE_FAILED", Risk::High, reason).into();
        }
        matched.retain(|rule| rule.deny.is_some() == denies);
        combine(matched, default_risk)
    }
}

/// The time at which rules are asked.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum When {
    At(i64),
    /// A rule that needs it fails.
    Unknown,
    /// Rules that read it are left to whoever asks them later.
    Ignored,
}

/// The assessment of a ruling, for a caller who would take no notice of its approvers.
pub(crate) fn alone(ruling: Ruling) -> Assessment {
    match ruling.approvers {
        Some(_) if ruling.assessment.allowed() => Assessment::deny(
            "RULE_FAILED",
            Risk::High,
            "A rule names approvers, which only a gate can hold to.",
        ),
        _ => ruling.assessment,
    }
}

/// `matched` all deny, or none does.
fn combine(mut matched: Vec<&Rule>, default_risk: Risk) -> Ruling {
    let passes =
        matched.iter().any(|rule| rule.passes) && !matched.iter().any(|rule| rule.restricts());
    // A pass that was overruled says nothing true of this call.
    matched.retain(|rule| passes || !rule.passes);
    let risk_of = |rule: &Rule| rule.risk.or(rule.deny.as_ref().map(|_| Risk::High));
    matched.sort_by_key(|rule| Reverse(risk_of(rule)));
    let Some((first, rest)) = matched.split_first() else {
        return Assessment::allow(default_risk, "No rule matches, so the default risk holds.")
            .into();
    };
    let (risk, reason) = (risk_of(first).unwrap_or(default_risk), first.reason.clone());
    let verdict = match &first.deny {
        Some(code) => Assessment::deny(code.clone(), risk, reason),
        None => Assessment::allow(risk, reason),
    };
    let assessment =
        rest.iter().take(7).fold(verdict, |all, rule| all.with_reason(rule.reason.clone()));
    let is_repeatable = matched.iter().any(|rule| rule.is_repeatable);
    let mut ruling = Ruling { assessment, approvers: None, passes, is_repeatable };
    matched
        .iter()
        .filter_map(|rule| rule.approvers.as_ref())
        .for_each(|names| ruling.narrow(names));
    ruling
}

fn verdict_problems(rule: &Rule) -> Vec<(Part, Problem)> {
    let mut problems = Vec::new();
    let whole = |message, help| (Part::Whole, Problem::new(message, help));
    if rule.passes && (rule.restricts() || rule.is_repeatable) {
        problems
            .push(whole("a rule that passes a call can say nothing else of it", "split it in two"));
    }
    if rule.approvers.as_ref().is_some_and(BTreeSet::is_empty) {
        problems
            .push(whole("this rule names no approver", "name one, or give it a code to deny with"));
    }
    if !rule.restricts() && !rule.passes && !rule.is_repeatable {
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
