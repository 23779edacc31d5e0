//! Each rule of each sample domain, on both sides of its boundary.
#![allow(clippy::unwrap_used)]

use pawl_adapters::{access_control, content_publication, spending_policy};
use pawl_control::{
    Adapter,
    Risk::{self, Critical, High, Low, Medium},
    Scalar, Values,
};

const PASS: &str = "POLICY_PASS";

struct State(Adapter, Values);

impl State {
    fn of(adapter: Adapter) -> Self {
        let values = adapter.initial_values().clone();
        Self(adapter, values)
    }

    fn with(&self, field: &str, value: impl Into<Scalar>) -> Self {
        Self(self.0.clone(), self.1.clone().with(field, value))
    }

    #[track_caller]
    fn answers(&self, field: &str, value: impl Into<Scalar>, code: &str, risk: Risk) {
        let Self(adapter, values) = self;
        let it = adapter.assess(field, values.get(field).unwrap(), &value.into(), values).unwrap();
        assert_eq!((it.allowed(), it.code(), it.risk()), (code == PASS, code, risk));
    }
}

#[test]
fn publication_needs_review_and_risk_follows_the_audience() {
    let draft = State::of(content_publication());
    draft.answers("review_required", false, "REVIEW_REQUIRED", Critical);
    draft.answers("visibility", "partners", PASS, Medium);
    draft.answers("visibility", "public", PASS, High);
    draft.answers("headline", "Launch", PASS, Low);
    let public = draft.with("visibility", "public");
    public.answers("visibility", "partners", PASS, Low);
    public.answers("headline", "Launch", PASS, Medium);
}

#[test]
fn an_article_is_never_both_public_and_under_embargo() {
    let draft = State::of(content_publication());
    draft.answers("embargo_hours", 1, PASS, Low);
    draft.with("embargo_hours", 1).answers("visibility", "public", "UNDER_EMBARGO", High);
    draft.with("embargo_hours", 1).answers("embargo_hours", 0, PASS, Medium);
    draft.with("visibility", "public").answers("embargo_hours", 1, "ALREADY_PUBLIC", Medium);
}

#[test]
fn access_needs_a_second_factor_and_named_admins() {
    let state = State::of(access_control());
    state.answers("mfa_required", false, "MFA_REQUIRED", Critical);
    state.answers("default_role", "admin", "ADMIN_BY_DEFAULT", Critical);
    state.answers("default_role", "editor", PASS, High);
    state.answers("session_minutes", 1_440, PASS, Medium);
    state.answers("session_minutes", 59, PASS, Low);
}

#[test]
fn guests_never_have_sessions_above_eight_hours() {
    let (state, denied) = (State::of(access_control()), "GUEST_SESSION_TOO_LONG");
    state.with("guest_access", true).answers("session_minutes", 480, PASS, Medium);
    state.with("guest_access", true).answers("session_minutes", 481, denied, High);
    state.with("session_minutes", 480).answers("guest_access", true, PASS, High);
    state.with("session_minutes", 481).answers("guest_access", true, denied, High);
}

#[test]
fn spending_needs_receipts_and_risk_follows_the_rise() {
    let state = State::of(spending_policy());
    state.answers("receipts_required", false, "RECEIPTS_REQUIRED", Critical);
    state.answers("monthly_budget", 50_001, "BUDGET_CEILING", Critical);
    state.answers("monthly_budget", 50_000, PASS, High);
    state.answers("purchase_limit", 500, PASS, Medium);
    state.answers("purchase_limit", 500.01, PASS, High);
    state.answers("merchants", "any", PASS, High);
    state.answers("merchants", "domestic", PASS, Medium);
    state.with("merchants", "any").answers("merchants", "domestic", PASS, Low);
}

#[test]
fn one_purchase_never_exceeds_the_budget() {
    let state = State::of(spending_policy());
    state.answers("purchase_limit", 5_000, PASS, High);
    state.answers("purchase_limit", 5_000.01, "LIMIT_ABOVE_BUDGET", High);
    state.answers("monthly_budget", 250, PASS, Low);
    state.answers("monthly_budget", 249, "LIMIT_ABOVE_BUDGET", High);
}
