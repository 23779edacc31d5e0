//! The arguments of one call, built from those of another.

use std::sync::Arc;

use serde_json::Value as Json;

use crate::{
    BodyError,
    check::{self, ARGUMENTS},
    eval::Evaluator,
    pattern::Patterns,
    problem::Problem,
    set::{parse, unspaced, with_stack_to_parse},
    tree::{self, Node},
    types::Type,
};

/// JSON that is built in CEL from a call's `tool`, `args` and `agent`.
#[derive(Debug, Clone)]
pub struct Template(Arc<Compiled>);

#[derive(Debug)]
struct Compiled {
    source: String,
    expression: Node,
    patterns: Patterns,
}

impl Template {
    /// Compiles `source`. `example` shows what is wanted, for when it is no CEL.
    pub fn compile(source: &str, example: &str) -> Result<Self, BodyError> {
        let too_hard =
            || Problem::new("this is CEL that Pawl does not have", "write it more plainly");
        let compile = || {
            let help = format!("write CEL such as {example}, in at most 4,096 bytes");
            let parsed =
                parse(source).map_err(|Problem(message, _)| Problem::new(message, help))?;
            let scope = vec![("tool", Type::TEXT), (ARGUMENTS, Type::Any), ("agent", Type::TEXT)];
            let names = scope.iter().map(|(name, _)| *name).collect();
            let mut patterns = Patterns::default();
            if let Err(problems) = check::expression(&parsed, scope, &mut patterns) {
                return Err(problems.into_iter().next().unwrap_or_else(too_hard));
            }
            let expression = tree::build(&parsed, names).ok_or_else(too_hard)?;
            Ok(Compiled { source: unspaced(source), expression, patterns })
        };
        Ok(Self(Arc::new(with_stack_to_parse(compile).ok_or_else(too_hard)??)))
    }

    /// Names this version of it, whatever its spacing.
    pub fn revision(&self) -> &str {
        &self.0.source
    }

    /// What it gives for one call, or why it gives nothing. That quotes no argument.
    pub fn build(&self, tool: &str, args: &Json, agent: &str) -> Result<Json, String> {
        let variables = vec![Some(tool.into()), Some(args.into()), Some(agent.into())];
        let Compiled { expression, patterns, .. } = &*self.0;
        Evaluator::new(variables, patterns).json(expression).map_err(|why| why.to_string())
    }
}
