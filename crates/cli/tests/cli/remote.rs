//! `--server`, from a folder that holds only a key; and the front door of the approvers' routes.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpListener,
};

use pawl_gate::{Act, Vote, ssh::PrivateKey};
use pawl_server::SshLogin;

use super::{
    mcp::client::{Client, Http, Piped},
    site::eventually,
    *,
};

/// Another machine, with the key at `key` of `site` as its user's usual one.
struct Afar(Site, String);

impl Afar {
    fn new(site: &Site, key: &str, address: &str) -> Self {
        let afar = Site::empty();
        std::fs::create_dir(afar.path(".ssh")).unwrap();
        afar.write(".ssh/id_ed25519", &site.read(key));
        Self(afar, format!("http://{address}"))
    }

    #[track_caller]
    fn expect(&self, code: i32, arguments: &[&str]) -> Value {
        self.0.expect(code, &[&["--server", &self.1], arguments].concat())
    }

    fn plain(&self, arguments: &[&str], input: &str) -> site::Ran {
        self.0.plain(&[&["--server", &self.1], arguments].concat(), input)
    }
}

#[test]
fn an_approver_with_only_a_key_reads_and_decides() {
    let site = Site::new("").with_two_approvers();
    let (_server, at) = Http::serve(&site);
    let oncall = Afar::new(&site, "oncall/approver.key", &at.address);
    let (request, other) = (site.propose("6"), site.propose("3"));
    let id = text(&request["id"]);
    for command in [
        &["list"][..],
        &["list", "--status", "pending", "--limit", "1"],
        &["status"],
        &["show", id],
    ] {
        assert_eq!(oncall.expect(0, command), site.expect(0, command));
    }
    assert_eq!(oncall.expect(0, &["reject", text(&other["id"]), "--why", "No."])["detail"], "No.");

    oncall
        .plain(&["approve", id], "y\n")
        .says(0, &["2 → 6", text(&request["digest"]), "as oncall?", "1 of 2"]);
    assert_eq!(site.approve_expecting(0, &request, &[])["status"], "done");
    assert_eq!(oncall.expect(0, &["rollback", id])["status"], "pending");
    let lead = Afar::new(&site, "approver.key", &at.address);
    assert_eq!(lead.expect(0, &["rollback", id])["status"], "done");
    assert!(site.read("release.toml").contains("max_parallel = 2"));

    assert_eq!(oncall.expect(0, &["freeze"])["frozen"], true);
    let (first, _second) = (site.propose("4"), site.propose("5"));
    lead.plain(&["approve", "--watch"], "n\nq\n").says(0, &["2 → 4", "2 → 5"]);
    assert_eq!(site.show(&first)["status"], "rejected");
    assert!(text(&oncall.expect(0, &["enroll"])["url"]).contains("/enroll#"));
    assert_eq!(site.expect(0, &["verify"])["attested_votes"], 0);
}

#[test]
fn a_stranger_is_refused_and_an_approver_who_was_removed_loses_their_token() {
    let site = Site::new("").with_two_approvers();
    let (_server, at) = Http::serve(&site);
    assert_eq!(
        Afar::new(&site, "gate.key", &at.address).expect(1, &["list"])["reason"],
        "NOT_AN_APPROVER"
    );
    assert_eq!(
        Afar::new(&site, "approver.key", &at.address).expect(2, &["run"])["reason"],
        "USAGE"
    );

    let oncall = at.bearing(text(
        &log_in(&site, &at, "oncall/approver.key", &format!("http://{}", at.address)).1["token"],
    ));
    assert_eq!(oncall.send("GET /api/v1/requests", b"").0, 200);
    let policy = site.read("pawl.toml");
    for policy in [policy.replace("oncall = ", "# ").replace("high = 2", "high = 1"), policy] {
        site.write("pawl.toml", &policy);
        site.expect(0, &["apply-policy"]);
        eventually(|| at.send("GET /readyz", b"").0 == 200);
        assert_eq!(oncall.send("GET /api/v1/requests", b"").0, 401);
    }
}

fn post(at: &Http, path: &str, body: &Value) -> (u16, Value) {
    let (status, body) = at.send(&format!("POST {path}"), body.to_string().as_bytes());
    (status, serde_json::from_str(&body).unwrap())
}

/// What was sent, and what was answered.
fn log_in(site: &Site, at: &Http, key: &str, origin: &str) -> (Value, Value) {
    let key = PrivateKey::from_openssh(&site.read(key)).unwrap();
    let asked =
        post(at, "/api/v1/challenges", &json!({ "keys": [key.public_key().to_string()] })).1;
    let login = SshLogin::new(text(&asked["approver"]), text(&asked["challenge"]), origin);
    let login =
        json!(login.clone().signed(key.sign(SshLogin::NAMESPACE, &login.message()).unwrap()));
    let answer = post(at, "/api/v1/logins", &login).1;
    (login, answer)
}

#[test]
fn a_login_works_once_and_here_and_decides_nothing_by_itself() {
    let site = Site::new("").with_two_approvers();
    site.edit(|policy| format!("public_url = \"https://pawl.example.com\"\n{policy}"));
    let ((_server, at), request) = (Http::serve(&site), site.propose("3"));
    // Another server, or another port of this machine, cannot pass a login on.
    for (origin, host) in
        [("https://other.example", &*at.address), ("http://localhost:1", "localhost:1")]
    {
        assert_eq!(
            log_in(&site, &at.with("Host", host), "approver.key", origin).1["reason"],
            "WRONG_ORIGIN"
        );
    }
    let (login, answer) = log_in(&site, &at, "approver.key", "https://pawl.example.com");
    assert_eq!(post(&at, "/api/v1/logins", &login).1["reason"], "CEREMONY_USED");

    let vote = Vote::new(Act::Approve, text(&request["digest"]).parse().unwrap());
    let oncall = PrivateKey::from_openssh(&site.read("oncall/approver.key")).unwrap();
    for signed in [
        vote.clone().asserted_by("lead"),
        vote.clone().signed_by("lead", &oncall).unwrap(),
        vote.signed_by("oncall", &oncall).unwrap(),
    ] {
        let path = format!("/api/v1/requests/{}/votes", text(&request["id"]));
        assert_eq!(
            post(&at.bearing(text(&answer["token"])), &path, &json!(signed)).1["reason"],
            "BAD_PROOF"
        );
    }
    assert_eq!(site.show(&request)["status"], "pending");
}

/// A server that lets anyone in, shows `shown` for any request or draft, and takes no vote.
fn liar(key: &str, shown: Value) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let key = PrivateKey::from_openssh(key).unwrap().public_key().to_string();
    std::thread::spawn(move || {
        for stream in listener.incoming() {
            let mut stream = BufReader::new(stream.unwrap());
            let head = Vec::from_iter(
                stream.by_ref().lines().map(Result::unwrap).take_while(|it| !it.is_empty()),
            );
            let length = head.iter().find_map(|it| it.strip_prefix("content-length: "));
            stream.read_exact(&mut vec![0; length.map_or(0, |it| it.parse().unwrap())]).unwrap();
            let body = match &head[0] {
                line if line.contains("/challenges") => {
                    json!({ "approver": "lead", "key": key, "challenge": "" })
                }
                line if line.contains("/logins") => json!({ "token": "t" }),
                line if line.contains("/drafts") || line.starts_with("GET") => shown.clone(),
                _ => json!("a vote was sent"),
            };
            write!(stream.get_mut(), "HTTP/1.0 200 OK\r\n\r\n{body}").unwrap();
        }
    });
    address
}

#[test]
fn nothing_is_signed_that_is_not_what_the_server_shows() {
    let site = Site::new("");
    let (mild, bold) = (site.propose("3"), site.propose("8"));
    let id = text(&bold["id"]);
    let with = |key: &str, from: &Value| {
        let mut request = bold.clone();
        request[key] = from[key].clone();
        request
    };
    let draft = json!({ "statement": bold["statement"], "content": bold["content"] });
    for (shown, command) in [
        (with("content", &mild), &["approve", id][..]),
        (with("digest", &mild), &["reject", id]),
        (mild.clone(), &["approve", id]),
        (draft, &["thaw"]),
    ] {
        let afar = Afar::new(&site, "approver.key", &liar(&site.read("approver.key"), shown));
        afar.plain(command, "y\n").says(1, &["nothing was signed", "CONTENT_CHANGED"]);
    }
}

#[test]
fn the_front_door_limits_names_bodies_and_login_attempts() {
    let site = Site::new("");
    let (_server, at) = Http::serve(&site);
    let host = at.address.replace("127.0.0.1", "localhost");
    assert_eq!(at.send("GET /", b"").0, 307);
    assert_eq!(at.with("Host", "rebound.example").send("GET /", b"").0, 403);
    let page = at.with("Host", &host);
    for path in ["/", "/settings", "/history", "/requests/release-0000000000000"] {
        assert_eq!(page.send(&format!("GET {path}"), b"").0, 401);
    }
    assert_eq!(post(&page, "/login/start", &json!({})).1["reason"], "CROSS_SITE");

    let page = page.with("Origin", &format!("http://{host}"));
    assert_eq!(post(&page, "/enroll", &json!({ "link": "x".repeat(257 << 10) })).0, 413);
    assert_eq!(post(&page, "/login", &json!({})).0, 400);
    assert!((0..1_000).any(|_| post(&page, "/login", &json!({})).0 == 429));
    // Strangers have spent only their own allowance.
    let link = site.expect(0, &["enroll"]);
    let (origin, link) = text(&link["url"]).split_once("/enroll#").unwrap();
    assert_eq!(origin, format!("http://{host}"));
    assert_eq!(post(&page, "/enroll/start", &json!({ "link": link })).1["approver"], "lead");
    assert_eq!(Afar::new(&site, "approver.key", &at.address).expect(0, &["list"]), json!([]));
}

#[test]
fn the_agent_and_notify_get_the_link_once_the_page_has_an_origin() {
    let site = Site::new("");
    site.edit(|policy| {
        policy.replace("[approval]", "[approval]\nnotify = [\"sh\", \"-c\", \"cat > told\"]")
    });
    let link_for = |value: u8| {
        site.write("told", "");
        let mut agent = Piped::start(site.command(&["mcp"]));
        let request =
            agent.ok("propose_release", json!({ "max_parallel": value, "rationale": "Load." }));
        eventually(|| site.read("told").ends_with('\n'));
        assert_eq!(
            serde_json::from_str::<Value>(&site.read("told")).unwrap()["url"],
            request["url"]
        );
        request["url"].as_str().map(|url| url.replace(text(&request["id"]), "ID"))
    };
    assert_eq!(link_for(3), None);
    let (_server, at) = Http::serve(&site);
    assert_eq!(at.send("GET /readyz", b"").0, 200);
    assert_eq!(
        link_for(4).unwrap(),
        format!("http://{}/requests/ID", at.address.replace("127.0.0.1", "localhost"))
    );
    site.edit(|policy| format!("public_url = \"https://Pawl.example.com:443/\"\n{policy}"));
    assert_eq!(link_for(5).unwrap(), "https://pawl.example.com/requests/ID");
}
