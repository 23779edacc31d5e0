//! An argument's arithmetic depends on its value, and never on whether that is whole.

use serde_json::json;

use super::*;

#[test]
fn dividing_arguments_is_true_division_however_they_are_spelt() {
    for text in ["[3, 4]", "[3.0, 4.0]", "[3, 4.0]", "[30e-1, 4]", "[1.5, 2]", "[0.75, 1]"] {
        let [part, whole]: [Value; 2] = serde_json::from_str(text).unwrap();
        let args = json!({ "part": part, "whole": whole });
        for when in [
            "args.part / args.whole == 0.75",
            "(args.part + 0) / (args.whole * 1) > 0.5",
            "-args.part / args.whole == -0.75",
            "[args.part].exists(p, p / args.whole == 0.75)",
            "(true ? args.part : 1) / dyn(args.whole) == 0.75",
            "{'p': args.part}.p / args['whole'] == 0.75",
        ] {
            assert_eq!(holds(when, &args), Some(true), "{when} of {text}");
        }
    }
}

#[test]
fn whole_and_fractional_arguments_mix_with_any_number() {
    for n in [3.0, 2.5, -7.0, -0.25, 0.0, 9e15] {
        for (sum, expected) in [
            ("args.n + 1", n + 1.0),
            ("1.5 - args.n", 1.5 - n),
            ("args.n * 1.5 + 1", n * 1.5 + 1.0),
            ("args.n / 2", n / 2.0),
            ("args.n + 1u", n + 1.0),
            ("size([1, 2]) * args.n", 2.0 * n),
        ] {
            let args = json!({ "n": n, "expected": expected });
            assert_eq!(holds(&format!("{sum} == args.expected"), &args), Some(true), "{sum}: {n}");
        }
    }
}

#[test]
fn any_whole_number_is_an_index() {
    for i in [json!(1), json!(1.0)] {
        let args = json!({ "list": ["a", "b"], "i": i, "half": 0.5 });
        for index in ["args.i", "args.i * 2 / 2", "args.half * 2"] {
            assert_eq!(holds(&format!("args.list[{index}] == 'b'"), &args), Some(true), "{index}");
        }
    }
}

#[test]
fn ints_that_are_no_arguments_divide_as_in_cel() {
    let args = json!({ "n": 7, "list": [1, 2, 3] });
    let when = "int(args.n) / 2 == 3 && size(args.list) / 2 == 1 && 7 / 2 == 3";
    assert_eq!(holds(when, &args), Some(true));
}

#[test]
fn what_has_no_answer_denies() {
    let args = json!({ "zero": 0.0, "half": 0.5, "big": i64::MAX, "list": [1], "map": { "a": 1 } });
    for when in [
        "args.zero / args.zero > 1",
        "args.half / args.zero < 1",
        "args.half % args.zero == 1",
        "args.half % 2 == 1",
        "args.big % args.half == 1",
        "args.big + 1 < 0",
        "args.list[args.half] == 2",
        "double('NaN') > args.half",
        "2 in args.list + args.map",
    ] {
        assert_eq!(holds(when, &args), None, "{when}");
    }
}

#[test]
fn a_failure_quotes_no_argument() {
    let args = json!({ "secret": "(hunter2", "map": {} });
    for when in [
        "args.secret + 1 > 2",
        "int(args.secret) > 2",
        "args.map[args.secret]",
        "'a'.matches(args.secret)",
    ] {
        let why = reason(when, &args);
        assert!(why.contains("failed") && !why.contains("hunter2"), "{why}");
    }
}
