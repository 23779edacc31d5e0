//! Secrets in a call's arguments or a server's command line reach only those who need them.

use super::*;

const NOTIFY: &str = "[upstreams.docs.approval]\nnotify = [\"sh\", \"-c\", \"cat >> notices\"]\n";

/// All that is printed or passed on without anyone opening the request.
fn passed_around(site: &Site) -> String {
    eventually(|| site.read("notices").ends_with('\n'));
    let commands = [&["list"][..], &["--json", "list"], &["status"], &["log"], &["export"]];
    String::from_iter(commands.map(|command| site.plain(command, "").text)) + &site.read("notices")
}

#[test]
fn a_write_only_argument_is_shown_to_its_approver_and_sent_and_goes_nowhere_else() {
    let site = Site::new(&format!("{UPSTREAM}{NOTIFY}")).with_mock();
    site.write("schema.json", r#"{"type":"object","properties":{"password":{"writeOnly":true}}}"#);
    let mut agent = site.mcp();
    let arguments = json!({ "user": "svc", "password": "made-up-8086" });
    let request = agent.ok("docs_write", arguments.clone());
    site.plain(&["show", text(&request["id"])], "").says(0, &["made-up-8086"]);
    site.approve(&request);
    let around = passed_around(&site);
    assert!(around.contains(r#""password":"***""#) && !around.contains("made-up"), "{around}");
    assert_eq!(site.calls(), [arguments]);
}

#[test]
fn a_password_in_the_command_line_is_masked_and_is_still_part_of_the_target() {
    let command = UPSTREAM
        .replace("\"upstream.sh\"", "\"upstream.sh\", \"postgres://app:made-up-1@db/shop\"");
    let site = Site::new(&format!("{command}{NOTIFY}")).with_mock();
    let mut agent = site.mcp();
    let request = agent.ok("docs_act", json!({}));
    let around = passed_around(&site) + &site.show(&request).to_string();
    assert!(
        around.contains("postgres://app:***@db/shop") && !around.contains("made-up"),
        "{around}"
    );
    site.edit(|policy| policy.replace("made-up-1", "made-up-2"));
    assert_eq!(site.expect(0, &["apply-policy"])["stale"], json!([request["id"]]));
}

#[test]
fn init_passes_a_variable_on_by_name_and_tells_the_last_line_of_a_failure() {
    let mut site = Site::empty().with_mock();
    site.env.push(("TOKEN", "made-up-token".into()));
    let script =
        "[ -n \"$TOKEN\" ] && exec sh upstream.sh; seq 500 >&2; echo 'KeyError: TOKEN' >&2";
    site.plain(&["init", "--upstream", "up", "--", "sh", "-c", script], "")
        .says(4, &["KeyError: TOKEN"]);
    site.plain(&["init", "--upstream", "up", "--env", "TOKEN=x", "--", "sh"], "")
        .says(2, &["never its value"]);
    site.expect(0, &["init", "--upstream", "up", "--env", "TOKEN", "--", "sh", "-c", script]);
    assert!(site.read("pawl.toml").contains("\nenv = [\"TOKEN\"]\n"));
    assert!(site.mcp().names().contains(&"up_act".into()));
}
