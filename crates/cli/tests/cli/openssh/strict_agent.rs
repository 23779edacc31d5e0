//! An agent of our own, which refuses flags that do not apply and can stand in for a security key.

use std::{
    io::{Read, Write},
    os::unix::net::UnixListener,
};

use pawl_gate::{
    Act, Gate, Policy, SignedVote, Verifier, Vote,
    evidence::Audit,
    ssh::{self, PublicKey, SshError, SshVerifier},
};
use pawl_receipts::Digest;
use pawl_server::{Enrollment, SshLogin};
use ring::signature::{Ed25519KeyPair, KeyPair};

use crate::*;

const PRESENT: u8 = 0b001;
const VERIFIED: u8 = 0b100;

/// One Ed25519 key.
#[derive(Clone, Copy)]
enum Held {
    Plain,
    /// In a security key, which signs with these flags.
    Secure(u8),
}

fn string(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u32).to_be_bytes(), bytes].concat()
}

fn take_string(from: &mut impl Read) -> Vec<u8> {
    let mut length = [0; 4];
    from.read_exact(&mut length).unwrap();
    let mut bytes = vec![0; u32::from_be_bytes(length) as usize];
    from.read_exact(&mut bytes).unwrap();
    bytes
}

fn pair() -> Ed25519KeyPair {
    Ed25519KeyPair::from_seed_unchecked(&[3; 32]).unwrap()
}

impl Held {
    fn kind(self) -> Vec<u8> {
        match self {
            Self::Plain => string(b"ssh-ed25519"),
            Self::Secure(_) => string(b"sk-ssh-ed25519@openssh.com"),
        }
    }

    fn wire(self) -> Vec<u8> {
        let application = if let Self::Plain = self { Vec::new() } else { string(b"ssh:") };
        [self.kind(), string(pair().public_key().as_ref()), application].concat()
    }

    fn public(self) -> PublicKey {
        PublicKey::from_wire(&self.wire()).unwrap()
    }

    fn sign(self, data: &[u8]) -> Vec<u8> {
        let Self::Secure(flags) = self else {
            return [self.kind(), string(pair().sign(data).as_ref())].concat();
        };
        let flags_and_counter = [flags, 1, 1, 1, 1];
        let [application, data] = [b"ssh:", data].map(Digest::of_bytes);
        let signed = [&application.as_bytes()[..], &flags_and_counter, data.as_bytes()].concat();
        [self.kind(), string(pair().sign(&signed).as_ref()), flags_and_counter.into()].concat()
    }

    fn armoured(self, namespace: &str, message: &[u8]) -> String {
        let sign = |_: &[u8], data: &[u8]| Ok::<_, SshError>(self.sign(data));
        self.public().sign_with(namespace, message, sign).unwrap()
    }

    fn answer(self, request: &[u8]) -> Vec<u8> {
        match request {
            [11] => [vec![12, 0, 0, 0, 1], string(&self.wire()), string(b"")].concat(),
            [13, body @ .., 0, 0, 0, 0] => {
                let mut body = body;
                take_string(&mut body);
                [vec![14], string(&self.sign(&take_string(&mut body)))].concat()
            }
            _ => vec![5],
        }
    }

    /// A site whose one approver has only this key, in an agent.
    fn site(self) -> Site {
        let mut site = Site::empty();
        let socket = site.path("agent");
        let listener = UnixListener::bind(&socket).unwrap();
        std::thread::spawn(move || {
            for mut client in listener.incoming().flatten() {
                let answer = self.answer(&take_string(&mut client));
                client.write_all(&string(&answer)).unwrap();
            }
        });
        site.env.push(("SSH_AUTH_SOCK", socket.to_str().unwrap().into()));
        site.sh("pawl init --name lead").says(0, &["Enrolled"]);
        assert!(!site.path("approver.key").exists());
        site
    }

    async fn gate(self, verifier: impl Verifier) -> Gate {
        let policy = Policy::builder().approver("lead", self.public().to_string());
        let gate = Gate::builder(pawl_store::MemoryStore::new(), policy.build().unwrap());
        gate.verifier(verifier).open().await.unwrap()
    }
}

#[test]
fn a_key_that_is_not_rsa_is_asked_to_sign_with_no_flags() {
    let site = Held::Plain.site();
    assert_eq!(site.approve_expecting(0, &site.propose("3"), &[])["status"], "done");
}

#[test]
fn a_security_key_approves_only_if_it_was_touched() {
    let site = Held::Secure(PRESENT).site();
    assert_eq!(site.approve_expecting(0, &site.propose("3"), &[])["status"], "done");
    site.expect(0, &["verify"]);

    let site = Held::Secure(VERIFIED).site();
    let request = site.propose("3");
    assert!(site.approve_expecting(2, &request, &[]).to_string().contains("without a touch"));
    assert_eq!(site.show(&request)["status"], "pending");
}

#[tokio::test]
async fn a_security_key_vouches_for_a_link_only_if_it_was_touched() {
    let gate = Held::Secure(PRESENT).gate(SshVerifier).await;
    let link = Enrollment::new(&gate.overview().await.unwrap().gate, "lead").unwrap();
    let voucher =
        |flags| link.voucher(Held::Secure(flags).armoured(Enrollment::NAMESPACE, &link.message()));
    assert!(voucher(0).lodge(&gate).await.unwrap_err().to_string().contains("without a touch"));
    voucher(PRESENT | VERIFIED).lodge(&gate).await.unwrap();
}

#[test]
#[ignore = "needs OpenSSH; run by cargo xtask e2e"]
fn a_signature_made_without_a_touch_verifies_for_ssh_keygen_as_for_us() {
    let key = Held::Secure(0);
    let signature = key.armoured("pawl-vote", b"vote");
    key.public().verify("pawl-vote", b"vote", &signature).unwrap();
    let site = Site::empty();
    site.write("signers", &format!("lead {}\n", key.public()));
    site.write("signature", &signature);
    site.sh("printf vote | ssh-keygen -Y verify -f signers -I lead -n pawl-vote -s signature")
        .says(0, &["Good"]);
}

/// Checks no more than the first release did.
#[derive(Debug)]
struct Lenient;

impl Verifier for Lenient {
    fn scheme(&self) -> &str {
        ssh::SCHEME
    }

    fn verify(&self, key: &str, signed: &SignedVote) -> Result<(), pawl_control::Cause> {
        SshVerifier.verify(key, signed)
    }
}

#[tokio::test]
async fn the_gate_refuses_a_new_vote_without_a_touch_and_an_audit_accepts_a_stored_one() {
    let key = Held::Secure(0);
    let freeze = async |gate: &Gate| {
        let vote = Vote::new(Act::Freeze, gate.overview().await.unwrap().freeze_digest);
        let signature = key.armoured(ssh::NAMESPACE, &vote.message());
        gate.freeze(&vote.proved("lead", ssh::SCHEME, signature)).await.unwrap()
    };
    let refusal = freeze(&key.gate(SshVerifier).await).await.unwrap_err();
    assert!(refusal.to_string().contains("without a touch"), "{refusal}");

    let older = key.gate(Lenient).await;
    freeze(&older).await.unwrap();
    Audit::new().store(&older).await.unwrap();
}

#[test]
fn a_security_key_logs_in_only_if_it_was_touched() {
    let site = Held::Secure(PRESENT).site();
    let (_server, at) = mcp::client::Http::serve(&site);
    let post = |path: &str, body: Value| -> Value {
        let answer = at.send(&format!("POST /api/v1/{path}"), body.to_string().as_bytes());
        serde_json::from_str(&answer.1).unwrap()
    };
    let log_in = |key: Held| {
        let offer = post("challenges", json!({ "keys": [key.public().to_string()] }));
        let mut login = json!({
            "approver": "lead",
            "challenge": offer["challenge"],
            "origin": format!("http://{}", at.address),
            "signature": "",
        });
        let message = serde_json::from_value::<SshLogin>(login.clone()).unwrap().message();
        login["signature"] = key.armoured(SshLogin::NAMESPACE, &message).into();
        post("logins", login)
    };
    assert_eq!(log_in(Held::Secure(0))["reason"], "BAD_PROOF");
    assert!(log_in(Held::Secure(PRESENT))["token"].is_string());
}
