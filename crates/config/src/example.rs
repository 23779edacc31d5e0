//! `[[….examples]]`: a verdict that the rules must give.

use pawl_control::{Assessment, Risk};
use pawl_rules::CallRules;
use serde_json::json;

use crate::{
    mistakes::Found,
    reader::{Node, Table, suggest},
    reading::Reading,
};

/// A Wednesday noon, for an example that names no time.
const USUAL_TIME: &str = "2026-01-07T12:00";

/// A tool, for its examples.
pub(crate) struct Listed<'a> {
    pub(crate) name: &'a str,
    /// None if it is under `pass`.
    pub(crate) risk: Option<Risk>,
    pub(crate) is_budgeted: bool,
}

impl Reading<'_> {
    pub(crate) fn call_examples(
        &mut self,
        upstream: &Table<'_>,
        rules: &CallRules,
        tools: &[Listed<'_>],
    ) {
        for Listed { name, .. } in
            tools.iter().filter(|it| it.is_budgeted && it.risk.is_some() && rules.may_pass(it.name))
        {
            self.parts
                .warnings
                .push(format!("a budget counts {name}, so no rule can pass a call of it"));
        }
        for example in upstream.tables_of("examples", &["tool", "args", "agent", "time", "expect"])
        {
            self.call_example(&example, rules, tools);
        }
    }

    fn call_example(
        &mut self,
        table: &Table<'_>,
        rules: &CallRules,
        tools: &[Listed<'_>],
    ) -> Option<()> {
        let only = (table.get("tool").is_none() && tools.len() == 1).then(|| tools[0].name);
        let name = only.or_else(|| table.need("tool", "\"write_file\"")?.text())?;
        let unknown = || {
            table.mistake_at(
                "tool",
                format!("there is no tool {name:?}"),
                suggest(name, tools.iter().map(|it| it.name)),
            )
        };
        let tool = tools.iter().find(|tool| tool.name == name).or_else(unknown)?;
        let args = table.get("args").map_or(Some(json!({})), Node::json)?;
        let agent = table.get("agent").map_or(Some("agent"), Node::text)?;
        let ruling =
            rules.judge(name, &args, agent, tool.risk.unwrap_or(Risk::Low), self.time_of(table)?);
        let passes = tool.risk.is_none() || (ruling.passes && !tool.is_budgeted);
        self.expect(table, &ruling.assessment, passes)
    }

    /// The example's time, in milliseconds since 1970.
    pub(crate) fn time_of(&self, example: &Table<'_>) -> Option<i64> {
        let local = example.get("time").map_or(Some(USUAL_TIME), Node::text)?;
        let help = "write it like \"2026-01-10T09:00\", in the file's timezone";
        self.zone.moment(local).or_else(|| example.mistake_at("time", "this is no time", help))
    }

    pub(crate) fn expect(
        &mut self,
        example: &Table<'_>,
        assessment: &Assessment,
        passes: bool,
    ) -> Option<()> {
        let expect = example.need("expect", "\"high\", or a denial's code")?;
        let expected = expect.text()?;
        let verdict = match assessment.allowed() {
            true if passes => "pass",
            true => assessment.risk().as_str(),
            false => assessment.code(),
        };
        self.parts.examples += 1;
        if verdict != expected {
            self.failed_examples.push(Found {
                span: expect.span(),
                message: format!("this example expects {expected}, but the rules give {verdict}"),
                help: format!("they say: {}", reasons(assessment)),
            });
        }
        Some(())
    }
}

pub(crate) fn reasons(assessment: &Assessment) -> String {
    Vec::from_iter(assessment.reasons()).join(" ")
}
