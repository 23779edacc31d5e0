//! Grants at the terminal, and what an edit would have done.

use super::{mcp::client::Http, together::with_requests, *};

#[test]
fn a_request_is_approved_with_more_like_it_and_one_step_ends_that() {
    let site = Site::new("");
    let request = site.propose("3");
    let id = text(&request["id"]);
    let shown = [
        "cli use release with no further vote",
        "medium risk",
        "no field moves but [\"max_parallel\"]",
    ];
    site.plain(&["approve", id], "m\nn\n").says(1, &shown);
    assert_eq!(site.expect(0, &["grants"]), json!([]));
    site.plain(&["approve", id], "m\ny\n").says(0, &["is done", "The grant is live"]);

    let covered = site.propose("4");
    let grant = text(&covered["grant"]);
    assert_eq!([&covered["status"], &site.propose("5")["status"]], ["done", "pending"]);
    site.plain(&["show", text(&covered["id"])], "").says(0, &[&format!("covered by {grant}")]);
    site.plain(&["status"], "").says(0, &[grant, "used 1 time, signed by lead"]);
    site.expect(0, &["cancel", grant]);
    assert_eq!(site.propose("2")["status"], "pending");
    site.plain(&["verify"], "").says(0, &["1 covered by a grant"]);
}

#[test]
fn of_twenty_processes_that_race_for_ten_uses_ten_win() {
    let (site, _) = with_requests(20);
    let (_server, at) = Http::serve(&site);
    let (server, names) =
        (format!("http://{}", at.address), Vec::from_iter((0..20).map(|it| format!("s{it}"))));
    let remote = ["--server", &server, "grant", "racer", "--uses", "10", "--key", "approver.key"];
    site.expect(0, &Vec::from_iter(remote.into_iter().chain(names.iter().map(String::as_str))));
    let racers = Vec::from_iter(names.iter().map(|name| {
        let mut racer =
            site.command(&["propose", name, "level=2", "--agent", "racer", "--why", "Go."]);
        racer.stdout(Stdio::null()).spawn().unwrap()
    }));
    racers.into_iter().for_each(|mut racer| assert!(racer.wait().unwrap().success()));
    assert_eq!(site.expect(0, &["verify"])["covered"], 10);
}

#[test]
fn history_lists_the_verdicts_that_an_edit_would_change_and_changes_nothing() {
    let site = Site::new("");
    let [_, four, _] = ["3", "4", "6"].map(|value| site.propose(value));
    let log = site.expect(0, &["log"]);
    site.plain(&["check", "--history", "7d"], "").says(0, &["0 of 3 requests"]);
    site.edit(|policy| policy.replace("proposed > 4", "proposed > 3"));
    let line = format!("{}  medium risk, quorum 1 → high risk, quorum 1", text(&four["id"]));
    site.plain(&["check", "--history", "7d"], "").says(0, &[&line, "1 of 3 requests"]);
    assert_eq!(site.expect(0, &["log"]), log);
}
