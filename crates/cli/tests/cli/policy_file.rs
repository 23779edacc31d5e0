//! Reading the policy file.

use super::*;

fn mistakes(site: &Site) -> Vec<Value> {
    site.expect(2, &["check"])["mistakes"].as_array().unwrap().clone()
}

#[test]
fn each_mistake_is_told_once_with_its_line_and_the_likely_fix() {
    let site = Site::new("");
    let good = site.read("pawl.toml");
    for (right, wrong, advice) in [
        ("maximum = 8", "maximun = 8", "did you mean maximum?"),
        ("maximum = 8", "maximum = nan", "finite"),
        ("maximum = 8", "maximum = 0", "in order"),
        ("initial = 2", "initial = \"2\"", "the field's type"),
        ("type = \"integer\"", "type = \"integr\"", "did you mean integer?"),
        ("expires = \"15m\"", "expires = 15", "\"30s\""),
        ("quorum = { low = 1", "quorum = { low = 2", "only 1 may approve"),
        (
            "lead = { key_file = \"keys/lead.pub\" }",
            "lead = { key_file = \"gate.key\" }",
            "private key",
        ),
        ("when = \"proposed > 4\"", "when = \"propsed > 4\"", "did you mean \"proposed\"?"),
        ("when = \"proposed > 4\"", "when = \"proposed == '4'\"", "can never match"),
        ("when = \"proposed > 4\"", "when = \"proposed >\"", "not valid CEL"),
        ("risk = \"high\"", "risk = \"hihg\"", "did you mean high?"),
        ("deny = \"SIGNED_ARTIFACTS_REQUIRED\"", "deny = \"no way\"", "NO_WAY"),
        ("initial = true", "initial = false", "Unsigned artifacts are never admitted."),
        (
            "expect = \"SIGNED_ARTIFACTS_REQUIRED\"",
            "expect = \"low\"",
            "the rules give SIGNED_ARTIFACTS_REQUIRED",
        ),
        ("file = \"release.toml\"", "file = \"release.ini\"", ".yaml, .yml or .env"),
        ("file = \"release.toml\"", "command = \"./apply.sh now\"", "never a line for a shell"),
        ("file = \"release.toml\"", "url = \"https://me:pw@flags.example\"", "no credentials"),
        ("at = \"rollout.max_parallel\"", "at = \"rollout..max\"", "keys joined by dots"),
        ("store = \"pawl.db\"", "store = \"pawl.db", "not valid TOML"),
    ] {
        site.write("pawl.toml", &good.replace(right, wrong));
        let line = good[..good.find(right).unwrap()].matches('\n').count() + 1;
        let [mistake] = &mistakes(&site)[..] else { panic!("{wrong}: {:?}", mistakes(&site)) };
        assert!(
            mistake["line"] == line
                && format!("{} {}", text(&mistake["message"]), text(&mistake["help"]))
                    .contains(advice),
            "{wrong}: {mistake}"
        );
    }
}

#[test]
fn mistakes_come_all_at_once_each_under_a_caret() {
    let site = Site::new("");
    site.edit(|policy| {
        policy
            .replace("expires", "expire")
            .replace("minimum", "minimun")
            .replace("\"critical\"", "\"fatal\"")
    });
    assert_eq!(mistakes(&site).len(), 3);
    site.plain(&["check"], "").says(
        2,
        &["--> pawl.toml:7:1\n7 | expire = \"15m\"\n  | ^^^^^^\n  = help: did you mean expires?"],
    );
    assert!(!site.path("pawl.db").exists());
}

#[test]
fn however_an_editor_saves_the_files_it_is_the_same_policy() {
    let site = Site::new("");
    let (clean, digest) = (site.read("pawl.toml"), site.expect(0, &["check"])["policy"].take());
    site.write(
        "keys/lead.pub",
        &format!("\u{feff}{} zoë@laptop\r\n", site.read("keys/lead.pub").trim()),
    );
    for saved in [
        clean.replace('\n', "\r\n"),
        format!("\u{feff}{clean}"),
        clean.trim_end().into(),
        clean
            .replace(" = ", "\t=  ")
            .replace("proposed > 4", " proposed>4")
            .replace("\"15m\"", "'900s' # déjà"),
        clean
            .replace("minimum = 1\nmaximum = 8", "maximum = 8.0\nminimum = 0x1")
            .replace("Parallel releases", "Déploiements"),
    ] {
        site.write("pawl.toml", &saved);
        assert_eq!(site.expect(0, &["check"])["policy"], digest, "{saved}");
    }
    std::fs::write(site.path("pawl.toml"), [b"# caf\xe9\n", clean.as_bytes()].concat()).unwrap();
    site.plain(&["check"], "").says(2, &["UTF-8"]);
}

#[test]
fn no_line_can_be_lost_and_no_value_be_of_another_type_without_a_clear_answer() {
    let site = Site::new("");
    let good = site.read("pawl.toml");
    for line in good.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let retyped = line.split_once(" = ").map(|(key, _)| format!("{key} = [{{}}]"));
        for edited in [String::new()].into_iter().chain(retyped) {
            site.write("pawl.toml", &good.replacen(line, &edited, 1));
            let answer = site.pawl(&["check"]);
            let is_clear = answer["mistakes"][0]["help"].is_string()
                || (edited.is_empty() && answer["ok"] == true)
                || (edited.is_empty() && answer["reason"] == "INVALID_TARGET");
            assert!(is_clear, "{line} as {edited:?}: {answer}");
        }
    }
}
