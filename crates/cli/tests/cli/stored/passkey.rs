//! A browser with the passkey that the fixtures enrolled for `lead`: Ed25519, from 32 bytes of 4.

use std::{
    io::{Read, Write},
    net::TcpStream,
};

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use pawl_receipts::Digest;
use ring::signature::Ed25519KeyPair;

use super::*;

const PRESENT_AND_VERIFIED: u8 = 0b101;
/// Above what the passkey had signed when the fixtures were made.
const FIRST_COUNT: u32 = 100;

pub struct Browser {
    address: String,
    host: String,
    cookie: Option<String>,
    /// What an authenticator keeps beside the key: the passkey's `id` and its `user`.
    passkey: Value,
    count: u32,
}

impl Browser {
    pub fn logged_in(site: &Site, server: &Http) -> Self {
        let mut browser = Self {
            address: server.address.clone(),
            host: server.address.replace("127.0.0.1", "localhost"),
            cookie: None,
            passkey: serde_json::from_str(&site.read("passkey.json")).unwrap(),
            count: FIRST_COUNT,
        };
        let assertion = browser.ceremony("/login/start", &json!({}));
        let login = json!({ "user": browser.passkey["user"], "assertion": assertion });
        assert_eq!(browser.post("/login", &login)["approver"], "lead");
        browser
    }

    pub fn approve(&mut self, request: &Value) {
        let vote = json!({ "act": "approve", "digest": request["digest"], "reason": null });
        let mut decision = json!({ "vote": vote, "request": request["id"] });
        decision["assertion"] = self.ceremony("/decisions/start", &decision);
        self.post("/decisions", &decision);
    }

    /// Asks for a challenge, and signs it.
    fn ceremony(&mut self, path: &str, body: &Value) -> Value {
        let options = self.post(path, body);
        let client = json!({
            "type": "webauthn.get",
            "challenge": options["challenge"],
            "origin": format!("http://{}", self.host),
        })
        .to_string();
        self.count += 1;
        let mut data = Digest::of_bytes(text(&options["rpId"]).as_bytes()).as_bytes().to_vec();
        data.push(PRESENT_AND_VERIFIED);
        data.extend(self.count.to_be_bytes());
        let signed = [&data, &Digest::of_bytes(client.as_bytes()).as_bytes()[..]].concat();
        let signature = Ed25519KeyPair::from_seed_unchecked(&[4; 32]).unwrap().sign(&signed);
        json!({
            "id": self.passkey["id"],
            "client_data": URL_SAFE_NO_PAD.encode(client),
            "authenticator_data": URL_SAFE_NO_PAD.encode(data),
            "signature": URL_SAFE_NO_PAD.encode(signature),
        })
    }

    /// Posts as the page's script does, and keeps any cookie.
    fn post(&mut self, path: &str, body: &Value) -> Value {
        let (host, body) = (&self.host, body.to_string());
        let cookie = self.cookie.as_ref().map(|it| format!("Cookie: {it}\r\n")).unwrap_or_default();
        let request = format!(
            "POST {path} HTTP/1.0\r\nHost: {host}\r\nOrigin: http://{host}\r\n{cookie}\
             Content-Type: application/json\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        );
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream.write_all(request.as_bytes()).unwrap();
        let mut response = String::new();
        stream.read_to_string(&mut response).unwrap();
        assert_eq!(&response[9..12], "200", "{path}: {response}");
        let (head, body) = response.split_once("\r\n\r\n").unwrap();
        if let Some(cookie) = head.lines().find_map(|line| line.strip_prefix("set-cookie: ")) {
            self.cookie = cookie.split(';').next().map(String::from);
        }
        serde_json::from_str(body).unwrap()
    }
}
