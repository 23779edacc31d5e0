//! The table of rules that stands for an evaluator in a recorded case.

use pawl_control::{Assessment, Cause, Question, Scalar, json};
use serde_json::Value;

/// `None` is an evaluator that fails, or whose result the engine's reader refuses.
type Verdict = Option<Assessment>;

struct Rule {
    field: String,
    condition: Option<(String, Option<Scalar>)>,
    test: String,
    value: Option<Scalar>,
    verdict: Verdict,
}

impl Rule {
    fn read(rule: &Value) -> Self {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        Self {
            field: text(&rule["field"]),
            condition: rule
                .get("while")
                .map(|other| (text(&other["field"]), Scalar::from_json(&other["equals"]))),
            test: text(&rule["test"]),
            value: Scalar::from_json(&rule["value"]),
            verdict: json::assessment(&rule["result"]).ok(),
        }
    }

    fn matches(&self, question: &Question<'_>) -> bool {
        self.field == question.field
            && self
                .condition
                .as_ref()
                .is_none_or(|(field, equals)| question.values.get(field) == equals.as_ref())
            && match self.test.as_str() {
                "equals" => Some(question.proposed) == self.value.as_ref(),
                "above" => self
                    .value
                    .as_ref()
                    .and_then(Scalar::as_f64)
                    .is_some_and(|bound| question.exceeds(bound)),
                "raises" => question.raises(),
                "lowers" => question.lowers(),
                _ => false,
            }
    }
}

/// The first rule that matches gives the result, or else `otherwise` does.
pub fn evaluator(policy: &Value) -> impl Fn(&Question<'_>) -> Result<Assessment, Cause> + use<> {
    let rules = Vec::from_iter(policy["rules"].as_array().into_iter().flatten().map(Rule::read));
    let otherwise = json::assessment(&policy["otherwise"]).ok();
    move |question| {
        let verdict = rules
            .iter()
            .find(|rule| rule.matches(question))
            .map_or(&otherwise, |rule| &rule.verdict);
        verdict.clone().ok_or_else(|| "the evaluator fails".into())
    }
}
