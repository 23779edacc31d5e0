//! `[tools.NAME]`.

use std::{sync::Arc, time::Duration};

use pawl_control::Risk;
use pawl_gate::{Executor, Subject};
use pawl_rules::CallRules;
use pawl_server::DeclaredTool;

use crate::{
    example::Listed,
    reader::{Node, Table},
    reading::Reading,
    rules::Rules,
    target::http,
};

/// How long a claim lasts that is not renewed, unless the table says.
const USUAL_TIMEOUT: Duration = Duration::from_mins(10);
const COMMON: [&str; 7] =
    ["description", "risk", "schema", "rules", "examples", "approval", "timeout"];
const OF_A_WAY: [&str; 7] = ["command", "url", "run_by", "env", "headers_env", "no_effect", "wait"];

impl<'a> Reading<'a> {
    pub(crate) fn tool(&mut self, node: &Node<'a>) -> Option<DeclaredTool> {
        let (name, table) = (node.key, node.table(&[COMMON, OF_A_WAY].concat()));
        let Ok(subject) = format!("tool/{name}").parse::<Subject>() else {
            return node.key_mistake("a tool is named with up to 128 of A-Za-z0-9_.-", "rename it");
        };
        let description = table.need("description", "\"Refunds an order.\"").and_then(Node::text);
        let risk = table.need("risk", "\"medium\"").and_then(Node::risk);
        let (approval, rules) =
            (self.approval(&table, &[subject]), Rules::of(&table, &self.approvers));
        let compiled = rules.check(CallRules::compile(&[name], &rules.rules));
        let mut tool = self.way_to_run(&table, risk?)?.description(description?);
        if let Some(node) = table.get("schema") {
            tool = tool.schema(node.json()?);
            if !tool.has_valid_schema() {
                let help = "write one like { type = \"object\", required = [\"order\"] }, with no outside $ref";
                return node.mistake("this is no JSON Schema", help);
            }
        }
        let (risk, compiled) = (risk?, compiled?.in_zone(self.zone.clone()));
        let budgets = Vec::from_iter(self.budgeted.iter().filter(|it| it.0 == name).map(|it| it.1));
        self.call_examples(
            &table,
            &compiled,
            &[Listed { name, risk: Some(risk), is_budgeted: !budgets.is_empty() }],
        );
        self.parts.tools.push(name.into());
        let highest = rules.highest_risk(budgets.into_iter().flatten().fold(risk, Risk::max));
        let wait = table.get("wait").and_then(|node| node.duration("1h")).unwrap_or_default();
        Some(tool.rules(compiled).approval(approval.reaching(highest)).wait(wait))
    }

    fn way_to_run(&mut self, table: &Table<'a>, risk: Risk) -> Option<DeclaredTool> {
        let name = table.node.key;
        let only = |keys: &[&str]| {
            for stray in
                OF_A_WAY.iter().filter(|key| !keys.contains(key)).filter_map(|key| table.get(key))
            {
                stray.key_mistake::<()>(
                    format!("a tool that has {} takes no {}", keys[0], stray.key),
                    "remove it",
                );
            }
        };
        match (table.get("command"), table.get("url"), table.get("run_by")) {
            (Some(command), None, None) => {
                only(&["command", "env", "no_effect", "wait"]);
                let command = self.command(command, table)?;
                Some(self.run_by_gate(name, risk, command.for_tool()))
            }
            (None, Some(url), None) => {
                only(&["url", "headers_env", "no_effect", "wait"]);
                Some(self.run_by_gate(name, risk, http(url, table)?.for_tool()))
            }
            (None, None, Some(by)) if by.text()? == "caller" => {
                only(&["run_by"]);
                let timeout =
                    table.get("timeout").map_or(Some(USUAL_TIMEOUT), |it| it.duration("1d"))?;
                Some(DeclaredTool::run_by_caller(name, risk, timeout))
            }
            _ if table.is_clean => table.node.key_mistake(
                "a tool has exactly one of command, url and run_by = \"caller\"",
                "write it like command = [\"./refund.sh\"]",
            ),
            _ => None,
        }
    }

    fn run_by_gate(
        &mut self,
        name: &str,
        risk: Risk,
        executor: impl Executor + Clone,
    ) -> DeclaredTool {
        self.parts.targets.push((name.into(), Arc::new(executor.clone())));
        DeclaredTool::new(name, risk, executor)
    }
}
