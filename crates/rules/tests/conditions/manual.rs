//! The examples of `docs/rules.md`, read from the page.

use serde_json::json;
use toml::de::DeTable;

use super::*;

fn page() -> String {
    std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/rules.md")).unwrap()
}

fn section(heading: &str) -> String {
    let page = page();
    let (_, rest) = page.split_once(&format!("\n## {heading}\n")).unwrap();
    rest.split("\n## ").next().unwrap().into()
}

/// The condition of the section's rule.
fn condition(section: &str) -> String {
    let block = section.split("```toml\n").nth(1).unwrap().split("```").next().unwrap();
    let (_header, keys) = block.split_once('\n').unwrap();
    let rule = DeTable::parse(keys).unwrap();
    rule.get_ref().get("when").unwrap().get_ref().as_str().unwrap().into()
}

/// What stands between backticks.
fn quoted(text: &str) -> impl Iterator<Item = &str> {
    text.split('`').skip(1).step_by(2)
}

#[test]
fn each_example_in_the_table_gives_what_the_page_says() {
    let section = section("Examples");
    let rows = Vec::from_iter(section.lines().filter(|line| line.starts_with("| `")));
    assert!(rows.len() >= 10);
    for row in rows {
        let cells = Vec::from_iter(row.trim_matches(['|', ' ']).split(" | "));
        let when = cells[0].trim_matches('`');
        let args = serde_json::from_str(cells[1].trim_matches('`')).unwrap();
        let given = holds(when, &args).map_or("fails".into(), |holds| holds.to_string());
        assert_eq!(given, cells[2], "{row}");
    }
}

#[test]
fn the_rule_for_environment_files_stops_what_the_page_says() {
    let section = section("A rule on paths");
    let rules = compile(&condition(&section)).unwrap();
    for (label, expected) in [("- Denied:", true), ("- Allowed:", false)] {
        let line = section.lines().find(|line| line.starts_with(label)).unwrap();
        assert!(quoted(line).count() >= 3);
        for path in quoted(line) {
            for args in [
                json!({ "path": path }),
                json!({ "source": path, "destination": "a" }),
                json!({ "source": "a", "destination": path }),
            ] {
                assert_eq!(answer(&assess(&rules, &args)), Some(expected), "{args}");
            }
        }
    }
}

#[test]
fn the_first_rule_tells_a_large_refund_from_a_small_one() {
    let rules = CallRules::compile(&["refund"], &[denial(&condition(&page()))]);
    let rules = rules.unwrap();
    for (amount, expected) in [(json!(60), true), (json!(60.5), true), (json!(40), false)] {
        let args = json!({ "amount": amount, "paid": 100 });
        assert_eq!(answer(&rules.assess("refund", &args, "bot", Risk::Low)), Some(expected));
    }
}
