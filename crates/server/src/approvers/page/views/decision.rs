//! What a viewer can do about a request. Each button is one that the gate has said it would take.

use maud::{Markup, html};
use pawl_gate::{Act, Filter, Kind, Moment, Motion, Outlook, Refusal, Request, RequestId, Status};
use pawl_protocol::{
    readable::{moment, standing},
    reason::Reason,
};

use super::{
    more,
    parts::{ballot, link, motion, prose, reason, refusal, text, time, topic, under_way},
    rows::brief,
};
use crate::{
    approvers::{Outcome, page::session::Viewer},
    links::request_path,
};

pub(super) const REASON: &str =
    "Reason (optional). Approvers read it, and the agent does if this ends the request";

/// A request, and what the gate would answer to one viewer about it.
pub(super) struct Standing<'a> {
    pub(super) request: &'a Request,
    outlook: Outlook,
    /// What is signed is computed from what is shown, and this says that the store has another digest.
    is_altered: bool,
}

impl<'a> Standing<'a> {
    pub(super) async fn of(viewer: &Viewer, request: &'a Request) -> Outcome<Self> {
        let outlook =
            viewer.desk.gate.outlook(Some(&viewer.approver.name), &request.statement, None);
        let digest = request.draft().and_then(|draft| draft.digest());
        let is_altered = request.content.is_some() && digest != Some(request.digest);
        Ok(Self { request, outlook: outlook.await??, is_altered })
    }

    pub(super) fn allows(&self, act: Act) -> bool {
        !self.is_altered && self.outlook.foreseen.allows(act).is_ok()
    }

    /// The words of the buttons that approve and reject it.
    pub(super) fn answers(&self) -> [&'static str; 2] {
        match self.request.content.as_ref().and_then(|content| content.happened) {
            Some(true) => ["Attest that it happened", "Disagree"],
            Some(false) => ["Attest that it did not happen", "Disagree"],
            None => ["Approve", "Reject"],
        }
    }

    /// All that a person should read before they sign.
    pub(super) fn notices(&self) -> Markup {
        let Self { request, outlook, .. } = self;
        let is_pending = request.status == Status::Pending;
        let is_news = |it: &Refusal| is_pending && *Reason::of(it) != Reason::AlreadyApproved;
        html! {
            @if self.is_altered {
                p.notice { "Its stored values are not the ones that its statement binds. Do not act on it; run " code { "pawl verify" } "." }
            } @else if !self.allows(Act::Approve) {
                p { (standing(request)) }
            }
            @if let Some(why) = outlook.foreseen.allows(Act::Approve).err().filter(is_news) {
                p.notice { (refusal(&why)) }
            }
            @if let Some(detail) = &request.detail { (prose(detail)) }
            @if let Some(cause) = request.ended_by().filter(|_| request.status == Status::Stale) {
                p { "That was because of " (link(&cause)) "." }
            }
            @for rollback in request.timeline.iter().filter(|it| it.what == "rolled_back").filter_map(by_request) {
                p { "Rolled back by " (link(&rollback)) "." }
            }
            @if let Some(repeat) = &request.repeats {
                p.notice {
                    strong { "Approving it would repeat a call that has run. " }
                    (link(&repeat.request)) " ended at " (time(repeat.at)) "."
                }
            }
            @if !request.approvals.is_empty() { p.faint { "Approved by " (text(request.approvals.join(", "))) "." } }
            @if let Some(grant) = &request.grant { p.faint { "Covered by the grant " (link(grant)) "." } }
            @if request.status.is_open() { @for step in &request.timeline { (remark(step)) } }
            @for other in &outlook.motions { (under_way(other)) }
            (surroundings(outlook))
        }
    }

    /// A place for the drift that would make it fail, which may take a while to see.
    pub(super) fn target(&self) -> Markup {
        let Request { id, statement, content, .. } = self.request;
        let has_preview = content.as_ref().is_some_and(|content| content.preview.is_some());
        let is_written =
            matches!(statement.kind, Kind::Change | Kind::Rollback) && statement.target.is_some();
        html! { @if (is_written || has_preview) && self.allows(Act::Approve) { div.target data-later={ (request_path(id)) "/target" } {} } }
    }

    pub(super) async fn card(&self, viewer: &Viewer) -> Outcome<Markup> {
        let (gate, me) = (&viewer.desk.gate, &viewer.approver.name);
        let (request, is_mine) = (self.request, self.allows(Act::Approve));
        let is_held = request.status == Status::Approved
            && !request.is_out()
            && gate.overview().await?.frozen;
        let others = gate.brief().list(&Filter::new().awaiting(me).limit(2)).await?.requests;
        let offers_more = is_mine && more::is_possible(viewer, request).await?;
        let form = match request.status {
            _ if self.is_altered => html! {},
            Status::Pending | Status::Approved => self.ballot(),
            Status::Done if self.allows(Act::Cancel) => self.ballot(),
            _ if !self.outlook.motions.is_empty() => html! {},
            _ => self.motions(viewer).await?,
        };
        Ok(html! {
            section #decision.card data-live aria-labelledby="decide" {
                h2 #decide { (if is_mine { "Your decision" } else { "Where it stands" }) }
                div.standing {
                    (self.notices())
                    @if is_held { p.notice { "The gate is frozen. It is sent after a thaw, unless it expires first." } }
                }
                (self.target())
                (form)
                @if offers_more { a.button href={ (request_path(&request.id)) "/more" } { "Approve, and allow more like it…" } }
                div.unsent data-unsent=(topic(&request.statement)) {}
                @if is_mine {
                    p.faint { "Your passkey signs your decision and this request’s digest: " code { (format!("{:.12}…", request.digest)) } }
                } @else if others.iter().any(|other| other.id != request.id) {
                    a.button href={ "/next?after=" (request.id) } { "Next request" }
                } @else {
                    a.button href="/" { "Back to the inbox" }
                }
            }
        })
    }

    fn ballot(&self) -> Markup {
        let [yes, no] = self.answers();
        let rejects = self.allows(Act::Reject) && !self.allows(Act::Revoke);
        let is_live_grant = self.request.status == Status::Done;
        let cancel = if is_live_grant { "End the grant" } else { "Cancel the request" };
        let buttons = [
            (Act::Approve, self.allows(Act::Approve), yes),
            (Act::Reject, rejects, no),
            (Act::Revoke, self.allows(Act::Revoke) && !is_live_grant, "Revoke my approval"),
            (Act::Cancel, self.allows(Act::Cancel) && !rejects, cancel),
        ];
        let buttons = Vec::from_iter(buttons.into_iter().filter(|(_, is_offered, _)| *is_offered));
        let fields = html! {
            input type="hidden" name="request" value=(self.request.id);
            (reason(REASON, &topic(&self.request.statement)))
            @if self.request.is_out() {
                p.faint { "It has been sent, so stopping it only keeps it from being sent again." }
            } @else if self.allows(Act::Revoke) && !is_live_grant {
                p.faint { "Revoking is for good: you cannot approve this request again." }
            }
        };
        html! {
            @if !buttons.is_empty() {
                (ballot(self.request.digest, fields, html! {
                    @for (act, _, label) in buttons { button.primary[act == Act::Approve] value=(act.as_str()) { (label) } }
                }))
            }
        }
    }

    /// The form that begins a resolve or a rollback, if the viewer could sign that.
    async fn motions(&self, viewer: &Viewer) -> Outcome<Markup> {
        let (id, about) = (&self.request.id, self.request.id.to_string());
        let (wanted, form) = match (self.request.status, self.request.statement.kind) {
            (Status::Unknown, _) => (
                Motion::resolve(id.clone(), true),
                motion(
                    &about,
                    "How you know",
                    html! {
                        button name="motion" value="happened" { "It happened" }
                        button name="motion" value="did-not-happen" { "It did not happen" }
                    },
                ),
            ),
            (Status::Done, Kind::Change) => (
                Motion::rollback(id.clone()),
                motion(
                    &about,
                    "Reason (optional)",
                    html! {
                        button name="motion" value="rollback" { "Roll back" }
                    },
                ),
            ),
            _ => return Ok(html! {}),
        };
        let (gate, me) = (&viewer.desk.gate, &viewer.approver.name);
        let answer = match gate.draft(me, &wanted, "-").await? {
            Ok(draft) => {
                let outlook =
                    gate.outlook(Some(me), &draft.statement, Some(&draft.content)).await??;
                outlook.foreseen.allows(Act::Approve)
            }
            Err(why) => Err(why),
        };
        Ok(match answer {
            Ok(()) => form,
            Err(why) if *Reason::of(&why) == Reason::NotLatest => html! {},
            Err(why) => html! { p.faint { (refusal(&why)) } },
        })
    }
}

pub(super) fn by_request(moment: &Moment) -> Option<RequestId> {
    moment
        .by
        .as_ref()
        .filter(|_| moment.vote().is_none() && moment.what != "proposed")?
        .parse()
        .ok()
}

/// The other requests that it bears on.
pub(super) fn surroundings(outlook: &Outlook) -> Markup {
    html! {
        (brief("Once it is approved, these go stale:", &outlook.rivals))
        (brief("These went stale because of it:", &outlook.displaced))
        (brief("These are approved, and would be sent:", &outlook.held))
    }
}

/// What an approver said with their vote. A revocation is news even with no word.
fn remark(step: &Moment) -> Markup {
    let is_news = |(act, _): &(Act, &str)| step.reason.is_some() || *act == Act::Revoke;
    html! {
        @if let Some((_, approver)) = step.vote().filter(is_news) {
            div.remark {
                p { strong.sentence { (moment(step).0) } " by " (text(approver)) }
                @if let Some(words) = &step.reason { (prose(words)) }
            }
        }
    }
}
