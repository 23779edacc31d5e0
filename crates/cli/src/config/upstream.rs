//! `[upstreams.NAME]` and `[agents.NAME]`.

use pawl_receipts::Digest;
use pawl_rules::CallRules;

use super::{
    Reading,
    reader::{Node, Table, suggest},
    rules::Rules,
};

pub type Upstream = String;
pub type AgentAccess = String;

impl<'a> Reading<'a> {
    pub(super) fn upstreams_and_agents(&mut self, file: &Table<'a>) {
        let upstreams = file.members_of("upstreams");
        for upstream in &upstreams {
            self.upstream(upstream);
        }
        let usable =
            Vec::from_iter(file.members_of("scenarios").iter().chain(&upstreams).map(|it| it.key));
        for agent in &file.members_of("agents") {
            self.agent(agent, &usable);
        }
    }

    fn upstream(&mut self, node: &Node<'a>) -> Option<()> {
        let table = node.table(&[
            "command",
            "env",
            "url",
            "headers_env",
            "timeout",
            "wait",
            "pass",
            "gate",
            "rules",
            "approval",
        ]);
        drop(self.approval(&table, &[]));
        let mut tools = table
            .get("pass")
            .and_then(|node| node.each("[\"read_file\"]", Node::text))
            .unwrap_or_default();
        tools.extend(
            table.members_of("gate").iter().filter_map(|tool| tool.risk().map(|_| tool.key)),
        );
        let rules = Rules::of(&table);
        rules.check(CallRules::compile(&tools, &rules.rules))?;
        self.parts.upstreams.push(node.key.into());
        Some(())
    }

    fn agent(&mut self, node: &Node<'a>, usable: &[&str]) -> Option<()> {
        let table = node.table(&["token_sha256", "may_use"]);
        let known = |name: &Node<'a>| {
            let text = name.text()?;
            let unknown = || {
                name.mistake(
                    format!("there is no scenario or upstream {text:?}"),
                    suggest(text, usable.iter().copied()),
                )
            };
            usable.contains(&text).then_some(text).or_else(unknown)
        };
        table.need("may_use", "[\"release\"]")?.each("[\"release\"]", known)?;
        if let Some(token) = table.get("token_sha256") {
            token
                .check(token.text()?.parse::<Digest>(), "give the SHA-256 of the agent's token")?;
        }
        self.parts.agents.push(node.key.into());
        Some(())
    }
}
