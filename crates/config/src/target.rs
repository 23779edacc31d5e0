//! `[scenarios.NAME.target]`.

use std::sync::Arc;

use pawl_control::Field;
use pawl_gate::{Executor, Scenario};
use pawl_targets::{CommandTarget, FileTarget, HttpTarget};

use crate::{
    reader::{Node, Table},
    reading::{Parts, Reading},
};

pub(crate) enum Target {
    File(FileTarget),
    Command(CommandTarget),
    Http(Box<HttpTarget>),
}

impl Target {
    pub(crate) fn serve(self, scenario: Scenario, name: &str, parts: &mut Parts) -> Scenario {
        fn attach(
            executor: impl Executor + Clone,
            scenario: Scenario,
            name: &str,
            parts: &mut Parts,
        ) -> Scenario {
            parts.targets.push((name.into(), Arc::new(executor.clone())));
            scenario.target(executor)
        }
        match self {
            Self::File(file) => attach(file, scenario, name, parts),
            Self::Command(command) => attach(command, scenario, name, parts),
            Self::Http(http) => attach(*http, scenario, name, parts),
        }
    }
}

impl<'a> Reading<'a> {
    pub(crate) fn target(
        &self,
        scenario: &Table<'a>,
        fields: &[(&Field, &Table<'a>)],
    ) -> Option<Target> {
        let node = scenario.get("target")?;
        let table = node.table(&[
            "file",
            "command",
            "url",
            "observe",
            "env",
            "headers_env",
            "no_effect",
            "timeout",
        ]);
        let only = |kind: &str, keys: &[&str]| {
            let strays = ["observe", "env", "headers_env", "no_effect", "timeout"]
                .into_iter()
                .filter(|key| !keys.contains(key));
            for stray in strays.filter_map(|key| table.get(key)) {
                stray.key_mistake::<()>(
                    format!("a {kind} target takes no {}", stray.key),
                    "remove it",
                );
            }
        };
        match (table.get("file"), table.get("command"), table.get("url")) {
            (Some(file), None, None) => {
                only("file", &[]);
                self.file(file, fields).map(Target::File)
            }
            (None, Some(command), None) => {
                only("command", &["observe", "env", "no_effect", "timeout"]);
                self.command(command, &table).map(Target::Command)
            }
            (None, None, Some(url)) => {
                only("url", &["observe", "headers_env", "no_effect", "timeout"]);
                http(url, &table).map(|http| Target::Http(Box::new(http)))
            }
            _ if table.is_clean => node.key_mistake(
                "a target is exactly one of file, command and url",
                "write it like file = \"release.toml\"",
            ),
            _ => None,
        }
    }

    fn file(&self, name: &Node<'_>, fields: &[(&Field, &Table<'_>)]) -> Option<FileTarget> {
        let mut file = name.check(
            FileTarget::new(self.folder, name.text()?),
            "for another format, use a command target",
        )?;
        for (field, table) in fields {
            let at = table.get("at").map_or(Some(field.name()), Node::text)?;
            file = file.field(field, at).map_or_else(
                |fault| table.mistake_at("at", fault, "give each field a place of its own"),
                Some,
            )?;
        }
        Some(file)
    }

    fn command(&self, command: &Node<'a>, table: &Table<'a>) -> Option<CommandTarget> {
        let program = |node| self.program(node, table.get("env"), table.get("timeout"));
        let codes = table
            .get("no_effect")
            .and_then(|node| node.each("[2]", |code| code.whole(1..=255)))
            .unwrap_or_default();
        let observe = table.get("observe").and_then(program);
        Some(observe.into_iter().fold(
            CommandTarget::new(program(command)?).no_effect(codes),
            CommandTarget::observed_by,
        ))
    }
}

pub(crate) const URL_HELP: &str = "write it like \"https://flags.example/release\"";

fn http(url: &Node<'_>, table: &Table<'_>) -> Option<HttpTarget> {
    let statuses = table
        .get("no_effect")
        .and_then(|node| node.each("[400, 422]", |status| status.whole(300..=599)))
        .unwrap_or_default();
    let timeout = table.get("timeout").and_then(|node| node.duration("1d"));
    let mut http = timeout.into_iter().fold(
        url.check(HttpTarget::new(url.text()?), URL_HELP)?.no_effect(statuses),
        HttpTarget::timeout,
    );
    if let Some(observe) = table.get("observe") {
        http = observe.check(http.observed_by(observe.text()?), URL_HELP)?;
    }
    for header in table.members_of("headers_env") {
        http = header.check(
            http.header_from_env(header.key, header.variable()?),
            "write it like { Authorization = \"FLAGS_AUTH\" }",
        )?;
    }
    Some(http)
}
