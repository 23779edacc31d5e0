//! The least of an MCP client, on each transport.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    process::{Child, ChildStdout, ExitStatus},
};

use super::*;

pub trait Client {
    fn exchange(&mut self, message: &Value) -> Value;

    fn rpc(&mut self, method: &str, params: Value) -> Value {
        self.exchange(&json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }))
    }

    fn tools(&mut self) -> Vec<Value> {
        self.rpc("tools/list", json!({}))["result"]["tools"].as_array().unwrap().clone()
    }

    fn names(&mut self) -> Vec<String> {
        self.tools().iter().map(|tool| text(&tool["name"]).into()).collect()
    }

    fn call(&mut self, tool: &str, arguments: Value) -> Value {
        self.rpc("tools/call", json!({ "name": tool, "arguments": arguments }))
    }

    /// One of the gate's own results, which is always whole JSON within its limit.
    fn ours(&mut self, tool: &str, arguments: Value, is_error: bool) -> Value {
        let reply = self.call(tool, arguments);
        assert_eq!(reply["result"]["isError"], is_error, "{reply}");
        let json = text(&reply["result"]["content"][0]["text"]);
        assert!(json.encode_utf16().count() <= 1_500, "{json}");
        serde_json::from_str(json).unwrap()
    }

    fn ok(&mut self, tool: &str, arguments: Value) -> Value {
        self.ours(tool, arguments, false)
    }

    fn refused(&mut self, tool: &str, arguments: Value) -> Value {
        self.ours(tool, arguments, true)
    }
}

/// A child that is killed with its test.
pub struct Process(pub Child, BufReader<ChildStdout>);

impl Process {
    fn start(mut command: Command) -> Self {
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let output = BufReader::new(child.stdout.take().unwrap());
        Self(child, output)
    }

    fn next(&mut self) -> Value {
        let mut line = String::new();
        self.1.read_line(&mut line).unwrap();
        serde_json::from_str(&line).unwrap()
    }

    pub fn terminate(&mut self) -> ExitStatus {
        assert!(
            Command::new("sh")
                .args(["-c", &format!("kill {}", self.0.id())])
                .status()
                .unwrap()
                .success()
        );
        self.0.wait().unwrap()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        drop(self.0.kill().and_then(|()| self.0.wait()));
    }
}

pub struct Piped(pub Process);

impl Piped {
    pub fn unopened(command: Command) -> Self {
        Self(Process::start(command))
    }

    pub fn start(command: Command) -> Self {
        let mut client = Self::unopened(command);
        client.open();
        client
    }

    pub fn open(&mut self) {
        let hello = json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": { "name": "test", "version": "1" } });
        assert_eq!(self.rpc("initialize", hello)["result"]["serverInfo"]["name"], "pawl");
        self.send(br#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#);
    }

    pub fn send(&mut self, line: &[u8]) {
        self.0.0.stdin.as_mut().unwrap().write_all(&[line, b"\n"].concat()).unwrap();
    }

    /// Sends a call that asks for progress, and does not wait for its answer.
    pub fn begin(&mut self, id: u32, tool: &str, arguments: Value) {
        let params =
            json!({ "name": tool, "arguments": arguments, "_meta": { "progressToken": "p" } });
        let call = json!({ "jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params });
        self.send(call.to_string().as_bytes());
    }

    /// Cancels a call, and returns once the gate has read that.
    pub fn cancel(&mut self, id: u32) {
        let params = json!({ "requestId": id });
        let notice =
            json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": params });
        self.send(notice.to_string().as_bytes());
        self.rpc("ping", json!({}));
    }

    /// The next message with this method.
    pub fn hear(&mut self, method: &str) -> Value {
        std::iter::repeat_with(|| self.0.next()).find(|it| it["method"] == method).unwrap()
    }

    /// The messages before the next reply, and that.
    pub fn until_reply(&mut self) -> (Vec<Value>, Value) {
        let mut before = Vec::new();
        loop {
            match self.0.next() {
                reply if reply["method"].is_null() => return (before, reply),
                other => before.push(other),
            }
        }
    }

    /// The next message that is no notification.
    pub fn reply(&mut self) -> Value {
        self.until_reply().1
    }
}

impl Client for Piped {
    fn exchange(&mut self, message: &Value) -> Value {
        self.send(message.to_string().as_bytes());
        self.reply()
    }
}

#[derive(Clone)]
pub struct Http {
    pub address: String,
    pub headers: Vec<(&'static str, String)>,
}

impl Http {
    pub fn serve(site: &Site) -> (Process, Self) {
        Self::start(site.command(&["serve", "--listen", "127.0.0.1:0"]))
    }

    pub fn start(command: Command) -> (Process, Self) {
        let mut server = Process::start(command);
        let address = text(&server.next()["url"]).trim_start_matches("http://").to_owned();
        let headers = [
            ("Host", &*address),
            ("Content-Type", "application/json"),
            ("Accept", "application/json, text/event-stream"),
        ];
        (
            server,
            Self { headers: headers.map(|(name, value)| (name, value.into())).into(), address },
        )
    }

    pub fn with(&self, name: &'static str, value: &str) -> Self {
        let others = self.headers.iter().filter(|(other, _)| *other != name).cloned();
        Self {
            headers: others.chain([(name, value.into())]).collect(),
            address: self.address.clone(),
        }
    }

    pub fn bearing(&self, token: &str) -> Self {
        self.with("Authorization", &format!("Bearer {token}"))
    }

    /// HTTP/1.0 has no chunks to undo.
    pub fn head(&self, line: &str, length: usize) -> String {
        let headers = String::from_iter(
            self.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")),
        );
        format!("{line} HTTP/1.0\r\n{headers}Content-Length: {length}\r\n\r\n")
    }

    /// The status and the body.
    pub fn send(&self, line: &str, body: &[u8]) -> (u16, String) {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        let head = self.head(line, body.len());
        // A server that refuses early may close before it has read everything.
        drop(stream.write_all(&[head.as_bytes(), body].concat()));
        let mut response = Vec::new();
        drop(stream.read_to_end(&mut response));
        let response = String::from_utf8(response).unwrap();
        (response[9..12].parse().unwrap(), response.split_once("\r\n\r\n").unwrap().1.into())
    }
}

impl Client for Http {
    fn exchange(&mut self, message: &Value) -> Value {
        let (status, body) = self.send("POST /mcp", message.to_string().as_bytes());
        serde_json::from_str(&body).unwrap_or_else(|_| panic!("{status}: {body}"))
    }
}
