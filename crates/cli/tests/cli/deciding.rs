//! Every command, on a file target.

use super::{site::eventually, *};

const ONCALL: [&str; 2] = ["--key", "oncall/approver.key"];

fn id(request: &Value) -> &str {
    text(&request["id"])
}

/// `send` stands for whatever dispatches: on SQLite the deciding command itself.
fn every_command(site: &Site, send: impl Fn(&[&str]) -> Value) {
    let holds = |value: i32| {
        assert!(site.read("release.toml").contains(&format!("max_parallel = {value} #")))
    };
    assert_eq!(site.expect(0, &["check"])["examples"], 1);
    let denied =
        site.expect(1, &["propose", "release", "require_signed", "false", "--why", "Faster."]);
    assert_eq!([&denied["status"], &denied["reason"]], ["denied", "POLICY_DENIED"]);

    let six = site.propose("6");
    assert_eq!(site.approve_expecting(0, &six, &[])["status"], "pending");
    assert_eq!(site.approve_expecting(1, &six, &[])["reason"], "ALREADY_APPROVED");
    holds(2);
    assert_eq!(
        send(&[&["approve", id(&six), "--digest", text(&six["digest"])], &ONCALL[..]].concat())["status"],
        "done"
    );
    holds(6);
    assert_eq!(
        site.expect(0, &["rollback", id(&six), "--why", "Errors rose."])["status"],
        "pending"
    );
    assert_eq!(
        send(&[&["rollback", id(&six)], &ONCALL[..]].concat())["approvals"],
        json!(["lead", "oncall"])
    );
    holds(2);
    assert!(
        text(&site.expect(1, &["rollback", id(&six)])["message"])
            .contains("propose release max_parallel 2")
    );

    let [rejected, cancelled, revoked] = ["3", "4", "7"].map(|value| site.propose(value));
    assert_eq!(
        site.expect(0, &["reject", id(&rejected), "--why", "Not now."])["detail"],
        "Not now."
    );
    assert_eq!(site.expect(0, &["cancel", id(&cancelled)])["status"], "cancelled");
    site.approve_expecting(0, &revoked, &[]);
    assert_eq!(site.expect(0, &["revoke", id(&revoked)])["status"], "cancelled");
    let waiting = site.propose("7");
    assert_eq!(
        site.expect(1, &["resolve", id(&revoked), "happened", "--why", "I looked."])["reason"],
        "NOT_UNKNOWN"
    );

    site.edit(|policy| policy.replace("maximum = 8", "maximum = 9"));
    assert_eq!(
        site.expect(1, &["propose", "release", "max_parallel", "9", "--why", "More."])["reason"],
        "POLICY_NOT_ACTIVE"
    );
    assert_eq!(site.expect(0, &["apply-policy", "--dry-run"])["stale"], json!([waiting["id"]]));
    assert_eq!(site.show(&waiting)["status"], "pending");
    assert_eq!(site.expect(0, &["apply-policy"])["epoch"], 2);
    assert_eq!(site.approve_expecting(1, &waiting, &ONCALL)["reason"], "STALE");

    assert_eq!(site.expect(0, &["freeze", "--why", "Incident."])["frozen"], true);
    let waiting = site.propose("3");
    assert_eq!(site.approve_expecting(3, &waiting, &[])["status"], "approved");
    assert_eq!(site.expect(0, &["run"]), json!([]));
    site.expect(0, &["thaw"]);
    site.expect(0, &[&["thaw"], &ONCALL[..]].concat());
    assert_eq!(site.expect(0, &["run"])[0]["status"], "done");
    holds(3);

    site.write("release.toml", &site.read("release.toml").replace("= 3", "= 5"));
    let drifted = site.propose("4");
    assert_eq!(
        send(&["approve", id(&drifted), "--digest", text(&drifted["digest"])])["reason"],
        "DRIFT"
    );
    let release = site.expect(0, &["status"])["scenarios"]["release"].take();
    assert_eq!([&release["desired"]["max_parallel"], &release["observed"]["max_parallel"]], [3, 5]);
    site.expect(0, &["adopt", "release"]);
    assert_eq!(site.expect(0, &[&["adopt", "release"], &ONCALL[..]].concat())["status"], "done");
    assert_eq!(site.expect(0, &["status"])["scenarios"]["release"]["drift"], json!([]));

    assert_eq!(site.expect(0, &["list"]).as_array().unwrap().len(), 11);
    assert_eq!(site.expect(0, &["list", "--status", "rejected"])[0]["id"], rejected["id"]);
    assert_eq!(site.expect(0, &["list", "--open"]), json!([]));
    let rows = site.expect(0, &["log"]).as_array().unwrap().len();
    site.sh("pawl export > evidence.jsonl").says(0, &[]);
    assert_eq!(
        [
            &site.expect(0, &["verify"])["rows"],
            &site.expect(0, &["verify", "evidence.jsonl"])["rows"]
        ],
        [rows; 2]
    );
    for (command, phrase) in [
        ("status", "desired 5"),
        ("list", "max_parallel: 2 → 6"),
        ("log", "approve by oncall"),
        ("check", "ok: "),
    ] {
        site.plain(&[command], "").says(0, &[phrase]);
    }
}

#[test]
fn every_command_on_sqlite() {
    let site = Site::new("").with_two_approvers();
    every_command(&site, |arguments| site.pawl(arguments));
}

#[test]
#[ignore = "needs PostgreSQL; run by cargo xtask e2e"]
fn every_command_on_postgresql() {
    let mut site = Site::new("").with_two_approvers();
    site.edit(|policy| policy.replace("\"pawl.db\"", "{ url_env = \"DATABASE_URL\" }"));
    assert_eq!(site.expect(2, &["status"])["reason"], "USAGE");
    site.env.push(("DATABASE_URL", std::env::var("PAWL_TEST_DATABASE_URL").unwrap()));
    every_command(&site, |arguments| {
        let request = site.expect(0, &[arguments, &["--no-wait"]].concat());
        assert_eq!(request["status"], "approved");
        site.pawl(&["run"]);
        site.show(&request)
    });
}

#[test]
fn approve_shows_everything_and_signs_only_on_a_yes() {
    let site = Site::new("");
    let request = site.propose("6");
    let shown = [
        "max_parallel: 2 → 6",
        "high",
        "many customers",
        "cli (agent, unverified)",
        "file release.toml",
        "the agent's own words",
    ];
    for answer in ["", "\n", "n\n", "yep\n"] {
        site.plain(&["approve", id(&request)], answer).says(1, &shown);
    }
    assert_eq!(
        site.expect(1, &["approve", id(&request), "--digest", &"0".repeat(64)])["reason"],
        "DIGEST_MISMATCH"
    );
    assert_eq!(site.show(&request)["status"], "pending");
    site.plain(&["approve", id(&request)], "Y\r\n").says(0, &["is done"]);
    site.plain(&["approve", id(&request)], "y\n").says(1, &["nothing to decide"]);
}

#[test]
fn watch_asks_about_each_request_oldest_first() {
    let site = Site::new("");
    let requests = ["3", "4", "5", "6"].map(|value| site.propose(value));
    let mut watch = site
        .program("pawl")
        .args(["approve", "--watch"])
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let mut answers = watch.stdin.take().unwrap();
    std::io::Write::write_all(&mut answers, b"s\nwhat\nn\ny\ny\nq\n").unwrap();
    eventually(|| site.show(&requests[2])["status"] == "done");
    let later = site.propose("7");
    eventually(|| site.show(&later)["status"] == "done");
    site.propose("8");

    assert!(watch.wait().unwrap().success());
    assert_eq!(
        requests.map(|request| site.show(&request)["status"].take()),
        ["stale", "rejected", "done", "stale"]
    );
}

#[test]
fn a_value_is_read_by_its_fields_type_and_a_request_id_is_bound_for_good() {
    let site = Site::new("");
    let propose = |code, field, value| {
        site.expect(code, &["propose", "release", field, value, "--why", "-", "--request-id", "r1"])
    };
    for (field, value, reason) in [
        ("max_parallel", "3x", "INVALID_VALUE_TYPE"),
        ("max_parallel", "-1", "VALUE_OUT_OF_RANGE"),
        ("require_signed", "no", "INVALID_VALUE_TYPE"),
        ("nothing", "3", "UNKNOWN_FIELD"),
    ] {
        assert_eq!(propose(1, field, value)["reason"], reason);
    }
    assert_eq!(propose(0, "max_parallel", "3")["id"], propose(0, "max_parallel", "3.0")["id"]);
    assert_eq!(propose(1, "max_parallel", "4")["reason"], "IDEMPOTENCY_CONFLICT");
}

#[test]
fn a_standing_approval_needs_nobody() {
    let site = Site::new("");
    site.edit(|policy| policy.replace("medium = 1", "medium = 0"));
    assert_eq!(site.propose("3")["status"], "done");
    assert_eq!(site.propose("6")["status"], "pending");
}

#[test]
fn an_approval_leaves_the_effect_to_a_process_that_is_dispatching() {
    let site = Site::new("");
    let request = site.propose("3");
    let lock = std::fs::File::create(site.path("pawl.db.dispatch")).unwrap();
    lock.lock_shared().unwrap();
    std::thread::scope(|threads| {
        let approve = threads.spawn(|| site.approve_expecting(0, &request, &[]));
        eventually(|| site.show(&request)["status"] == "approved");
        assert_eq!(site.expect(0, &["run"])[0]["status"], "done");
        assert_eq!(approve.join().unwrap()["status"], "done");
    });
}

#[test]
fn notify_gets_what_waits_and_its_failure_blocks_nothing() {
    for (script, warning) in [
        ("cat > told", ""),
        ("cat > told; exit 7", "nobody was notified"),
        ("sleep 3; echo late; cat > told", ""),
    ] {
        let site = Site::new("");
        site.edit(|policy| {
            policy.replace(
                "[approval]",
                &format!("[approval]\nnotify = [\"sh\", \"-c\", \"{script}\"]"),
            )
        });
        site.plain(&["propose", "release", "max_parallel", "3", "--why", "Load."], "")
            .says(0, &["is pending", warning]);
        eventually(|| site.read("told").ends_with('\n'));
        let mut told: Value = serde_json::from_str(&site.read("told")).unwrap();
        let words = told.as_object_mut().unwrap().remove("text").unwrap();
        assert_eq!(told, site.expect(0, &["list"])[0]);
        site.plain(&["show", text(&told["id"])], "").says(0, &[text(&words)]);
    }
}

#[test]
fn each_kind_of_failure_has_its_exit_status_and_a_reason() {
    let site = Site::empty();
    assert!(text(&site.expect(2, &["status"])["message"]).contains("pawl init"));
    site.expect(0, &["init"]);
    assert_eq!(site.expect(2, &["init"])["reason"], "USAGE");
    assert_eq!(site.expect(2, &["resolve", "x", "happened"])["reason"], "USAGE");
    assert_eq!(site.expect(0, &["apply-policy", "--dry-run"])["epoch"], 1);
    assert_eq!(site.expect(1, &["verify"])["reason"], "NOT_VERIFIED");
    assert!(!site.path("pawl.db").exists());
    assert_eq!(site.expect(1, &["show", "nonsense"])["reason"], "NOT_FOUND");
    assert_eq!(site.expect(1, &["freeze", "--key", "gate.key"])["reason"], "NOT_AN_APPROVER");

    site.write("pawl.db", &"not a database".repeat(100));
    assert_eq!(site.expect(4, &["status"])["reason"], "FAILURE");
}
