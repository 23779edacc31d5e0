//! `propose`, `call` and `run`, and how any command that may lead to an effect ends.

use pawl_control::{Adapter, Values};
use pawl_gate::{Agent, Basis, Intent, Proposed, Request, Status};
use pawl_server::{
    Links,
    plain::{self, Called, Counter, Passed},
};
use serde_json::json;

use crate::{
    args::{Call, Propose},
    desk::Desk,
    failure::{Exit, Failure, Result},
    out::{Line, Out, Tone},
    session::Session,
    show,
};

pub async fn propose(session: &Session, args: &Propose, out: &Out) -> Result {
    let policy = session.gate.policy();
    let values = wanted(policy.scenario(&args.scenario), &args.settings)?;
    let intent = Intent::values(&args.scenario, values).because(&args.why);
    let intent = args.request_id.iter().fold(intent, Intent::request_id);
    let agent = Agent::unverified(&args.agent);
    let Proposed { request, is_merged, .. } =
        session.gate.propose_or_merge(&agent, &intent).await??;
    note_merger(is_merged, &request, out);
    conclude(&Desk::Here(session), request, args.no_wait, show::request, out).await
}

fn note_merger(is_merged: bool, request: &Request, out: &Out) {
    if is_merged {
        let note = format!(
            "this made no new request: it was merged into {}, which asks the same",
            request.id
        );
        out.aside(Line::toned(Tone::Wary, "note: ").text(note));
    }
}

pub async fn call(session: &Session, args: &Call, out: &Out) -> Result {
    let arguments = serde_json::from_str(&args.arguments).map_err(|error| {
        Failure::Usage(format!("the arguments are not one JSON object: {error}"))
    })?;
    let (rationale, request_id) = (args.why.clone(), args.request_id.clone());
    let (agent, links) = (Agent::unverified(&args.agent), Links::new(session.config.public_url()));
    let counter = Counter::new(&session.gate, &agent, &links);
    let told = match counter
        .call(plain::Call {
            tool: args.tool.clone(),
            arguments,
            rationale,
            request_id,
            run_by_caller: None,
        })
        .await?
    {
        Called::Asked(told) => told,
        Called::Passed(passed) => {
            let Passed::Passed { result, .. } = &passed;
            let lines = result.iter().flat_map(show::result);
            out.result(&passed, [Line::new("A rule lets it pass.")].into_iter().chain(lines))?;
            return Ok(Exit::Done);
        }
    };
    note_merger(told.merged_into.is_some(), &told.request, out);
    let (desk, mut request) = (Desk::Here(session), told.request);
    let was_approved = request.status == Status::Approved;
    if !args.no_wait {
        request = desk.see_through(request, out).await?;
    }
    let (result, mut value) = (desk.result(&request.id).await?, json!(request));
    let mut lines = show::request(&request);
    lines.extend(result.iter().flat_map(show::result).chain(show::advice(&request)));
    result.into_iter().for_each(|result| value["result"] = result);
    drop(out.result(&value, lines));
    Ok(exit_of(&request, was_approved, args.no_wait))
}

fn wanted(adapter: Option<&Adapter>, words: &[String]) -> Result<Values> {
    let pairs = match words {
        [field, value] if !field.contains('=') => Some(vec![(field.as_str(), value.as_str())]),
        _ => words.iter().map(|word| word.split_once('=')).collect(),
    };
    let pairs = pairs.ok_or_else(|| Failure::Usage("give each setting as FIELD=VALUE".into()))?;
    let mut values = Values::default();
    for (name, text) in pairs {
        if values.get(name).is_some() {
            return Err(Failure::Usage(format!("{name} is given twice")));
        }
        let field = adapter.and_then(|adapter| adapter.field(name));
        values = values.with(name, field.map_or_else(|| text.into(), |field| field.read(text)));
    }
    Ok(values)
}

/// Sees an approved request through unless told not to, and prints what came of it.
pub async fn conclude(
    desk: &Desk<'_>,
    mut request: Request,
    no_wait: bool,
    describe: fn(&Request) -> Vec<Line>,
    out: &Out,
) -> Result {
    let was_approved = request.status == Status::Approved;
    if !no_wait {
        request = desk.see_through(request, out).await?;
    }
    let exit = exit_of(&request, was_approved, no_wait);
    // The outcome decides the exit status, whether or not anyone is still reading.
    drop(out.result(&request, describe(&request).into_iter().chain(show::advice(&request))));
    Ok(exit)
}

pub fn exit_of(request: &Request, was_approved: bool, no_wait: bool) -> Exit {
    match request.status {
        Status::Pending | Status::Done => Exit::Done,
        Status::Approved if no_wait || request.run_by_caller => Exit::Done,
        _ if was_approved => Exit::EffectNotDone,
        Status::Failed | Status::Errored | Status::Unknown => Exit::EffectNotDone,
        _ => Exit::Refused,
    }
}

pub async fn run(session: &Session, out: &Out) -> Result {
    let worked = session.gate.dispatcher().run_due().await??;
    session.note_unready_targets(out);
    let (mut exit, mut stream) = (Exit::Done, out.stream());
    for id in worked {
        let request = session.gate.brief().request(&id).await??;
        if request.was_approved()
            && request.status != Status::Done
            && request.basis != Some(Basis::Attested)
        {
            exit = Exit::EffectNotDone;
        }
        show::rows(std::slice::from_ref(&request))
            .try_for_each(|row| stream.push(&request, row))?;
    }
    stream.finish("Nothing was due.")?;
    Ok(exit)
}
