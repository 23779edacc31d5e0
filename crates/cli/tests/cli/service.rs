//! A service on loopback that keeps `{"settings": …}`, and merges into that what it is sent.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, Mutex},
};

use super::*;

#[derive(Clone)]
pub struct Service {
    pub url: String,
    pub settings: Arc<Mutex<Value>>,
    /// The method and body of each request but a GET.
    pub writes: Arc<Mutex<Vec<(String, Value)>>>,
}

impl Service {
    pub fn start(settings: Value) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/web", listener.local_addr().unwrap());
        let service =
            Self { url, settings: Arc::new(Mutex::new(settings)), writes: Arc::default() };
        let server = service.clone();
        std::thread::spawn(move || listener.incoming().for_each(|it| server.answer(&it.unwrap())));
        service
    }

    fn answer(&self, mut stream: &TcpStream) {
        let mut reader = BufReader::new(stream);
        let lines = reader.by_ref().lines().map(Result::unwrap);
        let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
        let mut settings = self.settings.lock().unwrap();
        if let Some(length) = head.iter().find_map(|line| line.strip_prefix("content-length: ")) {
            let body: Value =
                serde_json::from_reader(reader.take(length.parse().unwrap())).unwrap();
            settings.as_object_mut().unwrap().extend(body["settings"].as_object().unwrap().clone());
            self.writes.lock().unwrap().push((head[0].split(' ').next().unwrap().into(), body));
        }
        let body = json!({ "settings": *settings }).to_string();
        write!(stream, "HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{body}", body.len()).unwrap();
    }
}
