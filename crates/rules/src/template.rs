//! A value that is built from a call.

use std::sync::Arc;

use serde_json::Value as Json;

use crate::{
    BodyError,
    check::ARGUMENTS,
    expression::Expression,
    types::{Texts, Type},
};

/// JSON that is built in CEL from a call's `tool`, `args` and `agent`.
#[derive(Debug, Clone)]
pub struct Template(Arc<Expression>);

impl Template {
    /// Compiles `source`. `example` shows what is wanted, for when it is no CEL.
    pub fn compile(source: &str, example: &str) -> Result<Self, BodyError> {
        Self::over(Type::TEXT, source, example)
    }

    /// The same, where `tool` is one of these.
    pub fn for_tools(tools: &[&str], source: &str, example: &str) -> Result<Self, BodyError> {
        Self::over(Type::Text(Texts::Choices(tools.into())), source, example)
    }

    fn over(tool: Type<'_>, source: &str, example: &str) -> Result<Self, BodyError> {
        let scope = vec![("tool", tool), (ARGUMENTS, Type::Any), ("agent", Type::TEXT)];
        Ok(Self(Arc::new(Expression::compile(source, scope, false, example)?)))
    }

    /// Names this version of it, whatever its spacing.
    pub fn revision(&self) -> &str {
        &self.0.source
    }

    /// What it gives for one call, or why it gives nothing. That quotes no argument.
    pub fn build(&self, tool: &str, args: &Json, agent: &str) -> Result<Json, String> {
        let variables = vec![Some(tool.into()), Some(args.into()), Some(agent.into())];
        self.0.json(variables).map_err(|why| why.to_string())
    }
}
