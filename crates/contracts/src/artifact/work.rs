//! What is to be done, in which stages and within which budgets.

use crate::{
    Description, GppBinding, Id, ImportError, Reference, Scope,
    common::{MAX_CITATIONS, MAX_ITEMS},
};

artifact! {
    /// A sequential projection of some work: its stages, capabilities and budgets.
    WorkDefinition(WorkFields) = "work-definition", builder WorkDefinitionBuilder {
        fixed "flow" = "sequential";
        /// The revision of the activity. Decisions and bindings cite it as their `workRef`.
        "activity" activity: one(Reference),
        /// Why the work is done.
        "purpose" purpose: text(Description),
        /// The scope that owns its decisions.
        "scope" scope: plain(Scope),
        /// Who answers for it.
        "accountablePrincipalRef" accountable_principal_ref: one(Reference),
        /// Whether GPP gates guard its consequential stages.
        "gpp" gpp: plain(bool),
        /// The operations that its stages may use.
        "capabilities" capabilities: list(Reference, 0, MAX_ITEMS),
        /// Its stages: at least one.
        "stages" stages: list(Stage, 1, MAX_ITEMS),
        /// What a decision to proceed must cite.
        "requiredEvidence" required_evidence: list(Reference, 0, MAX_CITATIONS),
        /// The budgets of each loop.
        "limits" limits: one(Limits),
        /// When the work must stop: at least one.
        "stopConditions" stop_conditions: texts(Description, 1, MAX_ITEMS),
        /// When a person must review it: at least one.
        "reviewConditions" review_conditions: texts(Description, 1, MAX_ITEMS),
    }
}

record! {
    /// One stage of a [`WorkDefinition`].
    Stage(StageFields), pub builder StageBuilder {
        /// Its id within the work.
        "id" id: text(Id),
        /// Whether it causes an effect.
        "consequential" consequential: plain(bool),
        /// The ids of the work's capabilities that it may use.
        "capabilityIds" capability_ids: texts(Id, 0, MAX_ITEMS),
        /// The stage that follows. The importer accepts at most one.
        "next" next: texts(Id, 0, MAX_ITEMS),
        /// The gates that guard it.
        "gppBindings" gpp_bindings: list(GppBinding, 0, MAX_ITEMS),
    }
}

record! {
    /// The budgets of one loop. Each is at least 1.
    Limits(LimitsFields), pub(crate) builder LimitsBuilder {
        /// The most events that it may take.
        "steps" steps: count(1, Limits::MAX_STEPS),
        /// The most attempts at its effect.
        "attempts" attempts: count(1, Limits::MAX_ATTEMPTS),
        /// The most reconciliations, over all attempts.
        "reconciliations" reconciliations: count(1, Limits::MAX_RECONCILIATIONS),
    }
}

impl Limits {
    /// The largest budget of steps.
    pub const MAX_STEPS: u32 = 10_000;
    /// The largest budget of attempts.
    pub const MAX_ATTEMPTS: u32 = 100;
    /// The largest budget of reconciliations.
    pub const MAX_RECONCILIATIONS: u32 = 100;

    /// Checks the three budgets.
    pub fn new(steps: u32, attempts: u32, reconciliations: u32) -> Result<Self, ImportError> {
        Self::builder().steps(steps).attempts(attempts).reconciliations(reconciliations).build()
    }
}
