//! One CEL expression that stands alone, outside any rule.

use crate::{
    budget::Outcome,
    check,
    eval::{Evaluator, Value},
    pattern::Patterns,
    problem::Problem,
    set::{parse, unspaced, with_stack_to_parse},
    tree::{self, Node},
    types::Scope,
};

#[derive(Debug)]
pub(crate) struct Expression {
    /// Without the white space that means nothing.
    pub(crate) source: String,
    node: Node,
    patterns: Patterns,
}

impl Expression {
    /// `example` shows what is wanted, for when it is no CEL.
    pub(crate) fn compile(
        source: &str,
        scope: Scope<'_>,
        is_condition: bool,
        example: &str,
    ) -> Result<Self, Problem> {
        let too_hard =
            || Problem::new("this is CEL that Pawl does not have", "write it more plainly");
        let compile = || {
            let help = format!("write CEL such as {example}, in at most 4,096 bytes");
            let parsed =
                parse(source).map_err(|Problem(message, _)| Problem::new(message, help))?;
            let (names, mut patterns) =
                (scope.iter().map(|(name, _)| *name).collect(), Patterns::default());
            let checked = match is_condition {
                true => check::condition(&parsed, scope, &mut patterns).map(drop),
                false => check::expression(&parsed, scope, &mut patterns),
            };
            checked.map_err(|problems| problems.into_iter().next().unwrap_or_else(too_hard))?;
            let node = tree::build(&parsed, names).ok_or_else(too_hard)?;
            Ok(Self { source: unspaced(source), node, patterns })
        };
        with_stack_to_parse(compile).ok_or_else(too_hard)?
    }

    /// `variables` are in the order of its scope.
    pub(crate) fn json<'a>(
        &'a self,
        variables: Vec<Option<Value<'a>>>,
    ) -> Outcome<serde_json::Value> {
        Evaluator::new(variables, &self.patterns).json(&self.node)
    }

    pub(crate) fn holds<'a>(&'a self, variables: Vec<Option<Value<'a>>>) -> bool {
        matches!(Evaluator::new(variables, &self.patterns).holds(&self.node), Ok(true))
    }
}
