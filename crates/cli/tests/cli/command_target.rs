//! A target that is a program.

use super::{
    site::{LINGERER, eventually},
    *,
};

const WRITE: &str = r#"cat >> writes; echo '{"max_parallel": 3}' > state.json"#;
const OBSERVE: &str = r#"observe = ["cat", "state.json"]"#;

fn site(script: &str, more: &str) -> Site {
    let site = Site::with_target(&format!(
        "command = [\"sh\", \"apply.sh\", \"$(touch expanded)\"]\n{more}"
    ));
    site.write("apply.sh", script);
    site.write("state.json", "{\"max_parallel\": 2}");
    site
}

/// Approves a change whose target kills `pawl`, and runs the gate until the lease is over.
fn killed_after_its_write(more: &str) -> (Site, Value) {
    let site = site(&format!("{WRITE}; kill -9 $PPID"), more);
    let request = site.propose("3");
    assert_eq!(site.plain(&["approve", text(&request["id"])], "y\n").code, None);
    eventually(|| site.pawl(&["run"]) != json!([]));
    assert_eq!(site.read("writes").lines().count(), 1);
    let request = site.show(&request);
    (site, request)
}

#[test]
fn it_gets_the_document_and_little_else() {
    let mut site = site(&format!("{WRITE}; env > env"), "env = [\"FLAGS_TOKEN\"]");
    site.env.extend([("FLAGS_TOKEN", "named".into()), ("OTHER_SECRET", "unnamed".into())]);
    let request = site.approve_expecting(0, &site.propose("3"), &[]);

    let document = json!({
        "version": 1, "effect_id": request["id"], "attempt": 1, "scenario": "release", "approvers": ["lead"],
        "changes": [{ "field": "max_parallel", "before": 2, "after": 3 }],
    });
    assert_eq!(serde_json::from_str::<Value>(&site.read("writes")).unwrap(), document);
    assert!(
        site.read("env").contains("FLAGS_TOKEN=named") && !site.read("env").contains("unnamed")
    );
    assert!(!site.path("expanded").exists());
}

#[test]
fn with_nothing_to_observe_a_kill_leaves_one_write_and_unknown_until_it_is_resolved() {
    let (site, request) = killed_after_its_write("");
    assert_eq!(request["status"], "unknown");
    assert_eq!(site.approve_expecting(1, &site.propose("4"), &[])["reason"], "BLOCKED");

    site.expect(0, &["resolve", text(&request["id"]), "happened", "--why", "It is in the log."]);
    let resolved = site.show(&request);
    assert_eq!([&resolved["status"], &resolved["basis"]], ["done", "attested"]);
    assert_eq!(site.read("writes").lines().count(), 1);
}

#[test]
fn with_something_to_observe_a_kill_ends_done_by_itself() {
    let (_site, request) = killed_after_its_write(OBSERVE);
    assert_eq!([&request["status"], &request["basis"]], ["done", "observed"]);
}

#[test]
fn only_a_listed_exit_code_means_that_nothing_happened() {
    for (script, status, desired) in
        [("exit 2", "failed", 2), ("exit 1", "unknown", 3), ("kill $$", "unknown", 3)]
    {
        let site = site(script, &format!("no_effect = [2]\n{OBSERVE}"));
        assert_eq!(site.approve_expecting(3, &site.propose("3"), &[])["status"], status);
        assert_eq!(
            site.expect(0, &["status"])["scenarios"]["release"]["desired"]["max_parallel"],
            desired
        );
    }
}

#[test]
fn a_timeout_ends_the_whole_process_group() {
    let site = site(LINGERER, "timeout = \"2s\"");
    let request = site.approve_expecting(3, &site.propose("3"), &[]);
    site.lingerer_ends_after(|| {
        assert!(request["status"] == "unknown" && text(&request["detail"]).contains("killed after"))
    });
}

#[test]
fn so_does_interrupting_the_command_that_runs_it() {
    let site = site(LINGERER, "timeout = \"10m\"");
    let request = site.propose("3");
    let mut approve = site
        .command(&["approve", text(&request["id"]), "--digest", text(&request["digest"])])
        .spawn()
        .unwrap();
    site.lingerer_ends_after(|| site.sh(&format!("kill -INT {}", approve.id())).says(0, &[]));
    assert_eq!(approve.wait().unwrap().code(), Some(130));
}

#[test]
fn endless_output_is_drained_and_an_endless_observation_refused() {
    let flood = "dd if=/dev/zero bs=65536 count=200";
    let loud = site(&format!("{flood}; {flood} >&2"), "");
    assert_eq!(loud.approve_expecting(0, &loud.propose("3"), &[])["status"], "done");

    let blind = site(WRITE, &format!("observe = [\"sh\", \"-c\", \"{flood}\"]"));
    let request = blind.approve_expecting(3, &blind.propose("3"), &[]);
    assert!(
        request["attempts"] == 0 && text(&request["detail"]).contains("over 1 MiB"),
        "{request}"
    );
}

#[test]
fn a_process_without_the_secret_claims_nothing_and_the_secret_is_kept_nowhere() {
    let mut site = site(
        "echo \"bad token $FLAGS_TOKEN\" >&2; exit 2",
        "env = [\"FLAGS_TOKEN\"]\nno_effect = [2]",
    );
    let request = site.approve_expecting(3, &site.propose("3"), &[]);
    assert_eq!((text(&request["status"]), &request["attempts"]), ("approved", &json!(0)));

    site.env.push(("FLAGS_TOKEN", "hunter2-secret".into()));
    assert!(text(&site.expect(3, &["run"])[0]["detail"]).ends_with("bad token ***"));
    site.sh("pawl export --with-values > evidence; ! grep -r hunter2 .").says(0, &[]);
}

#[test]
fn a_secret_in_the_arguments_is_kept_nowhere_and_still_tells_one_target_from_another() {
    let site = Site::with_target(
        r#"command = ["sh", "-c", "echo no entry to $0 >&2; exit 2", "postgres://app:hunter2@db.invalid"]
        no_effect = [2]"#,
    );
    let request = site.approve_expecting(3, &site.propose("3"), &[]);
    assert!(text(&request["detail"]).ends_with("no entry to postgres://app:***@db.invalid"));
    site.sh("pawl export --with-values > evidence; grep 'app:[*]*@db' evidence").says(0, &[]);
    site.sh("grep hunter2 pawl.db* evidence").says(1, &[]);

    let waiting = site.propose("4");
    site.edit(|policy| policy.replace("hunter2", "hunter3"));
    site.expect(0, &["apply-policy"]);
    assert_eq!(site.show(&waiting)["status"], "stale");
}

#[test]
fn the_last_line_of_a_long_error_reaches_the_request_with_plain_settings_intact() {
    let script = "yes '  File \"apply.py\", line 1' | head -n 90000 >&2
        echo \"KeyError: id 1041 in $NODE_ENV, $PIN\" >&2; exit 1";
    let mut site = site(script, r#"env = ["X", "NODE_ENV", "PIN"]"#);
    site.env.extend([("X", "1".into()), ("NODE_ENV", "production".into()), ("PIN", "41".into())]);
    let request = site.approve_expecting(3, &site.propose("3"), &[]);
    assert_eq!(request["status"], "unknown");
    assert!(
        text(&request["detail"]).contains("KeyError: id 1041 in production, ***;"),
        "{request}"
    );
}
