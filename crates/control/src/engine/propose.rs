//! From a proposal to a pending change or a denial.

use pawl_receipts::{Atom, Digest};

use super::{
    Request,
    state::{LastDecision, Reason},
    turn::{Stop, Turn},
};
use crate::{
    Answer, Assessment, Change, FieldChange, Proposal, Refusal, Status, Text,
    change::Fields,
    op::Wanted,
    outcome::Admitted,
    text::{fits, is_blank, is_token},
};

impl Turn<'_> {
    pub(super) fn propose(&mut self, proposal: &Proposal<'_>) -> Result<Admitted, Stop> {
        let adapter = &self.engine.adapter;
        let limits = adapter.limits();
        if !is_token(proposal.request_id, limits.request_id) || is_blank(proposal.rationale) {
            return Err(Refusal::InvalidInput.into());
        }
        if !fits(proposal.rationale, limits.rationale) {
            return Err(Refusal::InputTooLong.into());
        }
        let first = match &proposal.wanted {
            Wanted::One(field, value) => adapter.field_for(field, value)?,
            Wanted::Values(values) => adapter.first_of(values)?,
        };

        if let Some(known) = self.records.request(proposal.request_id) {
            if known.payload != self.payload(proposal) {
                return Err(Refusal::IdempotencyConflict { request_id: known.id.clone() }.into());
            }
            return Ok(answer(known, &first.name, true)?);
        }
        if self.is_spent(self.head.requests, limits.requests) {
            return Err(Refusal::SessionRequestLimit { limit: limits.requests }.into());
        }
        let fields = match &proposal.wanted {
            Wanted::One(_, value) => {
                let misfit = || Refusal::InvalidPolicyState { field: Some(first.name.clone()) };
                let previous = self.head.values.get(&first.name).ok_or_else(misfit)?;
                if previous == value {
                    return Err(Refusal::NoEffect { field: first.name.clone() }.into());
                }
                Fields::One([FieldChange::new(first.name.clone(), previous.clone(), value.clone())])
            }
            Wanted::Values(values) => adapter.moves(&self.head.values, values)?,
        };
        let (assessment, decisive) = adapter.evaluate_all(&fields, &self.head.values)?;

        let id = Text::from(proposal.request_id);
        let mut denied_field = None;
        let change_id = if assessment.allowed() {
            Some(self.admit(&id, fields, proposal.rationale, &assessment)?)
        } else {
            let FieldChange { field, after, .. } = fields[decisive].clone();
            denied_field = Some(field.clone()).filter(|field| *field != first.name);
            self.note(LastDecision {
                field: Some(field),
                proposed_value: Some(after),
                policy: Some(assessment.clone()),
                ..LastDecision::new(Reason::PolicyDenied, self.engine.host.timestamp()?)
            });
            None
        };
        self.head.to_mut().requests += 1;
        let payload = self.payload(proposal);
        let request = Request { id, payload, assessment, change_id, denied_field };
        Ok(answer(self.request.insert(request), &first.name, false)?)
    }

    fn admit(
        &mut self,
        request_id: &Text,
        fields: Fields,
        rationale: &str,
        assessment: &Assessment,
    ) -> Result<Text, Stop> {
        let limits = self.engine.adapter.limits();
        if self.is_spent(self.head.admitted, limits.items) {
            return Err(Refusal::SessionItemLimit { limit: limits.items }.into());
        }
        let id = (self.new_id)();
        if !is_token(&id, limits.id) {
            return Err(Refusal::InvalidGeneratedId.into());
        }
        if self.records.change(&id).is_some() {
            return Err(Refusal::GeneratedIdCollision.into());
        }
        let change = Change {
            id: id.clone(),
            scenario: self.head.scenario.clone(),
            request_id: request_id.clone(),
            fields,
            rationale: rationale.into(),
            assessment: assessment.clone(),
            admitted: self.milestone(Status::Pending, None)?,
            history: Vec::new(),
        };
        self.head.to_mut().admitted += 1;
        self.note(LastDecision {
            risk: Some(assessment.risk()),
            ..LastDecision::about(&change, Reason::ProposalAdmitted)
        });
        self.change = Some(change);
        Ok(id)
    }

    fn is_spent(&self, used: u64, limit: usize) -> bool {
        self.engine.session_limits && used >= limit as u64
    }

    /// The digest of the whole input.
    fn payload(&self, proposal: &Proposal<'_>) -> Digest {
        let Wanted::One(field, value) = &proposal.wanted else {
            return Digest::of_json(&proposal.input(&self.head.scenario));
        };
        Digest::of_flat([
            ("field", Atom::Text(field)),
            ("rationale", Atom::Text(proposal.rationale)),
            ("request_id", Atom::Text(proposal.request_id)),
            ("scenario", Atom::Text(&self.head.scenario)),
            ("value", value.atom()),
        ])
    }
}

/// The answer that `request` gets, the first time and every time after.
fn answer(request: &Request, first: &Text, replayed: bool) -> Answer<Admitted> {
    let assessment = request.assessment.clone();
    match &request.change_id {
        Some(id) => {
            Ok(Admitted { id: id.clone(), request_id: request.id.clone(), assessment, replayed })
        }
        None => {
            let field = request.denied_field.as_ref().unwrap_or(first).clone();
            Err(Refusal::PolicyDenied { field, assessment, replayed })
        }
    }
}
