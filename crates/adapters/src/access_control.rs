//! Who gets into a workspace, with what rights and for how long.

use pawl_control::{Adapter, Assessment, Field, Question, Risk};

/// The longest session while guests are let in.
const GUEST_SESSION_MINUTES: f64 = 480.0;

/// The sign-in settings of a workspace. A second factor is always required, nobody is an admin by
/// default, and sessions last at most eight hours while guests are let in.
#[expect(clippy::expect_used, reason = "the definition is constant, and the tests build it")]
pub fn access_control() -> Adapter {
    Adapter::builder("access_control")
        .id_prefix("acl-")
        .field(
            Field::one_of("default_role", ["viewer", "editor", "admin"], "viewer")
                .describe("Default role", "The role that a new member starts with."),
        )
        .field(
            Field::boolean("mfa_required", true)
                .describe("Require a second factor", "Signing in takes two factors. Always on."),
        )
        .field(
            Field::integer("session_minutes", 5..=1_440, 60)
                .describe("Session length", "Minutes until a person must sign in again."),
        )
        .field(
            Field::boolean("guest_access", false)
                .describe("Guest access", "Members may invite people from outside."),
        )
        .policy(assess)
        .expect("the definition is valid")
}

fn assess(change: &Question<'_>) -> Assessment {
    let guests = change.values.is("guest_access", true);
    let minutes = change.values.get("session_minutes").and_then(|minutes| minutes.as_f64());
    let too_long = || {
        let reason = "Sessions last at most eight hours while guests are let in.";
        Assessment::deny("GUEST_SESSION_TOO_LONG", Risk::High, reason)
    };
    match change.field {
        "mfa_required" if change.proposed == false => {
            Assessment::deny("MFA_REQUIRED", Risk::Critical, "A password alone is not enough.")
        }
        "default_role" if change.proposed == "admin" => {
            Assessment::deny("ADMIN_BY_DEFAULT", Risk::Critical, "Admins are named one by one.")
        }
        "default_role" if change.proposed == "editor" => {
            Assessment::allow(Risk::High, "Every new member could change content.")
        }
        "session_minutes" if guests && change.exceeds(GUEST_SESSION_MINUTES) => too_long(),
        "session_minutes" if change.raises() => {
            Assessment::allow(Risk::Medium, "A stolen session would stay usable for longer.")
        }
        "guest_access" if change.proposed == true && minutes > Some(GUEST_SESSION_MINUTES) => {
            too_long()
        }
        "guest_access" if change.proposed == true => {
            Assessment::allow(Risk::High, "People from outside could be let in.")
        }
        _ => Assessment::allow(Risk::Low, "Nobody gains access."),
    }
}
