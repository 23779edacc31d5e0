//! What we rely on in reqwest, hyper and hyper-util, held against a far end that counts.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{Mutex, mpsc},
    thread,
};

use super::*;

/// A server that gives every request the same reply, and keeps its connections open.
struct FarEnd {
    url: String,
    /// The head of each request in lower case, and the number of its connection.
    requests: Arc<Mutex<Vec<(usize, String)>>>,
}

#[derive(Clone)]
enum Reply {
    Bytes(String),
    /// It writes this much, and closes.
    BreakOff(&'static str),
    Silence,
}

fn reply(status: u16, headers: &str, body: &str) -> Reply {
    let length = body.len();
    Reply::Bytes(format!("HTTP/1.1 {status} X\r\n{headers}Content-Length: {length}\r\n\r\n{body}"))
}

impl FarEnd {
    fn new(reply: Reply) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/release", listener.local_addr().unwrap());
        let requests = Arc::<Mutex<Vec<_>>>::default();
        let seen = requests.clone();
        thread::spawn(move || {
            for (number, stream) in listener.incoming().enumerate() {
                let (reply, seen) = (reply.clone(), seen.clone());
                thread::spawn(move || {
                    serve(&stream.unwrap(), &reply, |head| {
                        seen.lock().unwrap().push((number, head))
                    })
                });
            }
        });
        Self { url, requests }
    }

    fn target(&self) -> HttpTarget {
        HttpTarget::new(&self.url).unwrap().observed_by(&self.url).unwrap()
    }

    fn requests(&self) -> Vec<(usize, String)> {
        self.requests.lock().unwrap().clone()
    }
}

fn serve(mut stream: &TcpStream, reply: &Reply, count: impl Fn(String)) {
    let mut reader = BufReader::new(stream);
    loop {
        let lines = reader.by_ref().lines().map_while(Result::ok).take_while(|it| !it.is_empty());
        let head = Vec::from_iter(lines).join("\n").to_lowercase();
        if head.is_empty() {
            return;
        } else if head.starts_with("post") {
            reader.read_exact(&mut [0; DOCUMENT.len()]).unwrap();
        }
        count(head);
        match reply {
            Reply::Bytes(bytes) => drop(stream.write_all(bytes.as_bytes())),
            Reply::BreakOff(bytes) => return drop(stream.write_all(bytes.as_bytes())),
            Reply::Silence => {}
        }
    }
}

const DOCUMENT: &[u8] = b"{}";

async fn post(target: &HttpTarget) -> Observation {
    target.post(Some("key"), DOCUMENT.into()).await
}

#[track_caller]
fn assert_unknown(observation: &Observation, words: &str) {
    assert!(
        matches!(observation, Observation::Unknown(why) if why.contains(words)),
        "{observation:?}"
    );
}

#[tokio::test]
async fn no_redirect_is_followed() {
    for status in [301, 302, 303, 307, 308] {
        let far = FarEnd::new(reply(status, "Location: /other\r\n", ""));
        assert_unknown(&post(&far.target()).await, "no redirect is followed");
        let unobserved = far.target().observe().await.unwrap_err();
        assert!(unobserved.to_string().contains("no redirect is followed"));
        assert_eq!(far.requests().len(), 2);
    }
}

#[tokio::test]
async fn no_status_makes_it_send_again() {
    let invitation = "Retry-After: 0\r\nWWW-Authenticate: Basic\r\n";
    for status in [401, 404, 407, 408, 417, 421, 425, 426, 429, 500, 502, 503, 504] {
        let far = FarEnd::new(reply(status, invitation, ""));
        assert_unknown(&post(&far.target()).await, &status.to_string());
        assert_eq!(far.requests().len(), 1);
    }
}

#[tokio::test]
async fn a_connection_that_breaks_after_the_request_is_unknown_and_not_tried_again() {
    for (reply, cause) in [
        (Reply::BreakOff(""), "connection closed"),
        (Reply::BreakOff("HTTP/1.1 200"), "connection closed"),
        (Reply::BreakOff("HTTP/1.1 100 Continue\r\n\r\n"), "connection closed"),
        (Reply::BreakOff("SSH-2.0-x\r\n\r\n"), "invalid HTTP version"),
        (reply(200, &"A: b\r\n".repeat(5_000), ""), "too large"),
    ] {
        let far = FarEnd::new(reply);
        assert_unknown(&post(&far.target()).await, cause);
        assert_eq!(far.requests().len(), 1);
    }
}

#[tokio::test]
async fn each_request_has_a_connection_of_its_own_and_nothing_is_remembered() {
    let headers = "Cache-Control: max-age=600\r\nETag: \"1\"\r\nSet-Cookie: a=b\r\n";
    let far = FarEnd::new(reply(200, headers, "{}"));
    let target = far.target();
    for _ in 0..3 {
        target.observe().await.unwrap();
        assert_eq!(post(&target).await, Observation::Done(None));
    }
    let (connections, heads): (Vec<_>, Vec<_>) = far.requests().into_iter().unzip();
    assert_eq!(connections, [0, 1, 2, 3, 4, 5]);
    assert!(!heads.concat().contains("cookie") && !heads.concat().contains("if-none-match"));
}

#[tokio::test]
async fn silence_after_the_request_is_unknown_and_names_the_timeout() {
    let far = FarEnd::new(Reply::Silence);
    let target = far.target();
    let sending = tokio::spawn(async move { post(&target).await });
    while far.requests().is_empty() {
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    tokio::time::pause();
    assert_unknown(&sending.await.unwrap(), "the timeout is 30s");
    assert_eq!(far.requests().len(), 1);
}

/// A target for an `https` URL that needs none of the machine's root certificates.
fn over_tls(listener: &TcpListener) -> HttpTarget {
    let target = HttpTarget::new(&format!("https://{}", listener.local_addr().unwrap())).unwrap();
    target.client.set(target.build_client(plain_client([]))).unwrap();
    target
}

/// Reads the first TLS record of the next connection.
fn client_hello(listener: &TcpListener) -> (TcpStream, Vec<u8>) {
    let (mut stream, _) = listener.accept().unwrap();
    let mut head = [0; 5];
    stream.read_exact(&mut head).unwrap();
    let mut hello = vec![0; u16::from_be_bytes([head[3], head[4]]).into()];
    stream.read_exact(&mut hello).unwrap();
    (stream, hello)
}

#[tokio::test]
async fn a_failed_handshake_is_not_submitted_and_offers_only_http_1() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let target = over_tls(&listener);
    let far = thread::spawn(move || client_hello(&listener).1);
    assert!(matches!(post(&target).await, Observation::NotSubmitted(_)));

    // The ALPN extension, with a list of one.
    let alpn = b"\x00\x10\x00\x0b\x00\x09\x08http/1.1";
    assert!(far.join().unwrap().windows(alpn.len()).any(|bytes| bytes == alpn));
}

#[tokio::test]
async fn a_stalled_handshake_is_not_submitted_and_names_its_limit() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let target = over_tls(&listener);
    let (greeted, greeting) = mpsc::channel();
    thread::spawn(move || greeted.send(client_hello(&listener)));
    let sending = tokio::spawn(async move { post(&target).await });
    let _open = tokio::task::spawn_blocking(move || greeting.recv()).await.unwrap();
    tokio::time::pause();
    let observation = sending.await.unwrap();
    assert!(
        matches!(&observation, Observation::NotSubmitted(why) if why.contains("may take 15s")),
        "{observation:?}"
    );
}

#[tokio::test]
async fn an_observation_past_its_limit_names_it() {
    let far = FarEnd::new(reply(200, "", &" ".repeat(MAX_OUTPUT + 1)));
    assert!(far.target().observe().await.unwrap_err().to_string().contains("over 1 MiB"));
}
