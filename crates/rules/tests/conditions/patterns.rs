//! `matches` reads RE2, above all where the `regex` crate would not.

use serde_json::json;

use super::*;

fn written(pattern: &str) -> String {
    format!("args.text.matches({})", json!(pattern))
}

#[test]
fn a_pattern_means_what_re2_says_whether_written_or_computed() {
    for (pattern, hit, miss) in [
        (r"^\d$", "7", "٧"),
        (r"^\D$", "٧", "7"),
        (r"^\w+$", "a_1", "é"),
        (r"^[^\w]$", "é", "a"),
        (r"^[\W]$", "é", "a"),
        (r"^\s$", "\x0c", "\x0b"),
        (r"^\S$", "\u{a0}", " "),
        (r"\brm\b", "érmé", "arm"),
        (r"\B", "ab", "aéa"),
        (r"^\Qa.b*\E+$", "a.b**", "axb"),
        (r"\Q(a", "(a", "a"),
        (r"^[a&&b]$", "&", "c"),
        (r"^[+--]$", ",", "a"),
        (r"^[a~~b]$", "~", "c"),
        (r"^[a[b]]$", "[]", "b"),
        (r"^[]a]$", "]", "b"),
        (r"^[\d-x]$", "-", "a"),
        (r"^[[:^alpha:]x]$", "é", "a"),
        (r"\<a\>", "<a>", "a"),
        (r"^a{,2}$", "a{,2}", "aa"),
        (r"^a{ 2}$", "a{ 2}", "aa"),
        (r"^a{02}$", "a{02}", "aa"),
        (r"^a{2,3}?$", "aaa", "aaaa"),
        (r"^{id}$", "{id}", "id"),
        (r"^\101\0\x42\x{e9}$", "A\0Bé", "A"),
        (r"^\p{Greek}\p{^Greek}\PL\pN$", "αa!1", "αα!1"),
        (r"^\pC$", "\n", "\u{378}"),
        (r"(?i)^k(?-i:k)$", "\u{212a}k", "kK"),
        (r"a$", "a", "a\n"),
        (r"(?m)^a$", "b\na\n", "ba"),
        (r"(?s:a.)(?P<1st>b.)", "a\nbc", "a\nb\n"),
        (r"^a|b", "cb", "ca"),
        (r"(^)?a", "ba", "b"),
        (r"^$", "", "a"),
    ] {
        for when in [written(pattern), "matches(args.text, args.pattern)".into()] {
            let matches = |text| holds(&when, &json!({ "text": text, "pattern": pattern }));
            assert_eq!([matches(hit), matches(miss)], [Some(true), Some(false)], "{pattern}");
        }
    }
}

#[test]
fn what_re2_rejects_is_a_mistake_at_load_and_denies_if_computed() {
    let broken = r"( ) [a [] [z-a] [a-\d] [\b] [[:wrod:]] * a** a++ a{2}{3} a{1001} (a{40}){40}
        a{3,2} \ \1 \8 \Z \e \u0041 \x4 \x{110000} \é (?x)a (?u)a (?R)a (?=a) (?<!a) (?P<>a)
        (?P<n>a)(?P<n>b) \p \p{Emoji} \p{greek} \p{Letter} \p{sc=Greek}";
    for pattern in broken.split_whitespace() {
        let error = compile(&written(pattern)).unwrap_err();
        assert!(error.to_string().contains("not valid RE2"), "{pattern}: {error}");
        assert_eq!(holds("'a'.matches(args.p)", &json!({ "p": pattern })), None, "{pattern}");
    }
    assert!(compile("['a', '('].exists(p, args.text.matches(p))").is_err());
    assert!(compile("args.text.matches(args.strict ? '(' : 'a')").is_err());
}
