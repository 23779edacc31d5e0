//! What is particular to proposing a call: its verdict, its preview, and what is kept of it.

use std::borrow::Cow;

use pawl_control::Assessment;
use serde_json::Value;

use super::plan::Step;
use crate::{
    access,
    format::{Feature, keys},
    lapse,
    model::{
        Agent, CheckedIntent, Content, Preview, PreviewAnswer, PreviewCall, RequestId, Status,
        Subject,
        arguments::canonical_arguments,
        id::unknown,
        order,
        outline::{CUT_NOTE, LARGE, shorten},
        preview::MAX_ANSWER,
    },
    policy::{CallQuestion, Previewing, ToolRules},
    quota,
    reason::Reason,
    refusal::clip,
    state::{Ending, Peers},
    transaction::{Lapse, Stop, Tx, refuse},
    verdict::{self, Verdict},
};

/// A preview that was just taken.
pub type Previewed = (PreviewCall, PreviewAnswer);

pub(super) fn rules<'a>(tx: &Tx<'a>) -> Result<&'a ToolRules, Stop> {
    Ok(tx.policy()?.tool(tx.subject.name()).ok_or_else(|| unknown(tx.subject))?)
}

/// Assesses the call and then its preview, and puts both into the content. If the preview has yet to
/// be taken, it gives that, and has written nothing.
pub(super) fn assess(
    tx: &mut Tx<'_>,
    checked: &CheckedIntent<'_>,
    arguments: &Value,
    is_lane_free: bool,
    previewed: Option<&Previewed>,
    content: &mut Content,
) -> Result<Result<Verdict, PreviewCall>, Stop> {
    let tool = rules(tx)?;
    let question = CallQuestion {
        tool: &tool.name,
        arguments,
        agent: checked.agent.name(),
        now_ms: tx.now_ms(),
    };
    let (mut verdict, _) = verdict::on_call(tx, &question, tool.judge(&question)?)?;
    if verdict.assessment.allowed() && !is_lane_free && !verdict.is_repeatable {
        let message = "the same call is in flight or its outcome is unknown, and it is never repeated on a guess; wait until that ends";
        return refuse(Reason::Blocked, message);
    }
    if let Some(previewing) = tool.preview.as_ref().filter(|_| verdict.assessment.allowed()) {
        let (call, assessment) = plan(previewing, &question)?;
        if !assessment.allowed() {
            verdict.assessment =
                assessment.with_reason(format!("That holds for its preview, {:.128}.", call.tool));
        } else if let Some((_, answer)) = previewed.filter(|(taken, _)| *taken == call) {
            content.preview = Some(Box::new(preview(previewing, call, answer)?));
        } else {
            return Ok(Err(call));
        }
    }
    verdict.assessment = keep_arguments(tx, checked, arguments, verdict.assessment, content)?;
    Ok(Ok(verdict))
}

/// Whether a rule lets this call of a gated tool through with no request.
pub fn passes<'a>(agent: &'a Agent, tool: &'a Subject, arguments: &'a Value) -> Step<'a, bool> {
    Step::on(Cow::Borrowed(tool), move |tx| {
        access::require(tx, &agent.0)?;
        let question =
            CallQuestion { tool: tool.name(), arguments, agent: agent.name(), now_ms: tx.now_ms() };
        Ok(tx.policy()?.may_pass(tool) && rules(tx)?.judge(&question)?.passes)
    })
}

fn plan(
    previewing: &Previewing,
    question: &CallQuestion<'_>,
) -> Result<(PreviewCall, Assessment), Stop> {
    let (arguments, verdict) = (previewing.plan)(question).map_err(|why| {
        Reason::NoPreview.because(clip(&format!("this call cannot be previewed: {why}")))
    })?;
    canonical_arguments(&arguments)?;
    Ok((PreviewCall { tool: previewing.tool.clone(), arguments }, verdict))
}

fn preview(
    previewing: &Previewing,
    PreviewCall { tool, arguments }: PreviewCall,
    PreviewAnswer { text, is_error }: &PreviewAnswer,
) -> Result<Preview, Stop> {
    if text.len() > MAX_ANSWER {
        let message = format!(
            "its preview, {tool}, is over 1 MiB, which nobody could read; ask for less at once"
        );
        return refuse(Reason::NoPreview, message);
    }
    let against = previewing.against.clone();
    Ok(Preview { tool, arguments, against, answer: text.clone(), is_error: *is_error })
}

pub(super) fn preview_changed() -> Ending {
    let why = "what it would act on has changed since its preview; ask again";
    Ending::new(Status::Stale, Reason::PreviewChanged).saying(why)
}

/// An agent that asks again must not be given a pending request whose preview no longer holds. If
/// that has yet to be taken again, it gives it.
pub(super) fn recheck(
    tx: &Tx<'_>,
    open_key: &str,
    previewed: Option<&Previewed>,
) -> Result<Option<PreviewCall>, Stop> {
    let Some(id) = tx.get::<RequestId>(open_key)? else { return Ok(None) };
    let record = lapse::current(tx, &id)?;
    if record.status() != Status::Pending || !record.peers.is_some_and(|it| it.is_previewed) {
        return Ok(None);
    }
    let Some(preview) = tx.content(&id)?.and_then(|content| content.preview) else {
        return Ok(None);
    };
    match previewed.filter(|(taken, _)| *taken == preview.call()) {
        None => Ok(Some(preview.call())),
        Some((_, answer)) if preview.is_as(answer) => Ok(None),
        Some(_) => Err(Stop::Lapsed(id, Lapse::Over(preview_changed()).into())),
    }
}

/// The calls that an admitted call takes turns with, if any.
pub(super) fn peers(tx: &mut Tx<'_>, content: &Content) -> Result<Option<Peers>, Stop> {
    let Some(upstream) = rules(tx)?.turns.clone() else { return Ok(None) };
    tx.mark(Feature::Preview);
    Ok(Some(Peers { upstream, is_previewed: content.preview.is_some() }))
}

/// Of large arguments that are denied, only the start is kept, and the assessment says so: they
/// would fill the disk, and nobody will ever need them.
fn keep_arguments(
    tx: &mut Tx<'_>,
    checked: &CheckedIntent<'_>,
    arguments: &Value,
    assessment: Assessment,
    content: &mut Content,
) -> Result<Assessment, Stop> {
    let CheckedIntent { agent, intent, size, .. } = *checked;
    if size > LARGE && !assessment.allowed() {
        content.set_arguments(shorten(arguments, &intent.secrets));
        let note = format!("{CUT_NOTE} {size} bytes of arguments is kept.");
        return Ok(assessment.with_reason(note));
    }
    let size = size + content.preview.as_ref().map_or(0, |preview| preview.answer.len());
    if size > LARGE {
        quota::spend_volume(tx, &keys::agent_stream(agent.name()), size)?;
    }
    content.set_arguments(arguments.clone());
    if assessment.allowed() && order::is_nested(content.order()) {
        tx.mark(Feature::KeyOrder);
    }
    Ok(assessment)
}
