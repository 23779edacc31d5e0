//! Our own words about a request.

use crate::model::{Act, Basis, Kind, Moment, Request, Statement, Status};

/// What it asks for, as a heading.
pub fn title(statement: &Statement) -> String {
    let name = statement.request.subject().name();
    match statement.kind {
        Kind::Change => format!("Change {name}"),
        Kind::Call => format!("Call {name}"),
        Kind::Rollback => format!("Roll back {name}"),
        Kind::Resolve => format!("Resolve an effect of {name}"),
        Kind::Adopt => format!("Adopt what the target of {name} holds"),
        Kind::Thaw => "Thaw the gate".into(),
        Kind::Grant => format!("Grant for {}", statement.grant.as_ref().map_or("", |it| &it.agent)),
    }
}

/// Rounded down, so that a deadline is never nearer than it says.
pub fn span(ms: i64) -> String {
    match ms.max(0) / 1000 {
        seconds @ ..60 => format!("{seconds} s"),
        seconds @ ..7_200 => format!("{} min", seconds / 60),
        seconds @ ..172_800 => format!("{} h", seconds / 3_600),
        seconds => format!("{} days", seconds / 86_400),
    }
}

/// Its approvals, and its time left for as long as it can expire.
pub fn progress(request: &Request, now_ms: i64) -> String {
    let tally = match (request.approvals.len(), request.statement.quorum) {
        _ if request.status == Status::Denied => return "by policy".into(),
        _ if request.grant.is_some() => "under a grant".into(),
        (_, 0) => "under a standing approval".into(),
        (count, 1) => format!("{count} of 1 approval"),
        (count, quorum) => format!("{count} of {quorum} approvals"),
    };
    match request.status.is_waiting() && !request.is_out() {
        true => format!("{tally} · {} left", span(request.statement.expires_at.unix_ms() - now_ms)),
        false => tally,
    }
}

fn was_called_off(request: &Request) -> bool {
    let mut since_sent = request.timeline.iter().skip_while(|moment| moment.what != "claimed");
    since_sent.any(|moment| ["cancel", "revoke", "withdrawn"].contains(&&*moment.what))
}

/// What its status means.
pub fn standing(request: &Request) -> &'static str {
    let happened = request.content.as_ref().and_then(|content| content.happened);
    match (request.status, request.basis) {
        (Status::Pending, _) => "It waits for approvers.",
        (Status::Approved, _) if request.awaits_claim() => {
            "It is approved. Its agent runs it, and has not begun yet."
        }
        (Status::Approved, _) if !request.is_out() => "It is approved, and has not been sent yet.",
        (Status::Approved, _) if was_called_off(request) => {
            "Already sent, and may still happen. It was called off, so it is not sent again."
        }
        (Status::Approved, _) => "It has been sent, and has no outcome yet.",
        (Status::Done, _) if request.timeline.iter().any(|it| it.what == "rolled_back") => {
            "It happened, and was rolled back since."
        }
        (Status::Done, _) if request.statement.kind == Kind::Grant => {
            "It was granted, and covers requests until its time or its uses run out, or its terms change."
        }
        (Status::Cancelled, _) if request.statement.kind == Kind::Grant => {
            "It was called off, and covers nothing more."
        }
        (Status::Done, _) if happened == Some(true) => "Approvers attest that the effect happened.",
        (Status::Done, _) if happened == Some(false) => {
            "Approvers attest that the effect did not happen."
        }
        (Status::Done, Some(Basis::Attested)) => "It happened, as approvers attest.",
        (Status::Done, Some(Basis::Observed)) => "It happened, and the gate observed that.",
        (Status::Done, Some(Basis::Reported)) => "It happened, as its agent reports.",
        (Status::Done, _) => "It is done.",
        (Status::Unknown, _) => {
            "It may have happened, so it is not sent again. Check the target, and say what you found."
        }
        (Status::Errored, _) => "The tool answered with an error.",
        (Status::Failed, Some(Basis::Attested)) => "It did not happen, as approvers attest.",
        (Status::Failed, Some(Basis::Reported)) => "It did not happen, as its agent reports.",
        (Status::Failed, _) => "It did not happen.",
        (Status::Denied, _) => "Policy forbids it, and nobody can approve it.",
        (Status::Rejected, _) => "It was rejected, and never sent.",
        (Status::Expired, _) => "It expired, and was never sent.",
        (Status::Stale, _) => "It went stale, and was never sent.",
        (Status::Cancelled, _) => "It was cancelled, and never sent.",
    }
}

/// What happened at this moment, and the word that leads to its `by`.
pub fn moment(moment: &Moment) -> (String, &'static str) {
    let what = match moment.what.as_str() {
        "restated" => "approvals voided, as the same call was made".into(),
        "approve" => "approval".into(),
        "reject" => "rejection".into(),
        "revoke" => "revocation".into(),
        "cancel" => "cancellation".into(),
        what => what.replace('_', " "),
    };
    let joint = match moment.what.as_str() {
        "stale" => "because of",
        "done" | "failed" => "as attested in",
        _ => "by",
    };
    (what, joint)
}

/// Who decided it, if anyone has.
pub fn deciders(request: &Request) -> Option<String> {
    let approved = (!request.approvals.is_empty())
        .then(|| format!("approved by {}", request.approvals.join(", ")));
    let approved = approved.or_else(|| request.grant.as_ref().map(|id| format!("covered by {id}")));
    let stopped = request.timeline.iter().filter_map(Moment::vote).filter_map(|(act, name)| {
        let verb = match act {
            Act::Reject => "rejected",
            Act::Revoke => "revoked",
            Act::Cancel => "cancelled",
            Act::Approve | Act::Freeze => return None,
        };
        Some(format!("{verb} by {name}"))
    });
    Some(Vec::from_iter(approved.into_iter().chain(stopped)).join("; ")).filter(|it| !it.is_empty())
}

/// Who counts for a request, if not all do who decide for its subject.
pub fn approvers(statement: &Statement) -> Option<String> {
    let names = Vec::from_iter(statement.approvers.as_ref()?.iter().map(String::as_str));
    Some(format!("{} of {}", statement.quorum, names.join(", ")))
}
