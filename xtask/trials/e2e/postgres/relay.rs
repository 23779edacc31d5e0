//! A relay that keeps what clients send, and can lose an answer.

use std::{
    io::{self, Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
    thread,
};

use anyhow::Result;

use super::address;

pub struct Relay {
    /// The database, by way of the relay and in the clear.
    pub url: String,
    state: Arc<State>,
}

#[derive(Default)]
struct State {
    sent: Mutex<Vec<u8>>,
    loses_answer: AtomicBool,
}

impl Relay {
    pub fn start(url: &str) -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let server = address(url)?.to_owned();
        let url = url.replace(&server, &listener.local_addr()?.to_string()) + "?sslmode=disable";
        let state = Arc::<State>::default();
        let shared = Arc::clone(&state);
        thread::spawn(move || listener.incoming().try_for_each(|it| join(it?, &server, &shared)));
        Ok(Self { url, state })
    }

    /// What clients have sent since this was last called.
    pub fn take_sent(&self) -> Vec<u8> {
        std::mem::take(&mut self.state.sent.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// The next answer is not passed on, and its connection is closed.
    pub fn lose_next_answer(&self) {
        self.state.loses_answer.store(true, Ordering::SeqCst);
    }
}

fn join(client: TcpStream, server: &str, state: &Arc<State>) -> io::Result<()> {
    let server = TcpStream::connect(server)?;
    let (from, to, shared) = (client.try_clone()?, server.try_clone()?, Arc::clone(state));
    thread::spawn(move || {
        pass(from, to, |bytes| {
            shared.sent.lock().unwrap_or_else(PoisonError::into_inner).extend(bytes);
            true
        })
    });
    let shared = Arc::clone(state);
    thread::spawn(move || {
        pass(server, client, |_| !shared.loses_answer.swap(false, Ordering::SeqCst))
    });
    Ok(())
}

fn pass(mut from: TcpStream, mut to: TcpStream, admits: impl Fn(&[u8]) -> bool) -> io::Result<()> {
    let mut buffer = [0; 1 << 16];
    loop {
        let length = from.read(&mut buffer)?;
        if length == 0 || !admits(&buffer[..length]) {
            return to.shutdown(Shutdown::Both);
        }
        to.write_all(&buffer[..length])?;
    }
}
