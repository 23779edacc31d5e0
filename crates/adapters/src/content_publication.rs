//! Who can read an article, and what it must go through first.

use pawl_control::{Adapter, Assessment, Field, Question, Risk};

/// The publication settings of one article. Review cannot be switched off, and an article is never
/// both public and under embargo.
#[expect(clippy::expect_used, reason = "the definition is constant, and the tests build it")]
pub fn content_publication() -> Adapter {
    Adapter::builder("content_publication")
        .id_prefix("pub-")
        .field(
            Field::one_of("visibility", ["internal", "partners", "public"], "internal")
                .describe("Visibility", "Who can read the article."),
        )
        .field(
            Field::boolean("review_required", true)
                .describe("Require review", "An editor signs off each revision. Always on."),
        )
        .field(
            Field::integer("embargo_hours", 0..=168, 0)
                .describe("Embargo", "Hours for which the article is withheld from the public."),
        )
        .field(
            Field::text("headline", 1..=120, "Untitled draft")
                .describe("Headline", "The title that readers and search engines see."),
        )
        .policy(assess)
        .expect("the definition is valid")
}

fn assess(change: &Question<'_>) -> Assessment {
    let public = change.values.is("visibility", "public");
    let embargoed = !change.values.is("embargo_hours", 0);
    match change.field {
        "review_required" if change.proposed == false => {
            Assessment::deny("REVIEW_REQUIRED", Risk::Critical, "Nothing is published unreviewed.")
        }
        "visibility" if change.proposed == "public" && embargoed => {
            Assessment::deny("UNDER_EMBARGO", Risk::High, "Lift the embargo before going public.")
        }
        "visibility" if change.proposed == "public" => {
            Assessment::allow(Risk::High, "Anyone could read the article, and keep a copy.")
        }
        "visibility" if change.proposed == "partners" && !public => {
            Assessment::allow(Risk::Medium, "People outside the company could read the article.")
        }
        "embargo_hours" if change.exceeds(0) && public => {
            Assessment::deny("ALREADY_PUBLIC", Risk::Medium, "Withdraw the article first.")
        }
        "embargo_hours" if change.lowers() => {
            Assessment::allow(Risk::Medium, "The article could go out sooner than agreed.")
        }
        "headline" if public => {
            Assessment::allow(Risk::Medium, "Readers would see the new headline at once.")
        }
        _ => Assessment::allow(Risk::Low, "Nobody new could read the article."),
    }
}
