//! `[upstreams.NAME]` and `[agents.NAME]`.

use pawl_control::Risk;
use pawl_gate::Subject;
use pawl_receipts::Digest;
use pawl_rules::CallRules;
use pawl_server::{Access, Gateway, Relay};
use pawl_targets::Upstream;

use crate::{
    example::Listed,
    preview,
    reader::{Node, Table, suggest},
    reading::Reading,
    rules::Rules,
    target::URL_HELP,
};

const RELAYS: [(&str, Relay); 6] = [
    ("resources", Relay::Resources),
    ("prompts", Relay::Prompts),
    ("completions", Relay::Completions),
    ("logging", Relay::Logging),
    ("sampling", Relay::Sampling),
    ("elicitation", Relay::Elicitation),
];

/// What to do about a tool that agents would know by this name, if model APIs refuse that.
pub fn name_warning(upstream: &str, name: &str) -> Option<String> {
    let flaw = match name.len() {
        _ if name.contains('.') => "a dot in a tool's name; leave the tool out if yours does",
        0..=64 => return None,
        _ => "a name of over 64 characters; give it a shorter prefix, such as prefix = \"\"",
    };
    Some(format!("upstreams.{upstream} offers {name}, and most model APIs refuse {flaw}"))
}

/// The gate's name for an upstream's tool, if it can have one.
pub fn tool_subject(upstream: &str, tool: &str) -> Option<Subject> {
    format!("tool/{upstream}_{tool}").parse().ok().filter(|_| !tool.is_empty())
}

impl<'a> Reading<'a> {
    pub(crate) fn upstreams_and_agents(&mut self, file: &Table<'a>) {
        let (scenarios, upstreams, agents) =
            (file.members_of("scenarios"), file.members_of("upstreams"), file.members_of("agents"));
        let mut access =
            self.calls_per_minute.into_iter().fold(Access::new(), Access::calls_per_minute);
        let tools = file.members_of("tools");
        for node in upstreams.iter().chain(&tools) {
            if scenarios.iter().any(|scenario| scenario.key == node.key) {
                node.key_mistake::<()>(
                    format!("a scenario is called {} too", node.key),
                    "rename one, so that may_use can tell them apart",
                );
            }
        }
        access = upstreams.iter().filter_map(|it| self.gateway(it)).fold(access, Access::gateway);
        access = tools.iter().filter_map(|it| self.tool(it)).fold(access, Access::tool);
        let usable =
            Vec::from_iter(scenarios.iter().chain(&upstreams).chain(&tools).map(|it| it.key));
        for (name, (tokens, may_use)) in
            agents.iter().filter_map(|node| Some((node.key, agent(node, &usable)?)))
        {
            access = access.agent(name, tokens.first().copied(), may_use);
            if let Some(second) = tokens.get(1) {
                access = access.second_token(name, *second);
            }
        }
        self.parts.agents = agents.len();
        match access.install(self.policy.clone()) {
            Ok(policy) => self.policy = policy,
            Err(error) => {
                let (table, help) = match error.to_string().contains("same token") {
                    true => ("agents", "give each its own"),
                    false if upstreams.is_empty() => ("tools", "rename it"),
                    false => ("upstreams", "give an upstream that has it another name or prefix"),
                };
                file.mistake_at::<()>(table, error, help);
            }
        }
    }

    fn gateway(&mut self, node: &Node<'a>) -> Option<Gateway> {
        let table = node.table(&[
            "command",
            "env",
            "url",
            "headers_env",
            "timeout",
            "wait",
            "transparent",
            "prefix",
            "stateful",
            "relay",
            "pass",
            "gate",
            "rules",
            "examples",
            "previews",
            "approval",
        ]);
        if tool_subject(node.key, "t").is_none() || node.key.is_empty() {
            return node.key_mistake(
                "an upstream is named with letters, digits, _ and -",
                "rename it: its tools appear as NAME_TOOL",
            );
        }
        let named = |at: &Node<'a>, tool: &'a str| {
            tool_subject(node.key, tool).or_else(|| {
                at.key_mistake("NAME_TOOL has at most 128 of A-Za-z0-9_.-", "leave this tool out")
            })
        };
        let gated = Vec::from_iter(
            table
                .members_of("gate")
                .iter()
                .filter_map(|tool| Some((named(tool, tool.key)?, tool.key, tool.risk()?))),
        );
        let passed = |item: &Node<'a>| match item.text()? {
            tool if gated.iter().any(|(_, name, _)| *name == tool) => item.mistake(
                format!("{tool} is under both pass and gate"),
                "keep it under gate if it has any effect",
            ),
            tool => named(item, tool).map(|_| tool),
        };
        let passed = table
            .get("pass")
            .and_then(|node| node.each("[\"read_text_file\"]", passed))
            .unwrap_or_default();
        let approval = self
            .approval(&table, &Vec::from_iter(gated.iter().map(|(subject, ..)| subject.clone())));
        let wait = table.get("wait").and_then(|node| node.duration("1h")).unwrap_or_default();

        let (tools, rules) = (
            Vec::from_iter(passed.iter().copied().chain(gated.iter().map(|(_, tool, _)| *tool))),
            Rules::of(&table, &self.approvers),
        );
        let compiled = rules.check(CallRules::compile(&tools, &rules.rules));
        let gateway = self.upstream(&table).and_then(|upstream| manner(&table, upstream));
        let (mut gateway, prefix) = gateway?;
        let compiled = compiled?.in_zone(self.zone.clone());
        let gated_tools = Vec::from_iter(gated.iter().map(|(_, tool, _)| *tool));
        rules.check(compiled.require_reachable_risks(&gated_tools))?;
        self.note_corrections(node.key, compiled.corrections());
        let upstream = gateway.resume(self.earlier.upstreams.get(node.key));
        self.parts.upstreams.insert(node.key.into(), upstream);
        let warnings =
            tools.iter().filter_map(|tool| name_warning(node.key, &format!("{prefix}{tool}")));
        self.parts.warnings.extend(warnings.chain(unruled(&table, &rules)));
        let budgets_of = |tool: &str| {
            let names =
                [format!("{prefix}{tool}"), format!("{}_{tool}", node.key), node.key.into()];
            Vec::from_iter(
                self.budgeted
                    .iter()
                    .filter(|(name, _)| names.iter().any(|it| it == name))
                    .map(|it| it.1),
            )
        };
        let over = gated_tools.iter().flat_map(|tool| budgets_of(tool)).flatten();
        let highest = gated.iter().map(|(.., risk)| *risk).chain(over).fold(Risk::Low, Risk::max);
        let listed = Vec::from_iter(tools.iter().map(|name| Listed {
            name,
            risk: gated.iter().find(|(_, tool, _)| tool == name).map(|(.., risk)| *risk),
            is_budgeted: !budgets_of(name).is_empty(),
        }));
        self.call_examples(&table, &compiled, &listed);
        let approval = approval.reaching(rules.highest_risk(highest));
        let gateway = gateway.rules(compiled).approval(approval).wait(wait);
        let gateway = preview::add(gateway, &table, &gated_tools, &passed);
        Some(
            gated.into_iter().fold(
                passed.into_iter().fold(gateway, Gateway::pass),
                |gateway, (_, tool, risk)| gateway.gate(tool, risk),
            ),
        )
    }

    fn upstream(&self, table: &Table<'a>) -> Option<Upstream> {
        match (table.get("command"), table.get("url"), table.get("env"), table.get("headers_env")) {
            (Some(command), None, env, None) => {
                self.program(command, env, table.get("timeout")).map(Upstream::command)
            }
            (None, Some(url), None, _) => {
                let timeout = table.get("timeout").and_then(|node| node.duration("1d"));
                let mut upstream = timeout
                    .into_iter()
                    .fold(url.check(Upstream::url(url.text()?), URL_HELP)?, Upstream::timeout);
                for header in table.members_of("headers_env") {
                    upstream = header.check(
                        upstream.header_from_env(header.key, header.variable()?),
                        "write it like { Authorization = \"DOCS_AUTH\" }",
                    )?;
                }
                Some(upstream)
            }
            _ if table.is_clean => table.node.key_mistake(
                "an upstream is a command with its env, or a url with its headers_env",
                "give exactly one of the two",
            ),
            _ => None,
        }
    }
}

/// A gateway with the table's `stateful`, `relay`, `transparent` and `prefix`; and that prefix.
fn manner(table: &Table<'_>, upstream: Upstream) -> Option<(Gateway, String)> {
    let name = table.node.key;
    let flag = |key| table.get(key).and_then(Node::flag).unwrap_or(false);
    let (is_stateful, is_transparent) = (flag("stateful"), flag("transparent"));
    let part = |item: &Node<'_>| {
        let text = item.text()?;
        match RELAYS.iter().find(|(name, _)| *name == text) {
            Some((_, Relay::Sampling | Relay::Elicitation)) if !is_stateful => item.mistake(
                format!("on a shared session, {text} could reach another agent"),
                "add stateful = true",
            ),
            Some((_, part)) => Some(*part),
            None => item.mistake(
                format!("{text:?} cannot be relayed"),
                suggest(text, RELAYS.map(|(name, _)| name)),
            ),
        }
    };
    let relayed = table.get("relay").map(|node| node.each("[\"resources\"]", part));
    let prefix = table.get("prefix").map(|node| match node.text()? {
        prefix if prefix.is_empty() || tool_subject("p", prefix).is_some() => Some(prefix.into()),
        _ => node.mistake(
            "a prefix is made of A-Za-z0-9_.-",
            "write it like \"git_\", or \"\" for none",
        ),
    });
    let prefix = prefix.unwrap_or_else(|| Some(format!("{name}_")))?;
    let upstream = if is_stateful { upstream.stateful() } else { upstream };
    let gateway = Gateway::new(name, upstream).prefix(&prefix);
    let gateway = if is_transparent { gateway.transparent() } else { gateway };
    Some((relayed.unwrap_or(Some(Vec::new()))?.into_iter().fold(gateway, Gateway::relay), prefix))
}

/// A warning for each way in which agents could read what a rule keeps from a tool.
fn unruled(table: &Table<'_>, rules: &Rules<'_>) -> Vec<String> {
    let relayed = table.get("relay").filter(|_| rules.deny_anything());
    let relayed = relayed.map(|node| node.items("[\"resources\"]")).unwrap_or_default();
    let unseen =
        relayed.iter().filter_map(Node::text).filter(|it| ["resources", "prompts"].contains(it));
    let name = table.node.key;
    let warn = |part| format!("upstreams.{name} relays {part}, which its deny rules do not see");
    unseen.map(warn).collect()
}

fn agent<'a>(node: &Node<'a>, usable: &[&str]) -> Option<(Vec<Digest>, Vec<&'a str>)> {
    let table = node.table(&["token_sha256", "may_use"]);
    let known = |name: &Node<'a>| {
        let text = name.text()?;
        let unknown = || {
            name.mistake(
                format!("there is no scenario, tool or upstream {text:?}"),
                suggest(text, usable.iter().copied()),
            )
        };
        usable.contains(&text).then_some(text).or_else(unknown)
    };
    let digest = |node: &Node<'a>| {
        node.check(
            node.text()?.to_ascii_lowercase().parse(),
            "give the digest that pawl token prints, and never the token",
        )
    };
    let tokens = table.get("token_sha256").map_or(Some(Vec::new()), |node| {
        if !node.is_array() {
            return digest(node).map(|token| vec![token]);
        }
        let tokens = node.each("[\"OLD\", \"NEW\"]", digest)?;
        let is_pair = matches!(&tokens[..], [old, new] if old != new);
        let tokens = (is_pair || tokens.len() == 1)
            .then_some(tokens)
            .ok_or("this takes one token, or two that differ");
        node.check(
            tokens,
            "list the old and the new one, and remove the old once the agent has the new",
        )
    });
    let may_use = table.need("may_use", "[\"release\"]")?.each("[\"release\"]", known)?;
    Some((tokens?, may_use))
}
