//! A target that is a program.

use std::collections::{BTreeMap, BTreeSet};

use pawl_control::{Cause, Values};
use pawl_gate::{Claim, Effect, Executor, Observation, Target, async_trait};
use serde_json::json;

use crate::{
    Program,
    program::Ended,
    wire::{self, MARGIN},
};

/// Runs a program for each effect, with the effect's document on standard input.
///
/// It is contained: a program can outlive the gate, so not finding its effect proves nothing.
#[derive(Debug, Clone)]
#[must_use]
pub struct CommandTarget {
    apply: Program,
    observe: Option<Program>,
    no_effect: Vec<i32>,
    is_together: bool,
    is_tool: bool,
}

impl CommandTarget {
    /// Exit 0 is success, and any other ending unknown.
    pub fn new(apply: Program) -> Self {
        Self { apply, observe: None, no_effect: Vec::new(), is_together: false, is_tool: false }
    }

    /// A program that changes nothing, and prints the present values as one JSON object by field.
    pub fn observed_by(self, observe: Program) -> Self {
        Self { observe: Some(observe), ..self }
    }

    /// Exit codes by which the program promises that it changed nothing.
    pub fn no_effect(self, codes: impl IntoIterator<Item = i32>) -> Self {
        let mut no_effect = Vec::from_iter(codes);
        no_effect.sort_unstable();
        Self { no_effect, ..self }
    }

    /// Promises that the program makes all of a document's `changes`, and not only the first.
    pub fn together(self) -> Self {
        Self { is_together: true, ..self }
    }

    /// For a tool: the document has `tool` and `arguments`, and the program's output is the result.
    pub fn for_tool(self) -> Self {
        Self { is_tool: true, ..self }
    }

    async fn run(&self, document: &[u8]) -> Observation {
        match self.apply.run(document).await {
            Ended::NeverStarted(why) => Observation::NotSubmitted(why),
            Ended::Exited { status, stdout, .. } if status.success() => {
                Observation::Done(self.is_tool.then(|| wire::result(&stdout)).flatten())
            }
            Ended::Exited { status, story, .. }
                if status.code().is_some_and(|code| self.no_effect.contains(&code)) =>
            {
                Observation::NoEffect(story)
            }
            Ended::Exited { story, .. } | Ended::Lost(story) => Observation::Unknown(story),
        }
    }

    fn programs(&self) -> impl Iterator<Item = &Program> {
        [&self.apply].into_iter().chain(&self.observe)
    }
}

#[async_trait]
impl Executor for CommandTarget {
    fn target(&self) -> Target {
        let programs =
            Vec::from_iter(self.programs().map(|it| (&it.arguments, BTreeSet::from_iter(&it.env))));
        let target = Target::new(format!("command {:.1900}", self.apply.description()))
            .settings(&json!({ "programs": programs, "no_effect": self.no_effect }))
            .timeout(
                self.programs()
                    .map(|it| it.timeout)
                    .max()
                    .unwrap_or_default()
                    .saturating_add(MARGIN),
            )
            .local();
        if self.is_together { target.together() } else { target }
    }

    fn ready(&self) -> Result<(), Cause> {
        Ok(self.programs().try_for_each(Program::ready)?)
    }

    async fn dispatch(&self, _: Claim, effect: &Effect) -> Observation {
        self.run(&match self.is_tool {
            true => wire::call(effect.id.subject().name(), &effect.arguments, Some(effect)),
            false => wire::document(effect),
        })
        .await
    }

    async fn pass(&self, tool: &str, arguments: &str) -> Observation {
        self.run(&wire::call(tool, &arguments, None)).await
    }

    async fn observe(&self) -> Result<Option<Values>, Cause> {
        let Some(program) = &self.observe else { return Ok(None) };
        wire::values(&program.output().await?, &BTreeMap::new()).map(Some)
    }
}
