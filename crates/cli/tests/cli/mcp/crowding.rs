//! One agent, or a stranger, takes no more than its share of `pawl serve`.

use std::{
    io::{Read, Write},
    net::TcpStream,
    sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    thread,
};

use super::{client::Process, web::Web, *};

/// `pawl serve`, under these options of `ulimit`.
fn serve(site: &Site, limits: &str) -> (Process, Http) {
    let mut command = site.program("sh");
    command.env("TOKIO_WORKER_THREADS", "2");
    command
        .args(["-c", &format!("ulimit {limits} && exec pawl --json serve --listen 127.0.0.1:0")]);
    Http::start(command)
}

fn message(tool: &str, arguments: &str) -> String {
    format!(
        r#"{{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{{"name":"{tool}","arguments":{arguments}}}}}"#
    )
}

/// Sends `body`, says that it has `length` bytes, and reads nothing.
fn begin(agent: &Http, body: &str, length: usize) -> TcpStream {
    let mut stream = TcpStream::connect(&agent.address).unwrap();
    drop(stream.write_all((agent.head("POST /mcp", length) + body).as_bytes()));
    stream
}

fn remotely(site: &Site, at: &Http, arguments: &[&str]) -> Value {
    let server = format!("http://{}", at.address);
    site.expect(0, &[&["--server", &server], arguments, &["--key", "approver.key"]].concat())
}

#[test]
fn idle_connections_and_stalled_bodies_leave_room_for_agents_approvers_and_effects() {
    let site = Site::with_target("command = [\"sh\", \"-c\", \"cat > sent\"]");
    let tokens = ["hog", "bot"].map(|name| http::enrol(&site, name, &["release"]));
    let (_server, at) = serve(&site, "-n 128");
    let [hog, mut bot] = tokens.map(|token| at.bearing(&token));
    let _idle = Vec::from_iter((0..200).map(|_| TcpStream::connect(&at.address).unwrap()));
    let _stalled = Vec::from_iter((0..200).map(|_| begin(&hog, "{", 100)));

    let request = bot.ok("propose_release", change(3));
    let approve = ["approve", text(&request["id"]), "--digest", text(&request["digest"])];
    assert_eq!(remotely(&site, &at, &approve)["status"], "done");
}

#[test]
fn an_agent_with_all_of_its_calls_under_way_is_told_so_and_others_are_served() {
    let site = Site::new("");
    let tokens = ["hog", "bot"].map(|name| http::enrol(&site, name, &["release"]));
    let (_server, at) = serve(&site, "-n 128");
    let [mut hog, mut bot] = tokens.map(|token| at.bearing(&token));
    let id = hog.ok("propose_release", change(3))["id"].take();
    let wait = message("get_request", &json!({ "id": id, "wait_seconds": 60 }).to_string());
    let mut waiting = Vec::new();
    eventually(|| {
        waiting.push(begin(&hog, &wait, wait.len()));
        let (status, body) = hog.send("POST /mcp", message("get_settings", "{}").as_bytes());
        status == 429 && body.contains("16 calls under way")
    });
    bot.ok("get_settings", json!({}));
}

#[test]
fn a_message_of_too_many_parts_is_refused_unparsed_and_a_large_one_within_the_limit_is_taken() {
    let site = Site::new(UPSTREAM).with_mock();
    let mut agent = site.mcp();
    for tool in ["docs_act", "docs_read", "get_settings"] {
        let refusal = agent.refused(tool, json!({ "rows": vec![0; 540_000] }));
        assert!(text(&refusal["message"]).contains("540,000"), "{refusal}");
    }
    let reply = agent.rpc("tools/list", json!({ "_meta": { "rows": vec![0; 10_000] } }));
    assert!(text(&reply["error"]["message"]).contains("64 kB"), "{reply}");

    let arguments = json!({ "rows": vec![7; 100_000], "path": "a" });
    let mut asked = arguments.clone();
    asked["rationale"] = json!("Many.");
    assert_eq!(site.approve(&agent.ok("docs_act", asked))["status"], "done");
    assert_eq!(site.calls(), [arguments]);
}

#[test]
fn nothing_hides_from_the_measure_and_no_refusal_is_longer_than_its_cause() {
    let site = Site::new(UPSTREAM).with_mock();
    let token = http::enrol(&site, "bot", &["docs"]);
    let (_server, at) = Http::serve(&site);
    let agent = at.bearing(&token);
    let hidden = message("docs_read", r#"{"x":{"$serde_json::private::RawValue":"[[]]"}}"#);
    assert!(agent.send("POST /mcp", hidden.as_bytes()).1.contains("rename it"));
    assert_eq!(site.calls().len(), 0);

    let long_id = json!({ "id": "x".repeat(100_000), "method": "ping" }).to_string();
    let (status, body) = agent.send("POST /mcp", long_id.as_bytes());
    assert!(status == 400 && body.len() < 1_000, "{status}: {body:.300}");
}

#[test]
fn what_is_kept_of_a_denied_call_is_small_however_it_is_escaped() {
    let rule = "[[upstreams.docs.rules]]\nwhen = \"true\"\ndeny = \"NO\"\nreason = \"No.\"";
    let site = Site::new(&format!("{UPSTREAM}\n{rule}")).with_mock();
    let filling = "\u{1}".repeat(120);
    let members = (0..39).map(|n| (format!("{n}{filling}"), json!(filling)));
    let denied = site.mcp().refused("docs_act", Value::Object(members.collect()));
    assert!(site.show(&denied)["content"].to_string().len() < 5_000);
}

/// The costliest things that an agent can send or ask for, each from several threads at once.
fn the_worst(n: usize) -> [String; 9] {
    let rows = format!(r#"{{"n":{n},"sleep_ms":300,"list":[{}0]}}"#, r#"{"a":1},"#.repeat(130_000));
    let nests = format!(
        r#"{{"n":{n},"list":[{}0]}}"#,
        format!("{}{},", "[".repeat(60), "]".repeat(60)).repeat(4_400)
    );
    let text = format!(r#"{{"list":["{}"]}}"#, "x".repeat((8 << 20) - 200));
    let tree = (0..30).fold(json!({ "op": 1 }), |child, _| json!({ "op": "or", "of": [child] }));
    [
        message("web_pay", &rows),
        message("web_pay", &nests),
        message("web_read", &rows),
        message("web_read", &text),
        message("web_pay", &format!(r#"{{"list":[{}0]}}"#, "0,".repeat(4_000_000))),
        message("web_pay", &json!({ "tree": tree }).to_string()),
        message("web_pay", &format!(r#"{{"n":{n},"rows":130000}}"#)),
        message("web_read", r#"{"rows":130000}"#),
        message("web_read", r#"{"text":16000000,"then":"stream"}"#),
    ]
}

/// The same over plain HTTP: large arguments that are proposed, claimed and given back as a result.
fn the_worst_without_mcp(hog: &Http, n: usize) {
    let post = |path: &str, body: String| {
        let (status, body) = hog.send(&format!("POST /agent/v1/{path}"), body.as_bytes());
        assert!(matches!(status, 200 | 400 | 404 | 408 | 413 | 429), "{status}: {body:.300}");
        body
    };
    let rows = format!(r#"{{"n":{n},"list":[{}0]}}"#, r#"{"a":1},"#.repeat(130_000));
    let flood = format!(r#"{{"list":[{}0]}}"#, "0,".repeat(4_000_000));
    let [request, _] =
        [&rows, &flood].map(|it| post("calls", format!(r#"{{"tool":"mine","arguments":{it}}}"#)));
    let id = serde_json::from_str::<Value>(&request).unwrap()["id"].take();
    let request = format!("requests/{}", id.as_str().unwrap_or("none"));
    post(&format!("{request}/claim"), r#"{"ticket":"t","renew":false}"#.into());
    post(
        &format!("{request}/outcome"),
        format!(r#"{{"ticket":"t","status":"done","result":{rows}}}"#),
    );
}

#[test]
#[ignore = "keeps two cores busy for two minutes; run by cargo xtask e2e cli"]
fn in_512_mb_one_agents_worst_neither_stops_the_server_nor_keeps_others_from_it() {
    let web = Web::start();
    let branch = |op| json!({ "properties": { "of": { "items": { "$ref": "#/$defs/tree" } }, "op": { "const": op } } });
    web.state().schema = json!({
        "type": "object",
        "properties": { "tree": { "$ref": "#/$defs/tree" } },
        "$defs": { "tree": { "anyOf": [branch("and"), branch("or")] } },
    });
    let terms = "[upstreams.web.approval]\nquorum = { low = 0 }\nnotify = [\"sleep\", \"5\"]\n\
                 [[upstreams.web.rules]]\nwhen = \"has(args.list) && args.list.exists(it, it == 'no')\"\ndeny = \"NO\"\nreason = \"No.\"\n\
                 [[upstreams.web.rules]]\nwhen = \"has(args.n) && args.n % 2 == 0\"\nrisk = \"high\"\nreason = \"Even.\"\n";
    let site = Site::new(&(web.table() + terms + crate::tools::TOOLS));
    let tokens = ["hog", "bot"].map(|name| http::enrol(&site, name, &["release", "web", "mine"]));
    let (mut server, at) = serve(&site, "-d 524288");
    let [hog, mut bot] = tokens.map(|token| at.bearing(&token));

    let long = message("web_read", r#"{"text":16000000}"#);
    let mut unread = Vec::from_iter((0..24).map(|_| begin(&hog, &long, long.len())));
    let (sent, is_over) = (AtomicUsize::new(0), AtomicBool::new(false));
    thread::scope(|threads| {
        let hogs = Vec::from_iter((0..18).map(|thread| {
            let (hog, sent) = (&hog, &sent);
            threads.spawn(move || {
                if thread % 2 == 0 {
                    the_worst_without_mcp(hog, thread);
                }
                for _ in 0..2 {
                    let worst = &the_worst(sent.fetch_add(1, Relaxed))[thread % 9];
                    let (status, body) = hog.send("POST /mcp", worst.as_bytes());
                    // On a slow machine its own messages can keep one of them from being read in time.
                    assert!(matches!(status, 200 | 408 | 429), "{status}: {body:.300}");
                }
            })
        }));
        let others = threads.spawn(|| {
            for round in (0..).take_while(|round| *round < 2 || !is_over.load(Relaxed)) {
                assert_eq!(
                    bot.call("web_read", json!({ "text": 1 }))["result"]["content"][0]["text"],
                    "x"
                );
                let request = bot.ok("propose_release", change(3 + round % 2));
                let approve =
                    ["approve", text(&request["id"]), "--digest", text(&request["digest"])];
                assert_eq!(remotely(&site, &at, &approve)["status"], "done");
                for waiting in
                    remotely(&site, &at, &["list", "--status", "pending", "--limit", "1"])
                        .as_array()
                        .unwrap()
                {
                    remotely(&site, &at, &["reject", text(&waiting["id"])]);
                }
            }
        });
        let ended = Vec::from_iter(hogs.into_iter().map(|hog| hog.join().is_ok()));
        is_over.store(true, Relaxed);
        assert!(others.join().is_ok() && !ended.contains(&false));
    });

    // The others were dropped, or ran out of time while they waited for their turn.
    let mut start = vec![0; 1 << 20];
    let kept = unread.iter_mut().map(|stream| stream.read_exact(&mut start).is_ok());
    assert!(kept.filter(|was| *was).count() <= 3);
    assert!(server.0.try_wait().unwrap().is_none());
    if let Ok(memory) = std::fs::read_to_string(format!("/proc/{}/status", server.0.id())) {
        memory
            .lines()
            .filter(|line| line.starts_with("VmHWM") || line.starts_with("VmData"))
            .for_each(|line| println!("{line}"));
    }
}
