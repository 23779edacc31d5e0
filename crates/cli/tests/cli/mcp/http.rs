//! `pawl serve`: who gets in, and what they see.

use super::*;

/// Adds an agent to the policy file, and gives its token.
pub fn enrol(site: &Site, name: &str, may_use: &[&str]) -> String {
    let made = site.pawl(&["token", name]);
    site.edit(|policy| {
        format!(
            "{policy}\n[agents.{name}]\ntoken_sha256 = {}\nmay_use = {may_use:?}\n",
            made["token_sha256"]
        )
    });
    text(&made["token"]).into()
}

const LIST: &[u8] = br#"{"jsonrpc":"2.0","id":1,"method":"tools/list"}"#;

#[test]
fn only_a_token_of_the_active_policy_gets_in_and_it_opens_nothing_else() {
    let site = Site::new("");
    let token = enrol(&site, "bot", &["release"]);
    let (_server, at) = Http::serve(&site);
    let digest = pawl_receipts::Digest::of_bytes(token.as_bytes()).to_string();
    for stranger in [
        at.clone(),
        at.bearing("guess"),
        at.bearing(&digest),
        at.with("Authorization", &format!("Basic {token}")),
    ] {
        assert_eq!(stranger.send("POST /mcp", LIST).0, 401);
    }
    let mut bot = at.bearing(&token);
    let request = bot.ok("propose_release", change(3));
    assert_eq!(
        site.pawl(&["show", text(&request["id"])])["statement"]["requester"],
        json!({ "name": "bot", "verified": true })
    );
    let id = text(&request["id"]);
    for (route, status) in [
        ("GET /".to_owned(), 403),
        (format!("GET /requests/{id}"), 403),
        ("POST /decisions".to_owned(), 403),
        (format!("GET /api/v1/requests/{id}"), 401),
        (format!("POST /api/v1/requests/{id}/votes"), 401),
    ] {
        let (got, body) = bot.send(&route, b"{}");
        assert!(
            got == status && body.contains("token opens nothing here"),
            "{route}: {got} {body}"
        );
    }

    site.edit(|policy| policy.replace(&digest, &"0".repeat(64)));
    assert_eq!(bot.send("POST /mcp", LIST).0, 200);
    site.pawl(&["apply-policy"]);
    assert_eq!(bot.send("POST /mcp", LIST).0, 401);
}

#[test]
fn an_agent_sees_only_what_it_may_use_and_only_its_own_requests() {
    let site = Site::new(UPSTREAM).with_mock();
    let tokens = [enrol(&site, "releaser", &["release"]), enrol(&site, "writer", &["docs"])];
    let (_server, at) = Http::serve(&site);
    let [mut releaser, mut writer] = tokens.map(|token| at.bearing(&token));

    assert!(!releaser.names().iter().any(|name| name.starts_with("docs_")));
    assert!(!writer.names().contains(&"propose_release".into()));
    assert_eq!(releaser.call("docs_read", json!({}))["error"]["code"], -32602);
    assert_eq!(writer.call("propose_release", change(3))["error"]["code"], -32602);
    assert_eq!(writer.ok("get_settings", json!({})), json!({ "settings": [] }));

    let id = releaser.ok("propose_release", change(3))["id"].take();
    for tool in ["get_request", "withdraw_request"] {
        assert_eq!(
            writer.refused(tool, json!({ "id": id })),
            writer.refused(tool, json!({ "id": "release-0000000000000" }))
        );
    }
}

#[test]
fn a_foreign_host_or_origin_is_refused() {
    let site = Site::new("");
    site.edit(|policy| format!("public_url = \"https://pawl.example.com\"\n{policy}"));
    let token = enrol(&site, "bot", &["release"]);
    let (_server, at) = Http::serve(&site);
    let status = |name, value| at.bearing(&token).with(name, value).send("POST /mcp", LIST).0;

    assert_eq!(
        [status("Host", "pawl.example.com"), status("Origin", "https://pawl.example.com")],
        [200; 2]
    );
    assert_eq!(status("Host", "rebound.example"), 403);
    for origin in
        ["https://other.example", "null", "http://localhost:1", "https://pawl.example.com:8443"]
    {
        assert_eq!(status("Origin", origin), 403, "{origin}");
    }
}

#[test]
fn an_agent_past_its_rate_is_told_when_to_come_back_and_slows_no_other() {
    let site = Site::new("[limits]\ncalls_per_minute = 2\n");
    let tokens = [enrol(&site, "eager", &["release"]), enrol(&site, "calm", &["release"])];
    let (_server, at) = Http::serve(&site);
    let [mut eager, mut calm] = tokens.map(|token| at.bearing(&token));

    eager.ok("get_settings", json!({}));
    eager.ok("get_settings", json!({}));
    let refusal = eager.refused("get_settings", json!({}));
    assert!(refusal["reason"] == "RATE_LIMITED" && refusal["retry_after_ms"].is_u64(), "{refusal}");
    calm.ok("get_settings", json!({}));
}

#[test]
fn it_is_ready_only_under_the_active_policy() {
    let site = Site::new("");
    let (_server, at) = Http::serve(&site);
    assert_eq!([at.send("GET /healthz", b"").0, at.send("GET /readyz", b"").0], [200, 200]);

    site.write("other.toml", &site.read("pawl.toml").replace("maximum = 8", "maximum = 9"));
    site.pawl(&["--config", "other.toml", "apply-policy"]);
    assert_eq!([at.send("GET /healthz", b"").0, at.send("GET /readyz", b"").0], [200, 503]);
}

#[test]
fn on_sigterm_the_effect_under_way_gets_its_outcome() {
    let site = Site::new("");
    site.edit(|policy| {
        policy.replace(
            "file = \"release.toml\"",
            r#"command = ["sh", "-c", "echo yes > begun; sleep 1; echo yes > ended"]"#,
        )
    });
    let (mut server, _) = Http::serve(&site);
    let request = site.pawl(&["propose", "release", "max_parallel", "3", "--why", "Load."]);
    site.pawl(&[
        "approve",
        text(&request["id"]),
        "--digest",
        text(&request["digest"]),
        "--no-wait",
    ]);
    eventually(|| !site.read("begun").is_empty());

    assert!(server.terminate().success());
    assert_eq!(
        (site.read("ended").as_str(), text(&site.pawl(&["list"])[0]["status"])),
        ("yes\n", "done")
    );
}
