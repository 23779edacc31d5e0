//! The rules that JSON Schema cannot state.
//!
//! A list is reported once, at its first offender, so that it cannot crowd out other faults.

use std::fmt::Display;

use crate::{
    Artifact, Code, Decision, Disposition, EffectReceipt, Extension, GppBinding, Id, ImportError,
    Importer, Observation, OperatingProfile, QualificationReference, Reference, Stage, Timestamp,
    WorkDefinition,
    error::{Faults, clipped},
};

const MAX_REASON_SHOWN: usize = 200;

/// The rules that need neither the time nor a validator.
pub(crate) fn check_alone(artifact: &Artifact) -> Result<(), ImportError> {
    check(artifact, None, None)
}

pub(crate) fn check(
    artifact: &Artifact,
    importer: Option<&Importer>,
    now: Option<&Timestamp>,
) -> Result<(), ImportError> {
    let mut review = Review(Faults::default());
    review.distinct("extensions", artifact.extensions(), |it| it.id().as_str());
    if let Some(importer) = importer {
        for (index, extension) in artifact.extensions().iter().enumerate() {
            review.extension(index, extension, importer);
        }
    }
    if now.is_some_and(|now| artifact.restrictions().expired_at(now)) {
        review
            .expected("restrictions.expiresAt", "a time after now: the restrictions have expired");
    }
    match artifact {
        Artifact::WorkDefinition(work) => review.work(work),
        Artifact::OperatingProfile(profile) => review.profile(profile),
        Artifact::QualificationReference(qualification) => review.qualification(qualification, now),
        Artifact::Decision(decision) => review.decision(decision),
        Artifact::EffectReceipt(receipt) => review.receipt(receipt),
    }
    review.0.verdict()
}

struct Review(Faults);

impl Review {
    fn expected(&mut self, path: impl Display, what: impl Display) {
        self.0.add(Code::InvalidSemantics, path, format_args!("expected {what}"));
    }

    fn distinct<T>(&mut self, path: impl Display, items: &[T], id: impl Fn(&T) -> &str) {
        if items.len() > 1
            && let Some((first, again)) = Ids::of(items, id).repeat()
        {
            let what = format_args!("distinct items, found a repeat of item {first}");
            self.expected(format_args!("{path}.{again}"), what);
        }
    }

    fn references(&mut self, path: &str, references: &[Reference]) {
        self.distinct(path, references, reference_id);
    }

    fn extension(&mut self, index: usize, extension: &Extension, importer: &Importer) {
        let path = format_args!("extensions.{index}");
        let mut validators = importer.validators_of(extension);
        match (validators.next(), validators.next()) {
            (None, _) if extension.mandatory() => {
                let (id, version) = (extension.id(), extension.version());
                let (id, version) = (clipped(id.as_str(), 64), clipped(version.as_str(), 64));
                let message = format_args!("expected a validator for {id:?} version {version:?}");
                self.0.add(Code::UnsupportedExtension, path, message);
            }
            (None, _) => {}
            (Some(only), None) => {
                if let Err(reason) = (only.validate)(extension.data()) {
                    let reason = clipped(&reason, MAX_REASON_SHOWN);
                    self.expected(
                        path,
                        format_args!("data that its validator accepts: {reason:?}"),
                    );
                }
            }
            (Some(_), Some(_)) => {
                self.expected(path, "one validator of its id and version, found several");
            }
        }
    }

    fn work(&mut self, work: &WorkDefinition) {
        self.distinct("stages", work.stages(), |stage| stage.id().as_str());
        self.references("capabilities", work.capabilities());
        self.references("requiredEvidence", work.required_evidence());
        let stages = Ids::of(work.stages(), |stage| stage.id().as_str());
        let capabilities = Ids::of(work.capabilities(), reference_id);
        let mut gpp_reported = false;
        for (index, stage) in work.stages().iter().enumerate() {
            self.successor(index, stage, &stages);
            self.capabilities(index, stage, &capabilities);
            self.gates(index, stage, work);
            if !work.gpp() && !stage.gpp_bindings().is_empty() && !gpp_reported {
                self.expected("gpp", format_args!("true, since stage {index} has GPP bindings"));
                gpp_reported = true;
            }
        }
    }

    fn successor(&mut self, index: usize, stage: &Stage, stages: &Ids<'_>) {
        let path = format_args!("stages.{index}.next");
        match stage.next() {
            [_, _, ..] => self.expected(path, "at most one next stage: the flow is sequential"),
            [next] if !stages.contains(next) => {
                self.expected(format_args!("{path}.0"), "the id of a stage of this work");
            }
            _ => {}
        }
    }

    fn capabilities(&mut self, index: usize, stage: &Stage, declared: &Ids<'_>) {
        let (path, ids) = (format_args!("stages.{index}.capabilityIds"), stage.capability_ids());
        if ids.is_empty() && stage.consequential() {
            self.expected(path, "at least one capability in a consequential stage");
        }
        self.distinct(path, ids, Id::as_str);
        if let Some(at) = ids.iter().position(|id| !declared.contains(id)) {
            self.expected(format_args!("{path}.{at}"), "the id of one of the work's capabilities");
        }
    }

    fn gates(&mut self, index: usize, stage: &Stage, work: &WorkDefinition) {
        let (path, gates) = (format_args!("stages.{index}.gppBindings"), stage.gpp_bindings());
        if gates.is_empty() && stage.consequential() && work.gpp() {
            self.expected(path, "at least one binding in a consequential stage when gpp is true");
        }
        self.distinct(path, gates, binding_id);
        let mismatch = gates.iter().enumerate().find_map(|(at, gate)| {
            let agreements = [
                (gate.shape_ref() == work.activity(), "shapeRef", "the work's activity"),
                (gate.stage_id() == stage.id(), "stageId", "the id of its own stage"),
                (gate.scope() == work.scope(), "scope", "the work's scope"),
            ];
            agreements
                .into_iter()
                .find(|(agrees, ..)| !agrees)
                .map(|(_, key, what)| (at, key, what))
        });
        if let Some((at, key, what)) = mismatch {
            self.expected(format_args!("{path}.{at}.{key}"), what);
        }
    }

    fn profile(&mut self, profile: &OperatingProfile) {
        self.distinct("doctrine", profile.doctrine(), |doctrine| doctrine.scope().as_str());
        self.references("instructions", profile.instructions());
        self.references("skills", profile.skills());
        self.references("models", profile.models());
        self.references("tools", profile.tools());
        self.references("qualifications", profile.qualifications());
    }

    fn qualification(&mut self, qualification: &QualificationReference, now: Option<&Timestamp>) {
        let window = qualification.valid_from().unix_ms()..qualification.valid_until().unix_ms();
        if window.is_empty() {
            self.expected("validUntil", "a time at least a millisecond after validFrom");
        } else if now.is_some_and(|now| !window.contains(&now.unix_ms())) {
            self.expected("validUntil", "now to be from validFrom up to, but not at, validUntil");
        }
        self.references("evidence", qualification.evidence());
    }

    fn decision(&mut self, decision: &Decision) {
        self.distinct("eligibleOptionIds", decision.eligible_option_ids(), Id::as_str);
        self.distinct("reasonCodes", decision.reason_codes(), Id::as_str);
        self.references("evidence", decision.evidence());

        let (disposition, selected) = (decision.disposition(), decision.selected_option_id());
        if disposition != Disposition::Proceed {
            if selected.is_some() {
                self.expected("selectedOptionId", format_args!("no selection when {disposition}"));
            }
            if disposition != Disposition::Refused && decision.resolver_ref().is_none() {
                self.expected("resolverRef", format_args!("a resolver when {disposition}"));
            }
        } else if !decision.constraints_satisfied() {
            self.expected(
                "selectedOptionId",
                "constraintsSatisfied to be true in order to proceed",
            );
        } else if !selected.is_some_and(|id| decision.eligible_option_ids().contains(id)) {
            self.expected("selectedOptionId", "one of eligibleOptionIds in order to proceed");
        }
    }

    fn receipt(&mut self, receipt: &EffectReceipt) {
        self.references("evidence", receipt.evidence());
        if let seen @ (Observation::Succeeded | Observation::NoEffect) = receipt.observation()
            && receipt.evidence().is_empty()
        {
            self.expected("evidence", format_args!("evidence from the target for {seen}"));
        }
        let (path, binding) = ("binding.gppBindings", receipt.binding());
        let gates = binding.gpp_bindings();
        self.distinct(path, gates, binding_id);
        if let Some(at) = gates.iter().position(|gate| gate.shape_ref() != binding.work_ref()) {
            self.expected(format_args!("{path}.{at}.shapeRef"), "the binding's workRef");
        }
    }
}

fn reference_id(reference: &Reference) -> &str {
    reference.id().as_str()
}

fn binding_id(binding: &GppBinding) -> &str {
    reference_id(binding.binding_ref())
}

/// The ids of a list with their positions, sorted.
struct Ids<'a>(Vec<(&'a str, usize)>);

impl<'a> Ids<'a> {
    fn of<T>(items: &'a [T], id: impl Fn(&T) -> &str) -> Self {
        let mut ids: Vec<_> = items.iter().map(id).zip(0..).collect();
        ids.sort_unstable();
        Self(ids)
    }

    fn contains(&self, id: &Id) -> bool {
        self.0.binary_search_by_key(&id.as_str(), |(id, _)| id).is_ok()
    }

    /// Where the first id to occur twice does so.
    fn repeat(&self) -> Option<(usize, usize)> {
        let pairs = self.0.windows(2).filter(|pair| pair[0].0 == pair[1].0);
        pairs.map(|pair| (pair[0].1, pair[1].1)).min_by_key(|(_, again)| *again)
    }
}
