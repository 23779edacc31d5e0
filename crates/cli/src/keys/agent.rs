//! The two requests of the `ssh-agent` protocol that signing takes.

use std::{
    env,
    io::{self, Read, Write},
    os::unix::net::UnixStream,
};

use pawl_gate::ssh::PublicKey;

const LIST: u8 = 11;
const SIGN: u8 = 13;
/// Without this flag an RSA key signs with SHA-1, which SSHSIG forbids. With any other key, an
/// agent may refuse it.
const RSA_SHA2_512: u32 = 4;
/// OpenSSH's own limit.
const MAX_REPLY: u32 = 256 << 10;

/// The keys that the agent holds: none, if there is no agent.
pub fn keys() -> Vec<PublicKey> {
    let reply = exchange(LIST, &[]).unwrap_or_default();
    let mut rest = reply.get(4..).unwrap_or_default();
    let pairs = std::iter::from_fn(|| take_string(&mut rest).zip(take_string(&mut rest)));
    pairs.filter_map(|(key, _comment)| PublicKey::from_wire(key).ok()).collect()
}

pub fn sign(key: &[u8], data: &[u8]) -> io::Result<Vec<u8>> {
    let is_rsa = take_string(&mut &key[..]) == Some(b"ssh-rsa");
    let flags = if is_rsa { RSA_SHA2_512 } else { 0 };
    let reply = exchange(SIGN, &[string(key), string(data), flags.to_be_bytes().into()].concat())?;
    take_string(&mut &reply[..])
        .map(Vec::from)
        .ok_or_else(|| io::Error::other("its reply is malformed"))
}

/// Each request is answered by the message whose number is one higher.
fn exchange(kind: u8, body: &[u8]) -> io::Result<Vec<u8>> {
    let mut agent =
        UnixStream::connect(env::var_os("SSH_AUTH_SOCK").ok_or(io::ErrorKind::NotFound)?)?;
    agent.write_all(&string(&[&[kind], body].concat()))?;
    let (mut length, mut reply) = ([0; 4], Vec::new());
    agent.read_exact(&mut length)?;
    agent.take(u32::from_be_bytes(length).min(MAX_REPLY).into()).read_to_end(&mut reply)?;
    reply.strip_prefix(&[kind + 1]).map(Vec::from).ok_or_else(|| io::Error::other("it refused"))
}

fn string(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u32).to_be_bytes(), bytes].concat()
}

fn take_string<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let (length, tail) = rest.split_first_chunk()?;
    let string;
    (string, *rest) = tail.split_at_checked(u32::from_be_bytes(*length) as usize)?;
    Some(string)
}
