//! The `artifact` kind: one import, and whether its answer is the recorded one.

use std::collections::BTreeSet;

use pawl_contracts::{Importer, Timestamp};
use serde::Deserialize;
use serde_json::{Value, json, value::RawValue};

use super::judge::between;

/// A stand-in for an extension validator, which gives one verdict whatever the data.
#[derive(Deserialize)]
pub(super) struct Validator {
    id: String,
    version: String,
    verdict: Verdict,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Verdict {
    Accept,
    Reject,
    Fail,
}

/// An importer with a case's `validators`.
pub(super) fn importer(validators: &[Validator]) -> Importer {
    validators.iter().fold(
        Importer::new(),
        |importer, &Validator { ref id, ref version, verdict }| {
            importer.validator(id, version, move |_| match verdict {
                Verdict::Accept => Ok(()),
                Verdict::Reject => Err("rejected".into()),
                Verdict::Fail => Err("the validator failed".into()),
            })
        },
    )
}

#[derive(Deserialize)]
struct Case<'a> {
    /// Left as text, since it may be nested deeper than a `Value` can be parsed.
    #[serde(borrow)]
    input: &'a RawValue,
    now: Option<Timestamp>,
    #[serde(default)]
    validators: Vec<Validator>,
}

pub(super) fn answer(line: &str) -> anyhow::Result<Value> {
    let case: Case<'_> = serde_json::from_str(line)?;
    let importer = case.now.into_iter().fold(importer(&case.validators), Importer::now);
    Ok(match importer.import_bytes(case.input.get().as_bytes()) {
        Ok(artifact) => json!({ "ok": true, "value": artifact }),
        Err(error) => json!({ "ok": false, "errors": error.faults() }),
    })
}

/// An accepted artifact must equal its input. A refusal must have the recorded set of codes, and,
/// indexes aside, each recorded path must begin one that is reported with its code.
pub(super) fn difference(case: &Value, answer: &Value) -> Option<String> {
    fn errors(answer: &Value) -> &[Value] {
        answer["errors"].as_array().map_or(&[], Vec::as_slice)
    }
    fn codes(errors: &[Value]) -> BTreeSet<Option<&str>> {
        errors.iter().map(|error| error["code"].as_str()).collect()
    }
    fn names(error: &Value) -> Vec<&str> {
        let parts = error["path"].as_str().unwrap_or_default().split('.');
        parts.filter(|part| !part.bytes().all(|byte| byte.is_ascii_digit())).collect()
    }

    if case["expect"]["ok"] == true {
        return between(&json!({ "ok": true, "value": case["input"] }), answer, "answer");
    }
    let (want, got) = (errors(&case["expect"]), errors(answer));
    let reported = |want: &Value| {
        got.iter().any(|got| got["code"] == want["code"] && names(got).starts_with(&names(want)))
    };
    let explained = |got: &Value| got["message"].as_str().is_some_and(|text| !text.is_empty());
    let agrees = answer["ok"] == false
        && codes(want) == codes(got)
        && got.len() <= 32
        && want.iter().all(reported)
        && got.iter().all(explained);
    (!agrees).then(|| {
        let (want, got) = (case["expect"].to_string(), answer.to_string());
        format!("want {want:.300}, each with a message; got {got:.300}")
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::vectors::{files, folder, read};

    #[test]
    fn our_schema_gives_every_input_the_verdict_of_the_original_schema() {
        let file = std::fs::File::open(folder().join("artifact.schema.json.gz")).unwrap();
        let original = serde_json::from_reader(flate2::read::GzDecoder::new(file)).unwrap();
        let [original, ours] = [original, pawl_contracts::json_schema()]
            .map(|schema| jsonschema::draft202012::new(&schema).unwrap());
        let mut verdicts = BTreeSet::new();
        for file in files().unwrap().iter().filter(|file| file.starts_with("artifact-")) {
            for line in read(file).unwrap().lines() {
                let case: Value = serde_json::from_str(line).unwrap();
                let verdict = original.is_valid(&case["input"]);
                assert_eq!(ours.is_valid(&case["input"]), verdict, "{}", case["name"]);
                verdicts.insert(verdict);
            }
        }
        assert_eq!(verdicts.len(), 2, "both verdicts occur");
    }

    #[test]
    fn the_judge_catches_each_way_of_differing() {
        let error = |code, path, message| json!({ "code": code, "path": path, "message": message });
        let refusal = |errors: &[Value]| json!({ "ok": false, "errors": errors });
        let case = json!({ "expect": refusal(&[error("a", "stages.next", "")]) });
        let right = error("a", "stages.1.next.0", "why");
        assert_eq!(difference(&case, &refusal(std::slice::from_ref(&right))), None);
        for wrong in [
            json!({ "ok": true, "errors": [right] }),
            refusal(&[error("a", "stages.1", "why")]),
            refusal(&[error("a", "stages.next", "")]),
            refusal(&[right.clone(), error("b", "", "why")]),
            refusal(&vec![right.clone(); 33]),
        ] {
            assert!(difference(&case, &wrong).is_some(), "{wrong}");
        }
        let case = json!({ "input": { "id": "a" }, "expect": { "ok": true } });
        assert!(difference(&case, &json!({ "ok": true, "value": {} })).is_some());
    }

    #[test]
    fn an_input_too_deep_to_parse_reaches_the_importer() {
        let line = format!(r#"{{"input":{}{}}}"#, "[".repeat(100_000), "]".repeat(100_000));
        assert_eq!(answer(&line).unwrap()["errors"][0]["code"], "input-limit");
    }
}
