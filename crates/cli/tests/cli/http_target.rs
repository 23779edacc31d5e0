//! A target that is a real HTTP server on loopback, which drops, delays and duplicates.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, Mutex},
};

use super::*;

#[derive(Clone, Copy)]
enum Manner {
    Answer(u16),
    /// It makes the change, and closes with no reply.
    Drop,
    /// It keeps the connection open, and says nothing.
    Delay,
    /// It sends its reply twice.
    Duplicate,
}

/// Each POST, as its head in lower case and its body.
type Posts = Arc<Mutex<Vec<(String, Value)>>>;

fn serve(mut stream: TcpStream, manner: Manner, posts: &Posts) {
    let mut reader = BufReader::new(stream.try_clone().unwrap());
    let lines = reader.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty());
    let head = Vec::from_iter(lines).join("\n").to_lowercase();
    let reply = |status, body: &str| {
        format!(
            "HTTP/1.1 {status} X\r\nLocation: /other\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        )
    };
    if head.starts_with("get") {
        let landed = posts
            .lock()
            .unwrap()
            .last()
            .filter(|_| !matches!(manner, Manner::Delay))
            .map(|(_, body)| body["changes"][0]["after"].clone());
        return drop(
            stream.write_all(
                reply(200, &json!({ "max_parallel": landed.unwrap_or(json!(2)) }).to_string())
                    .as_bytes(),
            ),
        );
    }
    let length = head
        .lines()
        .find_map(|line| line.strip_prefix("content-length: "))
        .unwrap()
        .parse()
        .unwrap();
    posts
        .lock()
        .unwrap()
        .push((head, serde_json::from_reader(reader.by_ref().take(length)).unwrap()));
    drop(match manner {
        Manner::Answer(status) => stream.write_all(reply(status, "hunter2-secret").as_bytes()),
        Manner::Duplicate => stream.write_all(reply(200, "").repeat(2).as_bytes()),
        Manner::Delay => reader.read(&mut [0]).map(drop),
        Manner::Drop => Ok(()),
    });
}

fn site_at(listener: &TcpListener, is_observed: bool, timeout: &str) -> Site {
    let url = format!("http://{}/release?key=query-secret", listener.local_addr().unwrap());
    let observe = if is_observed { format!("observe = \"{url}\"") } else { String::new() };
    let target = format!(
        "url = \"{url}\"\nheaders_env = {{ Authorization = \"AUTH\" }}\nno_effect = [422]\ntimeout = \"{timeout}\"\n{observe}"
    );
    let mut site = Site::with_target(&target);
    site.env.push(("AUTH", "Bearer hunter2-secret".into()));
    site
}

#[test]
fn however_the_server_behaves_the_change_is_posted_once() {
    for (manner, is_observed, status) in [
        (Manner::Answer(204), false, "done"),
        (Manner::Duplicate, true, "done"),
        (Manner::Answer(422), false, "failed"),
        (Manner::Answer(503), false, "unknown"),
        (Manner::Answer(307), false, "unknown"),
        (Manner::Drop, false, "unknown"),
        (Manner::Drop, true, "done"),
        (Manner::Delay, true, "unknown"),
    ] {
        let (listener, posts) = (TcpListener::bind("127.0.0.1:0").unwrap(), Posts::default());
        let mut site = site_at(
            &listener,
            is_observed,
            if matches!(manner, Manner::Delay) { "3s" } else { "30s" },
        );
        // Plain HTTP must work on a machine with no root certificates.
        site.env.extend([("SSL_CERT_FILE", "/dev/null".into()), ("SSL_CERT_DIR", "keys".into())]);
        let seen = posts.clone();
        std::thread::spawn(move || {
            listener.incoming().for_each(|stream| serve(stream.unwrap(), manner, &seen))
        });

        let request =
            site.approve_expecting(if status == "done" { 0 } else { 3 }, &site.propose("3"), &[]);
        site.pawl(&["run"]);
        assert_eq!(site.show(&request)["status"], status);
        let [(head, body)] = &posts.lock().unwrap()[..] else {
            panic!("{status} took another number of posts than one")
        };
        assert!(
            head.contains(&format!("idempotency-key: {}", text(&request["id"])))
                && head.contains("authorization: bearer hunter2-secret")
        );
        assert_eq!(body["effect_id"], request["id"]);
        site.sh("pawl export --with-values > evidence; ! grep -r -e -secret pawl.db* evidence")
            .says(0, &[]);
    }
}

#[test]
fn a_request_that_never_left_is_tried_again() {
    // Nothing here speaks TLS, so no connection is ever made.
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let site = site_at(&listener, false, "30s");
    site.edit(|policy| policy.replace("http://", "https://"));
    std::thread::spawn(move || listener.incoming().for_each(drop));

    site.edit(|policy| policy.replace("\"15m\"", "\"8s\""));
    let request = site.approve_expecting(3, &site.propose("3"), &[]);
    assert!(request["attempts"].as_u64() > Some(8) && request["status"] == "failed", "{request}");
    assert!(!request.to_string().contains("-secret"));
}

/// Answers 204 to everything, and gives what was posted.
fn accept_all(listener: TcpListener) -> Posts {
    let posts = Posts::default();
    let seen = posts.clone();
    std::thread::spawn(move || {
        listener.incoming().for_each(|stream| serve(stream.unwrap(), Manner::Answer(204), &seen))
    });
    posts
}

#[test]
fn no_proxy_of_the_environment_is_used() {
    let [service, proxy] = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let mut site = site_at(&service, false, "30s");
    let address = format!("http://{}", proxy.local_addr().unwrap());
    for name in ["http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"] {
        site.env.push((name, address.clone()));
    }
    site.env.extend([("no_proxy", String::new()), ("NO_PROXY", String::new())]);
    let posts = [service, proxy].map(accept_all);

    site.approve_expecting(0, &site.propose("3"), &[]);
    assert_eq!(posts.map(|it| it.lock().unwrap().len()), [1, 0]);
}

#[test]
fn a_webhooks_token_is_sent_and_kept_nowhere_and_still_tells_one_target_from_another() {
    let token = "q8Zk2LmX9vRt4YbN7cWp1HsJ";
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let site = site_at(&listener, false, "30s");
    site.edit(|policy| policy.replace("/release?", &format!("/services/{token}?")));
    let posts = accept_all(listener);

    site.approve_expecting(0, &site.propose("3"), &[]);
    assert!(posts.lock().unwrap()[0].0.contains(&token.to_lowercase()));
    site.sh("pawl export --with-values > evidence; grep -F '/services/***' evidence").says(0, &[]);
    site.sh(&format!("grep {token} pawl.db* evidence")).says(1, &[]);

    let waiting = site.propose("4");
    site.edit(|policy| policy.replace(token, &token.replace('q', "x")));
    site.expect(0, &["apply-policy"]);
    assert_eq!(site.show(&waiting)["status"], "stale");
}
