//! `pawl hook`, under the settings and the policy that `init --hook` writes.

use super::{site::Ran, *};

struct Host {
    site: Site,
    command: String,
}

impl Host {
    fn new(name: &str) -> Self {
        let site = Site::empty();
        let settings = site.expect(0, &["init", "--hook", name])["settings"].take();
        let command =
            text(&settings["hooks"]["PreToolUse"][0]["hooks"][0]["command"]).replace("9m", "0s");
        site.expect(0, &["check"]);
        Self { site, command }
    }

    fn play(&self, event: &str) -> Ran {
        Ran::of(self.site.program("sh").args(["-c", &self.command]), event)
    }

    fn event(&self, name: &str, tool: &str, input: Value, number: u32) -> Ran {
        let event = json!({
            "hook_event_name": name, "tool_name": tool, "tool_input": input, "tool_use_id": format!("use-{number}"),
            "session_id": "s", "cwd": "/project", "tool_response": "Said.", "error": "Failed.",
        });
        self.play(&event.to_string())
    }

    fn shell(&self, name: &str, command: &str, number: u32) -> Ran {
        self.event(
            name,
            "Bash",
            json!({ "command": command, "description": format!("Try {number}.") }),
            number,
        )
    }

    fn newest(&self) -> Value {
        self.site.expect(0, &["list", "--agent", "agent"])[0].take()
    }

    /// Its risk if it waits, and otherwise whether it may run.
    fn verdict(&self, tool: &str, input: Value) -> String {
        let ran = self.event("PreToolUse", tool, input, 0);
        match ran.code {
            Some(0) => "runs".into(),
            _ if ran.text.contains("waits for a person") => {
                text(&self.newest()["statement"]["risk"]).into()
            }
            _ => "blocked".into(),
        }
    }
}

#[test]
fn a_call_that_waited_picks_its_approval_up_and_its_outcome_finds_its_claim() {
    let host = Host::new("claude-code");
    host.shell("PreToolUse", "rm x", 1).says(2, &["waits for a person", "pawl approve call-Bash-"]);
    let request = host.newest();
    assert_eq!(request["content"]["arguments"], json!({ "command": "rm x", "cwd": "/project" }));
    host.site.approve_expecting(0, &request, &[]);
    let ran = host.shell("PreToolUse", "rm x", 2);
    assert_eq!((ran.code, ran.text.as_str()), (Some(0), ""));
    host.shell("PreToolUse", "rm x", 3).says(2, &["under way"]);
    host.shell("PostToolUse", "ls", 4).says(0, &[]);
    host.shell("PostToolUseFailure", "rm x", 2).says(0, &[]);
    let ended = host.site.show(&request);
    assert_eq!(
        [&ended["status"], &ended["basis"], &ended["result"]],
        ["errored", "reported", "Failed."]
    );
}

#[test]
fn one_grant_covers_building_and_testing_again_and_again_and_nothing_else() {
    let host = Host::new("codex");
    host.shell("PreToolUse", "cargo test", 0).says(2, &[]);
    host.site.approve_expecting(0, &host.newest(), &["--more"]);
    for (command, number) in
        ["cargo test", "cargo build && npm test", "cargo test"].into_iter().zip(1..)
    {
        host.shell("PreToolUse", command, number).says(0, &[]);
        host.shell("PostToolUse", command, number).says(0, &[]);
    }
    host.shell("PreToolUse", "cargo test; rm x", 9).says(2, &["waits for a person"]);
}

#[test]
fn what_init_writes_knows_a_read_from_a_write() {
    let [codex, claude] = ["codex", "claude-code"].map(Host::new);
    for (command, verdict) in [
        ("git status --short && rg -n 'fn main' src | head -n 5", "runs"),
        ("sed -n '1,80p' src/main.rs", "runs"),
        ("sed -n '1,80p' src/../../x", "high"),
        ("cat .env", "high"),
        ("cat .en'v'", "high"),
        ("rg 'pawl approve' docs", "runs"),
        ("cat ../x", "high"),
        ("make", "low"),
        ("/bin/pawl --config x approve --all", "blocked"),
    ] {
        assert_eq!(codex.verdict("Bash", json!({ "command": command })), verdict, "{command}");
    }
    for (line, risk) in [
        ("Add File: src/a.rs", "medium"),
        ("Update File: /etc/x", "high"),
        ("Move to: .git/config", "high"),
    ] {
        let patch = format!("*** Begin Patch\n*** {line}\n+x\n*** End Patch");
        assert_eq!(codex.verdict("apply_patch", json!({ "command": patch })), risk, "{line}");
    }
    for (tool, path, verdict) in [
        ("Read", "/project/a", "runs"),
        ("Read", "/project/.env", "high"),
        ("Write", "/project/a", "medium"),
        ("Edit", "/project/../a", "high"),
        ("WebFetch", "/project/a", "blocked"),
    ] {
        assert_eq!(claude.verdict(tool, json!({ "file_path": path })), verdict, "{tool} {path}");
    }
    for (path, verdict) in [("src", "runs"), ("/project/.env", "high"), ("/etc", "medium")] {
        assert_eq!(
            claude.verdict("Grep", json!({ "pattern": "x", "path": path })),
            verdict,
            "{path}"
        );
    }
}

#[test]
fn every_failure_exits_2_with_a_reason_by_itself() {
    let mut host = Host::new("codex");
    for (flags, why) in [
        ("--json --wat", "--wat"),
        ("--config none.toml", "no such policy file"),
        ("--server http://127.0.0.1:1", "PAWL_TOKEN"),
    ] {
        host.command = format!("pawl hook {flags} > /dev/null");
        host.shell("PreToolUse", "ls", 0).says(2, &[why]);
    }
    host.command = "pawl --json hook > /dev/null".into();
    host.shell("PreToolUse", "ls", 0).says(0, &[]);
    for event in ["", "{}", "[1", r#"{"hook_event_name": "Stop"}"#] {
        host.play(event).says(2, &["cannot be read"]);
    }
    host.site.edit(|policy| policy.replace("'pwd'", "'rm *'"));
    host.shell("PreToolUse", "rm x", 0).says(2, &["POLICY_NOT_ACTIVE"]);
    host.site.sh("rm pawl.db*; echo broken > pawl.db").says(0, &[]);
    host.shell("PreToolUse", "ls", 0).says(2, &["the gate cannot work"]);
    host.site.sh("rm pawl.db*").says(0, &[]);
    host.shell("PreToolUse", "ls", 0).says(2, &["store is missing"]);
    assert!(!host.site.path("pawl.db").exists());

    let mut silent = host.site.program("pawl");
    let mut silent = silent
        .args(["hook", "--wait", "0s"])
        .stdin(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let _input = silent.stdin.take();
    assert_eq!(silent.wait().unwrap().code(), Some(2));
}
