//! `under` and `glob`, against plain models.

use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::json;

use super::*;

fn names(choices: &'static [&'static str]) -> impl Strategy<Value = Vec<&'static str>> {
    prop::collection::vec(prop::sample::select(choices), 0..7)
}

/// Where a walk from the root ends.
fn walk<'a>(names: &[&'a str]) -> Vec<&'a str> {
    let mut place = Vec::new();
    for name in names.iter().filter(|name| !["", "."].contains(name)) {
        if *name == ".." {
            place.truncate(place.len().saturating_sub(1))
        } else {
            place.push(*name)
        }
    }
    place
}

fn fits(wanted: &[&str], names: &[&str]) -> bool {
    let is_name = |wanted: &str, name: &str| match wanted {
        "*" => true,
        "a*" => name.starts_with('a'),
        "?b" => name.chars().count() == 2 && name.ends_with('b'),
        _ => wanted == name,
    };
    match (wanted, names) {
        (["**", rest @ ..], _) => (0..=names.len()).any(|taken| fits(rest, &names[taken..])),
        ([first, rest @ ..], [name, others @ ..]) => is_name(first, name) && fits(rest, others),
        _ => wanted.is_empty() && names.is_empty(),
    }
}

const NAMES: &[&str] = &["a", "ab", "éb", ".a", "...", "", ".", ".."];

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_path_is_under_the_folders_that_a_walk_ends_in(path in names(NAMES), folder in names(NAMES)) {
        let args = json!({ "path": format!("/{}", path.join("/")), "in": format!("/{}", folder.join("/")) });
        prop_assert_eq!(holds("under(args.path, args['in'])", &args), Some(walk(&path).starts_with(&walk(&folder))));
    }

    #[test]
    fn a_relative_path_that_is_under_a_folder_is_so_wherever_both_begin(path in names(NAMES), folder in names(NAMES)) {
        let args = json!({ "path": format!("./{}", path.join("/")), "in": format!("./{}", folder.join("/")) });
        let from_deep = |names: &[&'static str]| walk(&[&["1", "2", "3", "4", "5", "6", "7"], names].concat());
        let is_under = holds("under(args.path, args['in'])", &args).unwrap();
        prop_assert!(!is_under || from_deep(&path).starts_with(&from_deep(&folder)));
    }

    #[test]
    fn a_pattern_fits_where_a_walk_ends(path in names(NAMES), wanted in names(&["a", "*", "**", "**", "a*", "?b"])) {
        let args = json!({ "path": format!("/{}", path.join("/")), "like": format!("/{}", wanted.join("/")) });
        prop_assert_eq!(holds("glob(args.path, args.like)", &args), Some(fits(&wanted, &walk(&path))));
    }
}

#[test]
fn a_path_that_could_be_read_in_two_ways_fails() {
    for path in ["a", "~/a", "", " /a", "/a/b ", "'/a'", "/a\0"] {
        for when in ["under(args.path, '/a')", "glob(args.path, '/a/**')"] {
            assert_eq!(holds(when, &json!({ "path": path })), None, "{path:?}");
        }
    }
    assert_eq!(
        holds("glob(args.path, '**/.env')", &json!({ "path": "../x/../.env/" })),
        Some(true)
    );
    assert!(compile("glob(args.path, '*.{rs,md}')").is_err());
}
