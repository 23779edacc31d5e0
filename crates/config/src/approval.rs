//! `[approvers]`, `[approval]` and `[limits]`.

use pawl_control::Risk;
use pawl_gate::{Approval, Limits, Subject, ssh::PublicKey};
use pawl_protocol::policy::MAX_OPEN;
use pawl_targets::Program;

use crate::{
    reader::{Node, Table, suggest},
    reading::Reading,
    text::read_text,
};

impl<'a> Reading<'a> {
    /// Gives whether every approver could be read.
    pub(crate) fn people(&mut self, file: &Table<'a>) -> bool {
        let (members, mut keys) = (file.members_of("approvers"), Vec::<(PublicKey, &str)>::new());
        for approver in &members {
            self.approvers.push(approver.key);
            let Some(key) = self.key(approver) else { continue };
            if let Some((_, other)) = keys.iter().find(|(known, _)| *known == key) {
                approver.mistake::<()>(
                    format!("{other} and {} have the same key", approver.key),
                    "a quorum is of distinct people: give each their own",
                );
                continue;
            }
            self.amend(|policy| policy.approver(approver.key, key.to_string()));
            keys.push((key, approver.key));
        }
        if members.is_empty() && file.is_clean {
            file.mistake_at::<()>("approvers", "nobody may approve", "add an [approvers] table, with a line like lead = { key_file = \"keys/lead.pub\" }");
        }
        self.homes.extend(file.get("approvers").map(|node| (Subject::Gate, node.clone())));
        let approval = self.approval(file, &[Subject::Gate]);
        let limits = file
            .get("limits")
            .map(|node| limits(node, &mut self.calls_per_minute))
            .unwrap_or_default();
        self.amend(|policy| policy.approval(approval).limits(limits));
        !members.is_empty() && keys.len() == members.len()
    }

    fn key(&self, approver: &Node<'_>) -> Option<PublicKey> {
        let help = "give one line like \"ssh-ed25519 AAAA…\", or { key_file = \"keys/lead.pub\" }";
        if approver.is_text() {
            return approver.check(approver.text()?.parse(), help);
        }
        let table = approver.table(&["key", "key_file"]);
        if let (Some(inline), None) = (table.get("key"), table.get("key_file")) {
            return inline.check(inline.text()?.parse(), help);
        }
        if table.get("key").is_some() {
            return approver.mistake("an approver has one key", help);
        }
        let file = table.need("key_file", "\"keys/lead.pub\"")?;
        let text = read_text(&self.folder.join(file.text()?))
            .map_err(|error| format!("the key file cannot be read: {error}"));
        file.check(
            file.check(text, "paths are relative to the policy file")?.parse(),
            "name the .pub file of an OpenSSH key",
        )
    }

    /// The `approval` table of `owner`, which holds for `subjects`.
    pub(crate) fn approval(&mut self, owner: &Table<'a>, subjects: &[Subject]) -> Approval {
        // An adopt and a thaw have this risk, whatever the rules say.
        let mut approval = Approval::new().reaching(Risk::High);
        for subject in subjects {
            self.homes.entry(subject.clone()).or_insert_with(|| owner.node.clone());
        }
        let Some(node) = owner.get("approval") else { return approval };
        let table =
            node.table(&["expires", "quorum", "approvers", "grants", "notify", "notify_env"]);
        let home = table.get("quorum").or(table.get("approvers")).unwrap_or(node);
        self.homes.extend(subjects.iter().map(|subject| (subject.clone(), home.clone())));

        if let Some(after) = table.get("expires").and_then(|node| node.duration("366d")) {
            approval = approval.expires(after);
        }
        if let Some(quorum) =
            table.get("quorum").map(|node| node.table(&Risk::ALL.map(Risk::as_str)))
        {
            for (risk, count) in Risk::ALL
                .into_iter()
                .filter_map(|risk| Some((risk, quorum.get(risk.as_str())?.whole(0..=1_000)?)))
            {
                approval = approval.quorum(risk, count);
            }
        }
        if let Some(names) =
            table.get("approvers").and_then(|node| approver_names(node, &self.approvers))
        {
            approval = approval.approvers(names);
        }
        if let Some(node) = table.get("grants") {
            approval = grants(node, approval.clone()).unwrap_or(approval);
        }
        if let Some(program) =
            table.get("notify").and_then(|node| self.program(node, table.get("notify_env"), None))
        {
            self.notify.extend(subjects.iter().map(|subject| (subject.clone(), program.clone())));
        }
        approval
    }

    pub(crate) fn program(
        &self,
        command: &Node<'a>,
        env: Option<&Node<'a>>,
        timeout: Option<&Node<'a>>,
    ) -> Option<Program> {
        let example = "[\"./apply.sh\", \"--now\"]: a list of arguments, never a line for a shell";
        let names =
            env.and_then(|node| node.each("[\"FLAGS_TOKEN\"]", Node::variable)).unwrap_or_default();
        let timeout = timeout.and_then(|node| node.duration("1d"));
        let program = command
            .check(
                Program::new(self.folder, command.each(example, Node::text)?),
                "name the program first",
            )?
            .env(names);
        Some(timeout.into_iter().fold(program, Program::timeout))
    }
}

pub(crate) fn approver_names<'a>(list: &Node<'a>, known: &[&str]) -> Option<Vec<&'a str>> {
    list.each("[\"lead\"]", |name| {
        let text = name.text()?;
        let unknown = || {
            name.mistake(
                format!("there is no approver {text:?}"),
                suggest(text, known.iter().copied()),
            )
        };
        known.contains(&text).then_some(text).or_else(unknown)
    })
}

fn grants(node: &Node<'_>, approval: Approval) -> Option<Approval> {
    if node.is_false() {
        return Some(approval.no_grants());
    }
    let table = node.table(&["longest", "risk"]);
    let longest = table.need("longest", "\"8h\"").and_then(|node| node.duration("366d"));
    let risk = table.need("risk", "\"medium\"").and_then(Node::risk)?;
    Some(approval.grants(longest?, risk))
}

fn limits(node: &Node<'_>, calls_per_minute: &mut Option<u32>) -> Limits {
    let table = node.table(&[
        "per_minute",
        "calls_per_minute",
        "open_requests",
        "repeat_window",
        "retention",
    ]);
    let count = |key, most| table.get(key).and_then(|node| node.whole(1..=most));
    *calls_per_minute = count("calls_per_minute", 60_000_000);
    let duration = |key| table.get(key).and_then(|node| node.duration("100y"));
    let limits =
        count("per_minute", 60_000_000).into_iter().fold(Limits::default(), Limits::per_minute);
    let limits =
        count("open_requests", MAX_OPEN.into()).into_iter().fold(limits, Limits::open_requests);
    let limits = duration("repeat_window").into_iter().fold(limits, Limits::repeat_window);
    duration("retention").into_iter().fold(limits, Limits::retention)
}
