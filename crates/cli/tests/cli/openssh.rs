//! Real OpenSSH: its keys, its agent, and its verifier. `script` gives a terminal.

mod strict_agent;

use super::*;

/// A site whose approver's key was made by `ssh-keygen` with these options, where `ssh` looks for it.
fn enrolled(options: &str) -> (Site, String) {
    let site = Site::empty();
    site.sh(&format!("mkdir .ssh; ssh-keygen -q {options} -f .ssh/id_mine; pawl init --name lead"))
        .says(0, &["Enrolled"]);
    assert!(!site.path("approver.key").exists());
    let request = site.propose("3");
    let approve =
        format!("pawl approve {} --digest {}", text(&request["id"]), text(&request["digest"]));
    (site, approve)
}

#[test]
#[ignore = "needs OpenSSH and jq; run by cargo xtask e2e"]
fn ssh_keygen_accepts_our_votes_and_checkpoints_as_the_manual_shows() {
    let check = manual::script("docs/cli.md", "## Checking a signature with OpenSSH");
    for kind in ["ed25519", "ecdsa", "rsa -b 2048"] {
        let (site, approve) = enrolled(&format!("-t {kind} -N ''"));
        site.sh(&format!("{approve} --why 'Zoë said \"yes\".'; pawl export > evidence.jsonl"))
            .says(0, &["is done"]);
        site.sh(&check).says(
            0,
            &[
                "Good \"pawl-vote\" signature for lead",
                "Good \"pawl-checkpoint\" signature for gate",
            ],
        );

        site.write("evidence.jsonl", &site.read("evidence.jsonl").replace("Zoë", "Zoe"));
        assert_ne!(site.sh(&check).code, Some(0));
    }
}

#[test]
#[ignore = "needs OpenSSH and jq; run by cargo xtask e2e"]
fn ssh_keygen_accepts_one_of_several_votes_as_the_manual_shows() {
    let check = manual::script("docs/cli.md", "### One of several votes");
    let (site, _) = together::with_requests(2);
    site.plain(&["approve", "--all", "--why", "Zoë agrees."], "y\ny\ny\n").says(0, &["is done"]);
    site.sh("pawl export > evidence.jsonl").says(0, &[]);
    site.sh(&check).says(0, &["Good \"pawl-votes\" signature for lead"]);
    site.write("evidence.jsonl", &site.read("evidence.jsonl").replace("Zoë", "Zoe"));
    assert_ne!(site.sh(&check).code, Some(0));
}

#[test]
#[ignore = "needs OpenSSH; run by cargo xtask e2e"]
fn a_key_that_only_the_agent_holds_signs() {
    for (kind, key) in [("ed25519", ""), ("rsa -b 2048", "--key keys/lead.pub")] {
        let (site, approve) = enrolled(&format!("-t {kind} -N ''"));
        site.sh(&format!("{approve} --key keys/lead.pub")).says(2, &["ssh-add"]);
        site.sh(&format!(
            "ssh-agent sh -ec 'ssh-add -q .ssh/id_mine; rm -r .ssh; {approve} {key}'"
        ))
        .says(0, &["is done"]);
    }
}

#[test]
#[ignore = "needs OpenSSH, setsid and script; run by cargo xtask e2e"]
fn a_passphrase_is_asked_for_at_a_terminal_and_only_a_terminal_gets_colour() {
    let (site, approve) = enrolled("-t ed25519 -a 1 -N sesame");
    site.sh(&format!("setsid --wait {approve}")).says(2, &["no terminal"]);
    let typing = |passphrase: &str| {
        let wait = "for _ in $(seq 600); do grep -q Passphrase screen && break; sleep 0.1; done; sleep 0.5";
        site.sh(&format!(
            ": > screen; ({wait}; echo {passphrase}) | TERM=xterm script -qefc '{approve}' screen"
        ))
    };
    typing("wrong").says(2, &["does not unlock"]);
    typing("sesame").says(0, &["\u{1b}[32mdone"]);
    assert!(!site.sh("TERM=xterm pawl list").text.contains('\u{1b}'));
}
