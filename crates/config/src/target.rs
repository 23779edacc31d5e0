//! `[scenarios.NAME.target]`.

use std::sync::Arc;

use pawl_control::Field;
use pawl_gate::{Executor, Scenario};
use pawl_rules::Body;
use pawl_targets::{CommandTarget, FileTarget, Format, HttpTarget};

use crate::{
    reader::{Node, Table},
    reading::{Parts, Reading},
};

const OPTIONS: [&str; 8] =
    ["format", "method", "body", "observe", "env", "headers_env", "no_effect", "timeout"];

pub(crate) enum Target {
    File(FileTarget),
    Command(CommandTarget),
    Http(Box<HttpTarget>),
}

impl Target {
    /// A file takes several fields in any case.
    pub(crate) fn together(self) -> Self {
        match self {
            Self::File(file) => Self::File(file),
            Self::Command(command) => Self::Command(command.together()),
            Self::Http(http) => Self::Http(Box::new(http.together())),
        }
    }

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
            Self::File(file) => {
                parts.files.insert(name.into(), file.path().into());
                attach(file, scenario, name, parts)
            }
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
        let table = node.table(&[&["file", "command", "url"][..], &OPTIONS].concat());
        let only = |kind: &str, keys: &[&str]| {
            let strays = OPTIONS.into_iter().filter(|key| !keys.contains(key));
            for stray in strays.filter_map(|key| table.get(key)) {
                stray.key_mistake::<()>(
                    format!("a {kind} target takes no {}", stray.key),
                    "remove it",
                );
            }
        };
        match (table.get("file"), table.get("command"), table.get("url")) {
            (Some(file), None, None) => {
                only("file", &["format"]);
                self.file(file, table.get("format"), fields).map(Target::File)
            }
            (None, Some(command), None) => {
                only("command", &["observe", "env", "no_effect", "timeout"]);
                self.command(command, &table).map(Target::Command)
            }
            (None, None, Some(url)) => {
                only("url", &["method", "body", "observe", "headers_env", "no_effect", "timeout"]);
                shaped(http(url, &table)?, &table, fields).map(|http| Target::Http(Box::new(http)))
            }
            _ if table.is_clean => node.key_mistake(
                "a target is exactly one of file, command and url",
                "write it like file = \"release.toml\"",
            ),
            _ => None,
        }
    }

    fn file(
        &self,
        name: &Node<'_>,
        format: Option<&Node<'_>>,
        fields: &[(&Field, &Table<'_>)],
    ) -> Option<FileTarget> {
        let mut file = match format {
            Some(node) => {
                let format = Format::named(node.text()?).ok_or("there is no such format");
                let format = node.check(format, "use one of toml, json, yaml and env")?;
                FileTarget::with_format(self.folder, name.text()?, format)
            }
            None => name.check(
                FileTarget::new(self.folder, name.text()?),
                "say which it is, as in format = \"env\"; for another format, use a command target",
            )?,
        };
        for (field, table) in fields {
            let at = table.get("at").map_or(Some(field.name()), Node::text)?;
            file = file.field(field, at).map_or_else(
                |fault| table.mistake_at("at", fault, "give each field a place of its own"),
                Some,
            )?;
        }
        Some(file)
    }

    pub(crate) fn command(&self, command: &Node<'a>, table: &Table<'a>) -> Option<CommandTarget> {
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

pub(crate) fn http(url: &Node<'_>, table: &Table<'_>) -> Option<HttpTarget> {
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

/// Gives it the service's own method and body.
fn shaped(
    mut http: HttpTarget,
    table: &Table<'_>,
    fields: &[(&Field, &Table<'_>)],
) -> Option<HttpTarget> {
    // With neither key, `at` means nothing to a URL target, and is no part of its digest.
    if table.get("method").or(table.get("body")).is_none() {
        return Some(http);
    }
    for (field, at) in fields.iter().filter_map(|(field, table)| Some((field, table.get("at")?))) {
        http = at.check(
            http.observed_at(field.name(), at.text()?),
            "write it like \"settings.limit\"",
        )?;
    }
    if let Some(method) = table.get("method") {
        http = method.check(http.method(method.text()?), "write it like \"PATCH\"")?;
    }
    let Some(node) = table.get("body") else { return Some(http) };
    let fields = Vec::from_iter(fields.iter().map(|(field, _)| (*field).clone()));
    let body = match Body::compile(&fields, node.text()?) {
        Ok(body) => body,
        Err(fault) => return node.mistake(fault.message, fault.help),
    };
    if body.uses_after() {
        if table.get("observe").is_none() {
            return node.mistake(
                "a body that uses after writes fields that nobody approved, so the target must be observed first",
                "add observe = \"https://…\", or use only changes",
            );
        }
        http = http.writes_all_fields();
    }
    Some(http.body(body.revision().to_owned(), move |effect| {
        Ok(body.build(&effect.changes, &effect.desired)?)
    }))
}
