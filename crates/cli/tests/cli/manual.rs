//! What the manual tells a new user to do, as it is written there.

use super::*;

/// The first block of shell after `heading`.
pub fn script(page: &str, heading: &str) -> String {
    block(page, heading, "sh")
}

/// The first block in `language` after `heading`.
pub fn block(page: &str, heading: &str, language: &str) -> String {
    let text =
        std::fs::read_to_string(format!("{}/../../{page}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let (_, section) = text.split_once(heading).unwrap();
    section.split_once(&format!("```{language}\n")).unwrap().1.split_once("```").unwrap().0.into()
}

#[test]
fn the_demo_tells_the_whole_story() {
    let site = Site::empty();
    let story = [
        "is denied",
        "max_parallel = 3",
        "is stale",
        "Killed",
        "1 writes.log",
        "roll back",
        "NOT_VERIFIED",
        "really happened",
    ];
    site.plain(&["demo"], "").says(0, &story);
    assert_eq!(site.expect(0, &["demo"])["steps"].as_array().unwrap().len(), 9);
    assert_eq!(std::fs::read_dir(site.path("")).unwrap().count(), 0);
}

#[test]
fn the_walk_through_works_as_written() {
    let site = Site::empty();
    site.sh(&script("docs/getting-started.md", "Then, in a new folder"))
        .says(0, &["max_parallel = 3 # this comment stays", "roll back", "ok: "]);
    assert!(site.read("release.toml").contains("max_parallel = 2"));
}
