//! A grant's condition, in a build that has CEL and in one that has not.

use crate::model::{Content, Subject};

/// Why `source` is no condition for a grant of these subjects, if it is none.
#[cfg(feature = "conditions")]
pub(crate) fn objection<'a>(
    source: &str,
    subjects: impl Iterator<Item = &'a Subject>,
) -> Option<String> {
    let (tools, scenarios): (Vec<_>, Vec<_>) =
        subjects.partition(|it| matches!(it, Subject::Tool(_)));
    let tools = Vec::from_iter(tools.into_iter().map(Subject::name));
    let fault = pawl_rules::Condition::check(source, &tools, !scenarios.is_empty()).err()?;
    Some(format!("{}; {}", fault.message, fault.help))
}

/// Whether it holds for a call, or for every field that a change moves. `None` if this build cannot tell.
#[cfg(feature = "conditions")]
pub(crate) fn holds(
    source: &str,
    agent: &str,
    subject: &Subject,
    content: &Content,
) -> Option<bool> {
    let Some(condition) = pawl_rules::Condition::of(source) else { return Some(false) };
    Some(match (&content.arguments, &content.changes[..]) {
        (Some(arguments), _) => condition.admits_call(agent, subject.name(), arguments),
        (None, []) => false,
        (None, changes) => changes.iter().all(|change| condition.admits_change(agent, change)),
    })
}

#[cfg(not(feature = "conditions"))]
pub(crate) fn objection<'a>(_: &str, _: impl Iterator<Item = &'a Subject>) -> Option<String> {
    Some("this program was built without pawl-gate's feature rules".into())
}

#[cfg(not(feature = "conditions"))]
pub(crate) fn holds(_: &str, _: &str, _: &Subject, _: &Content) -> Option<bool> {
    None
}
