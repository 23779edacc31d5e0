//! Several decisions with one signature, and what a person is told before it.

use super::*;

/// A site with this many scenarios that have no target, and a pending change of each.
pub fn with_requests(count: usize) -> (Site, Vec<Value>) {
    let field =
        "label = 'L'\ndescription = 'D'\ntype = 'integer'\nminimum = 0\nmaximum = 9\ninitial = 0";
    let site = Site::new(&String::from_iter(
        (0..count).map(|it| format!("[scenarios.s{it}.fields.level]\n{field}\n")),
    ));
    let propose = |it| site.expect(0, &["propose", &format!("s{it}"), "level=1", "--why", "Go."]);
    let requests = (0..count).map(propose).collect();
    (site, requests)
}

#[test]
fn thirty_requests_take_one_signature_and_each_vote_verifies_alone() {
    let (site, requests) = with_requests(28);
    let [chosen, rival] = ["3", "4"].map(|value| site.propose(value));
    let answers = format!("n\ns\n{}y\n", "y\n".repeat(28));
    let ran = site.plain(&["approve", "--all", "--why", "Read."], &answers);
    ran.says(
        1,
        &[
            "Approve 28 and reject 1 as lead?",
            "these go stale",
            &format!("refused {}", text(&rival["id"])),
        ],
    );
    for request in requests.iter().chain([&chosen, &rival]) {
        assert!(ran.text.contains(text(&request["digest"])));
    }
    let statuses = [&requests[0], &requests[1], &requests[27], &chosen, &rival]
        .map(|it| site.show(it)["status"].clone());
    assert_eq!(statuses, ["rejected", "pending", "done", "done", "stale"]);
    site.plain(&["show", text(&rival["id"])], "")
        .says(0, &[&format!("Cause      {}", text(&chosen["id"]))]);

    site.sh("pawl export > evidence.jsonl").says(0, &[]);
    let votes = site.expect(0, &["verify", "evidence.jsonl", "--votes"])["votes"].take();
    assert_eq!(
        votes.as_array().unwrap().iter().filter(|it| it["scheme"] == "ssh-batch").count(),
        28
    );
    assert!(site.read("evidence.jsonl").contains("\"format\":2"));
}

#[test]
fn nothing_is_signed_without_a_yes_and_a_wrong_digest_is_refused_alone() {
    let (site, requests) = with_requests(2);
    let ([one, two], digest) =
        ([0, 1].map(|it| text(&requests[it]["id"])), text(&requests[0]["digest"]));
    site.plain(&["approve", one, two], "n\n").says(1, &["nothing was signed"]);
    site.plain(&["approve", one, two, "--digest", digest], "").says(2, &["one --digest for each"]);
    let outcomes = site.expect(1, &["approve", one, two, "--digest", digest, "--digest", digest]);
    assert_eq!([&outcomes[0]["status"], &outcomes[1]["reason"]], ["done", "DIGEST_MISMATCH"]);
}

#[test]
fn approvers_read_each_others_reasons_and_who_froze_the_gate() {
    let site = Site::new("").with_two_approvers();
    let request = site.propose("6");
    let words = "I checked.\n👩\u{200d}💻 می\u{200c}خواهم";
    site.approve_expecting(0, &request, &["--why", words]);
    let shown = ["approval by lead", "│ I checked.\n", "│ 👩\u{200d}💻 می\u{200c}خواهم"];
    site.plain(&["approve", text(&request["id"]), "--key", "oncall/approver.key"], "n\n")
        .says(1, &shown);
    site.expect(0, &["freeze", "--why", "An incident."]);
    site.plain(&["status"], "").says(0, &["Frozen by  lead", "An incident."]);
    for (filter, count) in [
        ("--approver=lead", 1),
        ("--approver=oncall", 0),
        ("--since=1h", 1),
        ("--until=2020-01-01", 0),
        ("--text=QUEUE", 1),
    ] {
        assert_eq!(site.expect(0, &["list", filter]).as_array().unwrap().len(), count, "{filter}");
    }
}
