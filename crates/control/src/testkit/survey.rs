//! The policy's answers over a sample of states and values.

use std::fmt;

use super::{Trial, Verdict, samples};
use crate::{Adapter, Assessment, Field, Scalar, Values};

/// Away from the initial state, the fields share this many values, as states and as proposals.
const BREADTH: usize = 512;

/// One field taking one value.
#[derive(Clone)]
pub(super) struct Move<'a> {
    pub(super) field: &'a Field,
    pub(super) value: Scalar,
}

impl fmt::Display for Move<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} = {:.60}", self.field.name(), self.value)
    }
}

struct Probe<'a> {
    /// How the state differs from the initial one.
    context: Option<Move<'a>>,
    values: Values,
    proposal: Move<'a>,
}

impl Probe<'_> {
    fn ask(&self, adapter: &Adapter) -> Option<Assessment> {
        let Move { field, value } = &self.proposal;
        adapter.evaluate(field.name(), self.values.get(field.name())?, value, &self.values).ok()
    }
}

impl fmt::Display for Probe<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.proposal)?;
        self.context.iter().try_for_each(|context| write!(f, " while {context}"))
    }
}

pub(super) struct Survey<'a> {
    adapter: &'a Adapter,
    answers: Vec<(Probe<'a>, Assessment)>,
    /// The survey stops here, so that a panicking policy does not flood the terminal.
    unanswered: Option<Probe<'a>>,
}

impl<'a> Survey<'a> {
    pub(super) fn of(adapter: &'a Adapter) -> Self {
        let samples =
            Vec::from_iter(adapter.fields().iter().map(|field| (field, samples::valid(field))));
        let moves = |each: usize| {
            samples.iter().flat_map(move |(field, values)| {
                values.iter().take(each).map(|value| Move { field, value: value.clone() })
            })
        };
        let (initial, each) = (adapter.initial_values(), BREADTH / samples.len());
        let at_first = moves(usize::MAX).map(|proposal| Probe {
            context: None,
            values: initial.clone(),
            proposal,
        });
        let later = moves(each)
            .filter(|context| context.value != *context.field.initial())
            .flat_map(|context| {
                let values = initial.clone().with(context.field.name(), context.value.clone());
                moves(each).map(move |proposal| Probe {
                    context: Some(context.clone()),
                    values: values.clone(),
                    proposal,
                })
            });

        let mut answers = Vec::new();
        for probe in at_first.chain(later) {
            match probe.ask(adapter) {
                Some(answer) => answers.push((probe, answer)),
                None => return Self { adapter, answers, unanswered: Some(probe) },
            }
        }
        Self { adapter, answers, unanswered: None }
    }

    pub(super) fn totality(&self) -> Trial {
        self.unanswered.as_ref().map_or(Ok(()), |probe| {
            Err(Verdict::Failed(format!("it failed, panicked or was malformed on {probe}")))
        })
    }

    /// Asks everything again backwards, which also finds a policy that remembers its last question.
    pub(super) fn purity(&self) -> Trial {
        let recovered = self.unanswered.as_ref().filter(|probe| probe.ask(self.adapter).is_some());
        let differs = |(probe, first): &&(Probe<'_>, Assessment)| {
            probe.ask(self.adapter).as_ref() != Some(first)
        };
        match recovered.or_else(|| self.answers.iter().rfind(differs).map(|(probe, _)| probe)) {
            Some(probe) => Err(Verdict::Failed(format!("it gave two answers about {probe}"))),
            None if self.answers.is_empty() => Err(Verdict::untried("the policy gave no answer")),
            None => Ok(()),
        }
    }

    /// Two fields, each with a new value, that the policy lets move together from the initial state.
    pub(super) fn first_pair(&self) -> Option<Values> {
        let pairs =
            self.answers.iter().filter(|(_, answer)| answer.allowed()).filter_map(|(probe, _)| {
                let (other, Move { field, value }) = (probe.context.as_ref()?, &probe.proposal);
                let is_pair = other.field.name() != field.name() && value != field.initial();
                is_pair.then(|| {
                    Values::from_iter(
                        [other, &probe.proposal].map(|it| (it.field.name(), it.value.clone())),
                    )
                })
            });
        let initial = self.adapter.initial_values();
        pairs
            .into_iter()
            .find(|pair| self.adapter.assess_values(initial, pair).is_ok_and(|it| it.allowed()))
    }

    /// A real change from the initial state that the policy allows, or else denies.
    pub(super) fn first_move(&self, allowed: bool) -> Option<Move<'a>> {
        self.answers
            .iter()
            .take_while(|(probe, _)| probe.context.is_none())
            .filter(|(_, answer)| answer.allowed() == allowed)
            .map(|(probe, _)| &probe.proposal)
            .find(|proposal| proposal.value != *proposal.field.initial())
            .cloned()
    }
}
