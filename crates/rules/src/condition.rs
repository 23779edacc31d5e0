//! A grant's condition. It sees only what an export can hold, so that an audit can check it.

use std::{
    collections::HashMap,
    sync::{Arc, LazyLock, Mutex, PoisonError},
};

use pawl_control::FieldChange;
use serde_json::{Value as Json, json};

use crate::{
    BodyError,
    check::ARGUMENTS,
    expression::Expression,
    types::{Scope, Texts, Type},
};

const EXAMPLE: &str = "under(args.path, '/srv/docs')";
const MAX_KEPT: usize = 2_000;

/// Compiling takes a thousand times as long as running, and a source always compiles alike.
static COMPILED: LazyLock<Mutex<HashMap<String, Condition>>> = LazyLock::new(Mutex::default);

/// CEL over `agent`, with a call's `tool` and `args`, or a change's `field`, `previous` and `proposed`.
#[derive(Debug, Clone)]
pub struct Condition(Arc<Expression>);

fn scope(tool: Option<Type<'_>>, has_changes: bool) -> Scope<'_> {
    let mut scope = vec![("agent", Type::TEXT)];
    scope.extend(tool.into_iter().flat_map(|tool| [("tool", tool), (ARGUMENTS, Type::Any)]));
    if has_changes {
        scope.extend([("field", Type::TEXT), ("previous", Type::Any), ("proposed", Type::Any)]);
    }
    scope
}

impl Condition {
    /// Checks `source` for a grant of these tools, and of scenarios if it has any.
    pub fn check(source: &str, tools: &[&str], has_scenarios: bool) -> Result<(), BodyError> {
        let tool = (!tools.is_empty()).then(|| Type::Text(Texts::Choices(tools.to_vec())));
        Ok(Expression::compile(source, scope(tool, has_scenarios), true, EXAMPLE).map(drop)?)
    }

    /// The condition, unless it cannot be compiled.
    pub fn of(source: &str) -> Option<Self> {
        let kept = || COMPILED.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = kept().get(source) {
            return Some(known.clone());
        }
        let compiled = Expression::compile(source, scope(Some(Type::TEXT), true), true, EXAMPLE);
        let (condition, mut kept) = (Self(Arc::new(compiled.ok()?)), kept());
        if kept.len() >= MAX_KEPT {
            kept.clear();
        }
        kept.insert(source.into(), condition.clone());
        Some(condition)
    }

    /// Whether it holds for a call. One that fails does not.
    pub fn admits_call(&self, agent: &str, tool: &str, args: &Json) -> bool {
        self.0.holds(vec![
            Some(agent.into()),
            Some(tool.into()),
            Some(args.into()),
            None,
            None,
            None,
        ])
    }

    /// The same, for one field of a change.
    pub fn admits_change(&self, agent: &str, change: &FieldChange) -> bool {
        let (before, after) = (json!(change.before), json!(change.after));
        let moved = [change.field.as_str().into(), (&before).into(), (&after).into()].map(Some);
        self.0.holds([Some(agent.into()), None, None].into_iter().chain(moved).collect())
    }
}
