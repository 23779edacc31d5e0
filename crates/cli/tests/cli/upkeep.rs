//! Backups, restores, erasure, and replacing a token.

use std::{fs, os::unix::fs::PermissionsExt};

use super::{
    mcp::{client::Http, http::enrol},
    tools::post,
    *,
};

const PAY: &str = r#"
[tools.pay]
description = "Pays."
risk = "low"
command = ["sh", "-c", "tee -a sent"]
approval = { grants = { longest = "1h", risk = "low" } }

[tools.tip]
description = "Tips."
risk = "low"
command = ["sh", "-c", "tee -a sent"]
approval = { quorum = { low = 0 } }
"#;

const PUT_BACK: &str = "rm -f pawl.db*; cp copy.db pawl.db";

fn call(site: &Site, tool: &str, to: &str) -> Value {
    site.pawl(&["call", tool, &json!({ "to": to }).to_string()])
}

/// Signs a motion, as the only approver.
fn sign(site: &Site, arguments: &[&str]) {
    site.plain(&[arguments, &["--why", "I have looked."]].concat(), "y\n").says(0, &[]);
}

#[test]
fn a_backup_that_is_put_back_repeats_nothing_without_a_person() {
    let site = Site::new(PAY);
    let (paid, unpaid, change) =
        (call(&site, "pay", "a"), call(&site, "pay", "b"), site.propose("3"));
    sign(&site, &["grant", text(&paid["statement"]["requester"]["name"]), "pay"]);
    site.expect(0, &["backup", "copy.db"]);
    site.approve_expecting(0, &paid, &[]);
    assert_eq!(
        [&call(&site, "pay", "c")["status"], &call(&site, "tip", "d")["status"]],
        ["done"; 2]
    );
    let sent = site.read("sent");
    site.sh(PUT_BACK).says(0, &[]);

    site.plain(&["status"], "").says(0, &["restored from a backup", "frozen", "3 unknown"]);
    assert_eq!(site.show(&paid)["reason"], "RESTORED");
    site.approve_expecting(1, &paid, &[]);
    assert_eq!(site.expect(0, &["grants"]), json!([]));
    sign(&site, &["thaw"]);
    assert_eq!(call(&site, "pay", "a")["id"], paid["id"]);
    for again in [call(&site, "pay", "c"), call(&site, "tip", "d")] {
        assert_eq!(again["status"], "pending");
        assert!(again["content"]["reasons"].to_string().contains("may have run already"));
    }
    sign(&site, &["resolve", text(&paid["id"]), "happened"]);
    assert_eq!(call(&site, "pay", "a")["repeats"]["request"], paid["id"]);
    assert_eq!(site.read("sent"), sent);

    for request in [&unpaid, &change] {
        sign(&site, &["resolve", text(&request["id"]), "did-not-happen"]);
    }
    site.approve_expecting(0, &call(&site, "pay", "b"), &[]);
    site.approve_expecting(0, &site.propose("3"), &[]);
    assert_eq!(site.expect(0, &["status"])["frozen"], false);
    site.sh("pawl verify; pawl export > all.jsonl; pawl verify all.jsonl").says(0, &["ok: "]);

    site.sh(PUT_BACK).says(0, &[]);
    assert_eq!(site.expect(0, &["status"])["frozen"], true);
}

#[test]
fn a_restore_that_loses_only_a_cancel_or_a_freeze_is_noticed_too() {
    let site = Site::new(PAY);
    sign(&site, &["grant", "cli", "pay"]);
    let grant = site.expect(0, &["grants"])[0]["id"].clone();
    site.expect(0, &["backup", "copy.db"]);
    for stop in [&["freeze"][..], &["cancel", text(&grant)]] {
        site.sh(&format!("rm -rf .local; {PUT_BACK}")).says(0, &[]);
        site.expect(0, stop);
        site.sh(PUT_BACK).says(0, &[]);
        assert_eq!(call(&site, "pay", "a")["status"], "pending");
    }
}

#[test]
fn an_operator_can_say_so_and_a_budget_then_counts_as_spent() {
    let site = Site::new(&format!(
        "{PAY}\n[budgets.tips]\ntools = [\"tip\"]\nlimit = 9\nwindow = \"1h\"\n"
    ));
    assert_eq!(call(&site, "tip", "a")["status"], "done");
    let status = site.expect(0, &["restored"]);
    assert_eq!([&status["frozen"], &status["budgets"][0]["left"]], [&json!(true), &json!("0")]);
    assert!(call(&site, "tip", "b").to_string().contains("counts as spent"));
}

#[test]
fn a_move_another_machine_and_a_new_store_raise_no_alarm() {
    let site = Site::new(PAY);
    let script = r#"
        tip() { pawl call tip "{\"to\": $1}" | grep -q done; }
        tip 1; XDG_STATE_HOME="$PWD/elsewhere" tip 2; tip 3; XDG_STATE_HOME="$PWD/elsewhere" tip 4
        rm pawl.db*; tip 5
        mkdir moved; mv pawl.* release.toml ./*.key* keys moved; cd moved; tip 6
        pawl --json status"#;
    site.sh(script).says(0, &[r#""frozen":false"#]);
}

#[test]
fn a_memory_that_cannot_be_written_is_named_and_stops_nothing() {
    let mut site = Site::new(PAY);
    site.env.push(("XDG_STATE_HOME", site.path("pawl.toml").display().to_string()));
    assert_eq!(call(&site, "tip", "a")["status"], "done");
    site.plain(&["status"], "").says(0, &["would not notice a restored store", "pawl.toml/pawl"]);
}

#[test]
fn a_backup_is_private_and_replaces_nothing() {
    let site = Site::new("");
    site.propose("3");
    assert_eq!(site.expect(0, &["backup", "copy.db"])["rows"], site.expect(0, &["verify"])["rows"]);
    assert_eq!(fs::metadata(site.path("copy.db")).unwrap().permissions().mode() & 0o777, 0o600);
    site.plain(&["backup", "pawl.db"], "").says(2, &["replaces nothing"]);
    assert!(!site.sh("ls -A").text.contains("pawl-backup"));
}

#[test]
fn erasing_asks_first_and_names_what_it_leaves() {
    let site = Site::new(PAY);
    let (ended, other, open) =
        (call(&site, "tip", "ada"), call(&site, "tip", "bo"), call(&site, "pay", "ada"));
    site.plain(&["erase", "--matching", "ada"], "")
        .says(1, &[text(&ended["id"]), "nothing was erased"]);
    assert_eq!(site.expect(0, &["erase", "--matching", "rationale", "--yes"])["erased"], 0);
    site.plain(&["erase", "--matching", "ada"], "y\n")
        .says(1, &["1 request.", text(&open["id"]), "still open"]);
    assert_eq!(
        [site.show(&ended)["content"].is_null(), site.show(&other)["content"].is_null()],
        [true, false]
    );

    site.expect(0, &["reject", text(&open["id"]), "--why", "Not to ada."]);
    site.plain(&["erase", "--matching", "ada", "--yes"], "").says(1, &["1 request.", "is signed"]);
    site.plain(&["erase", "--matching", "ada", "--yes"], "").says(1, &["0 requests.", "is signed"]);
    assert_eq!(site.expect(0, &["erase", "--older-than", "1d", "--yes"])["erased"], 0);
    assert_eq!(site.expect(0, &["erase", "--older-than", "0s", "--yes"])["erased"], 1);
    site.expect(0, &["verify"]);
}

#[test]
fn two_tokens_work_until_one_is_removed_which_also_ends_its_waiting() {
    let site = Site::new(PAY);
    let old = enrol(&site, "bot", &["pay"]);
    let new = site.expect(0, &["token", "bot"]);
    let digest = format!("\"{}\"", pawl_receipts::Digest::of_bytes(old.as_bytes()));
    let (_server, at) = Http::serve(&site);
    let (old, new, next) =
        (at.bearing(&old), at.bearing(text(&new["token"])), &new["token_sha256"]);
    let ask = json!({ "tool": "pay", "arguments": {} });
    site.edit(|policy| policy.replace(&digest, &format!("[{digest}, {next}]")));
    site.expect(0, &["apply-policy"]);
    let id = post(&old, "calls", &ask).1["id"].clone();
    assert_eq!(post(&new, "calls", &ask).1["id"], id);

    std::thread::scope(|scope| {
        let waiting = scope.spawn(|| {
            old.send(&format!("GET /agent/v1/requests/{}?wait_ms=50000", text(&id)), b"")
        });
        site.edit(|policy| policy.replace(&format!("{digest}, "), ""));
        site.expect(0, &["apply-policy"]);
        assert_eq!(waiting.join().unwrap().0, 401);
    });
    assert_eq!(post(&old, "calls", &ask).0, 401);
    assert_eq!(post(&new, "calls", &ask).1["id"], id);
}

#[test]
fn an_approver_takes_the_log_and_an_export_from_another_machine() {
    let site = Site::new(PAY);
    (0..30).for_each(|to| drop(call(&site, "tip", &to.to_string())));
    let mut server =
        site.command(&["serve", "--listen", "127.0.0.1:0"]).stdout(Stdio::piped()).spawn().unwrap();
    let mut said =
        serde_json::Deserializer::from_reader(server.stdout.take().unwrap()).into_iter::<Value>();
    let url = said.next().unwrap().unwrap()["page"].clone();
    let ran = site.sh(&format!(
        r#"far() {{ pawl --server {url} "$@" --key approver.key; }}
        far log > far.txt; pawl log | cmp - far.txt
        far export --with-values > far.jsonl; far --json export > far.json
        pawl verify far.json; pawl --json verify far.jsonl"#
    ));
    server.kill().and_then(|()| server.wait()).unwrap();
    ran.says(0, &[r#""values":60"#]);
}
