//! The least of HTTP, by hand: a library might send again, and could not drop a connection on cue.

use std::{
    collections::BTreeMap,
    io::{BufRead, BufReader, Read, Write},
    net::{SocketAddr, TcpStream},
};

use anyhow::{Context, Result, ensure};

use super::PATIENCE;

/// A request or a response.
pub struct Message {
    /// The first line's words.
    pub start: Vec<String>,
    /// By their names in lower case.
    pub headers: BTreeMap<String, String>,
    pub body: Vec<u8>,
}

impl Message {
    /// Fails if it is cut short. With no `Content-Length` it has no body.
    pub fn read(stream: &mut impl BufRead) -> Result<Self> {
        let mut next_line = || {
            let mut line = String::new();
            stream.read_line(&mut line)?;
            ensure!(line.ends_with('\n'), "the connection ended");
            Ok(line.trim_end().to_owned())
        };
        let start = next_line()?.split(' ').map(String::from).collect();
        let mut headers = BTreeMap::new();
        while let Some((name, value)) = next_line()?.split_once(':') {
            headers.insert(name.to_ascii_lowercase(), value.trim().to_owned());
        }
        let length = headers.get("content-length").map_or(Ok(0), |length| length.parse())?;
        let mut body = vec![0; length];
        stream.read_exact(&mut body)?;
        Ok(Self { start, headers, body })
    }

    pub fn word(&self, index: usize) -> &str {
        self.start.get(index).map_or("", String::as_str)
    }
}

pub struct Response {
    pub status: u16,
    pub body: Vec<u8>,
}

/// One request on a connection of its own. `line` is a method and a path, and `header` a whole one.
pub fn send(to: SocketAddr, line: &str, header: &str, body: &[u8]) -> Result<Response> {
    let mut stream = TcpStream::connect(to)?;
    stream.set_read_timeout(Some(PATIENCE))?;
    // HTTP/1.0, so that the answer comes in no chunks.
    let head = format!(
        "{line} HTTP/1.0\r\nHost: {to}\r\n{header}\r\nContent-Type: application/json\r\n\
         Accept: application/json, text/event-stream\r\nContent-Length: {}\r\n\r\n",
        body.len()
    );
    stream.write_all(&[head.as_bytes(), body].concat())?;
    let mut stream = BufReader::new(stream);
    let mut answer = Message::read(&mut stream)?;
    if !answer.headers.contains_key("content-length") {
        stream.read_to_end(&mut answer.body)?;
    }
    let status = answer.word(1).parse().context("the answer has no status")?;
    Ok(Response { status, body: answer.body })
}
