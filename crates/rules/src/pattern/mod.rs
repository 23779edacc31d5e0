//! The patterns of `matches`, and what they cost.
//!
//! A lazy automaton is stepped by hand. A byte along a known transition is cheap, and working out a
//! new one is not. Each assessment starts with none known, so it is charged the same every time.

mod re2;

use std::{collections::HashMap, sync::Arc};

use regex_automata::{
    Anchored,
    hybrid::{
        LazyStateID,
        dfa::{Cache, DFA},
    },
    nfa::thompson::{self, WhichCaptures},
    util::start,
};
use regex_syntax::hir::{Dot, Hir, Look, Repetition};

use crate::{
    budget::{Budget, Failure, Outcome, fail},
    correction::Correction,
};

/// Of the compiled form.
const MAX_WRITTEN_BYTES: usize = 10 << 20;
const MAX_COMPUTED_BYTES: usize = 1 << 20;
const MAX_COMPUTED_SOURCE: usize = 10_000;
/// Of compiling a computed pattern: at the least, and for each of its bytes.
const COMPILE_STEPS: usize = 20_000;
const COMPILE_STEPS_PER_BYTE: usize = 200;
const MATCH_STEPS: usize = 8;
const MATCHED_BYTES_PER_STEP: usize = 4;

/// The patterns that are written in a set of rules, compiled.
#[derive(Debug, Default)]
pub(crate) struct Patterns(HashMap<String, Arc<DFA>>);

impl Patterns {
    /// Gives a correction if the `regex` crate, which read patterns in the first release, differs.
    pub(crate) fn add(&mut self, source: &str) -> Result<Option<Correction>, String> {
        let meaning = re2::translate(source)?.parse()?;
        let is_unchanged = regex_syntax::parse(source).is_ok_and(|former| former == meaning);
        if !self.0.contains_key(source) {
            self.0.insert(source.into(), compile(meaning, MAX_WRITTEN_BYTES)?);
        }
        Ok((!is_unchanged).then_some(Correction::WrittenPattern))
    }
}

fn compile(meaning: Hir, max_bytes: usize) -> Result<Arc<DFA>, String> {
    // The search is anchored, and skips whole characters, or `\B` would match inside one.
    let meaning = if meaning.properties().look_set_prefix().contains(Look::Start) {
        meaning
    } else {
        let any = Box::new(Hir::dot(Dot::AnyChar));
        let skip = Hir::repetition(Repetition { min: 0, max: None, greedy: false, sub: any });
        Hir::concat(vec![skip, meaning])
    };
    let config =
        thompson::Config::new().which_captures(WhichCaptures::None).nfa_size_limit(Some(max_bytes));
    let too_large = || format!("compiled, it is past the limit of {} MiB", max_bytes >> 20);
    let nfa = thompson::Compiler::new().configure(config).build_from_hir(&meaning);
    DFA::builder()
        .configure(DFA::config().skip_cache_capacity_check(true))
        .build_from_nfa(nfa.map_err(|_| too_large())?)
        .map(Arc::new)
        .map_err(|_| too_large())
}

fn compile_computed(source: &str, budget: &mut Budget) -> Outcome<Arc<DFA>> {
    if source.len() > MAX_COMPUTED_SOURCE {
        return fail("a computed pattern is past the limit of 10,000 bytes");
    }
    // The cause could quote an argument.
    let invalid = |_| Failure::Error("a computed pattern is not valid RE2".into());
    budget.spend(COMPILE_STEPS + source.len() * COMPILE_STEPS_PER_BYTE)?;
    let translation = re2::translate(source).map_err(invalid)?;
    budget.spend(translation.steps())?;
    let compiled = compile(translation.parse().map_err(invalid)?, MAX_COMPUTED_BYTES);
    let size = compiled.as_ref().map_or(MAX_COMPUTED_BYTES, |dfa| dfa.get_nfa().memory_usage());
    budget.spend(2 * size)?;
    compiled.map_err(|why| Failure::Error(format!("a computed pattern is too large: {why}")))
}

/// The patterns that one assessment has used. Each byte that they hold has cost it a step.
pub(crate) struct Matchers<'a> {
    written: &'a Patterns,
    used: HashMap<String, Matcher>,
}

impl<'a> Matchers<'a> {
    pub(crate) fn new(written: &'a Patterns) -> Self {
        Self { written, used: HashMap::new() }
    }

    pub(crate) fn is_match(
        &mut self,
        source: &str,
        text: &str,
        budget: &mut Budget,
    ) -> Outcome<bool> {
        budget.spend(MATCH_STEPS + source.len() / 16)?;
        if let Some(matcher) = self.used.get_mut(source) {
            return matcher.is_match(text, budget);
        }
        let dfa = match self.written.0.get(source) {
            Some(dfa) => dfa.clone(),
            None => compile_computed(source, budget)?,
        };
        let cache = dfa.create_cache();
        budget.spend(cache.memory_usage())?;
        let matcher = Matcher { dfa, cache, largest_state: 0 };
        self.used.entry(source.into()).or_insert(matcher).is_match(text, budget)
    }
}

struct Matcher {
    dfa: Arc<DFA>,
    cache: Cache,
    /// In bytes. A new transition takes time in proportion to the two states that it joins.
    largest_state: usize,
}

fn gave_up<E>(_: E) -> Failure {
    Failure::Error("a pattern could not be matched".into())
}

impl Matcher {
    fn is_match(&mut self, text: &str, budget: &mut Budget) -> Outcome<bool> {
        let start = start::Config::new().anchored(Anchored::Yes);
        let mut state = self.grow(budget, |dfa, cache| dfa.start_state(cache, &start))?;
        for piece in text.as_bytes().chunks(256) {
            budget.spend(piece.len() / MATCHED_BYTES_PER_STEP)?;
            for byte in piece {
                // Only a match and a dead end are tagged, and either is the answer.
                if state.is_tagged() {
                    return Ok(state.is_match());
                }
                let known = self.dfa.next_state_untagged(&self.cache, state, *byte);
                state = if known.is_unknown() { self.learn(state, *byte, budget)? } else { known };
            }
        }
        if !state.is_tagged() {
            state = self.grow(budget, |dfa, cache| dfa.next_eoi_state(cache, state))?;
        }
        Ok(state.is_match())
    }

    fn learn(&mut self, from: LazyStateID, byte: u8, budget: &mut Budget) -> Outcome<LazyStateID> {
        budget.spend(self.largest_state)?;
        self.grow(budget, |dfa, cache| dfa.next_state(cache, from, byte))
    }

    /// Takes a transition that may add a state, and pays for that.
    fn grow<E>(
        &mut self,
        budget: &mut Budget,
        transition: impl FnOnce(&DFA, &mut Cache) -> Result<LazyStateID, E>,
    ) -> Outcome<LazyStateID> {
        let before = self.cache.memory_usage();
        let state = transition(&self.dfa, &mut self.cache).map_err(gave_up)?;
        let added = self.cache.memory_usage().saturating_sub(before);
        self.largest_state = self.largest_state.max(added);
        budget.spend(added)?;
        Ok(state)
    }
}
