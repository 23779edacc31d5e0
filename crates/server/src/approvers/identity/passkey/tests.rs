use pawl_gate::{Act, Gate, Policy, evidence::Audit, ssh::PrivateKey};
use pawl_receipts::Digest;
use pawl_store::{MemoryStore, Read};
use ring::{
    rand::SystemRandom,
    signature::{ECDSA_P256_SHA256_ASN1_SIGNING as ES256, EcdsaKeyPair, Ed25519KeyPair, KeyPair},
};
use serde_json::Value;

use super::{
    super::{
        Bytes,
        account::{Approver, handle},
        enrollment::Opened,
        text,
        webauthn::State,
    },
    *,
};
use crate::Enrollment;

const SITE: &str = "pawl.example.com";

type Sign = Box<dyn Fn(&[u8]) -> Vec<u8>>;

/// An authenticator in software, enrolled for `lead`.
struct Device {
    certificate: Certificate,
    sign: Sign,
}

fn ssh_key() -> PrivateKey {
    PrivateKey::from_seed(&[1; 32])
}

impl Device {
    fn new(algorithm: i32) -> Self {
        Self::at("gate", algorithm)
    }

    fn at(gate: &str, algorithm: i32) -> Self {
        let (public, sign): (Vec<u8>, Sign) = if algorithm == -7 {
            let random = SystemRandom::new();
            let secret = EcdsaKeyPair::generate_pkcs8(&ES256, &random).unwrap();
            let key = EcdsaKeyPair::from_pkcs8(&ES256, secret.as_ref(), &random).unwrap();
            (
                key.public_key().as_ref().into(),
                Box::new(move |it| key.sign(&random, it).unwrap().as_ref().into()),
            )
        } else {
            let key = Ed25519KeyPair::from_seed_unchecked(&[2; 32]).unwrap();
            (key.public_key().as_ref().into(), Box::new(move |it| key.sign(it).as_ref().into()))
        };
        let length = public.len() as u8;
        let public_key =
            Bytes([&[0x30, length + 5, 0x30, 0, 0x03, length + 1, 0][..], &public].concat());
        let link = Enrollment::new(gate, "lead").unwrap();
        let voucher = link.voucher(ssh_key().sign(Enrollment::NAMESPACE, &link.message()).unwrap());
        let opened = Opened::read(link.link("").split_once('#').unwrap().1).unwrap();
        let credential =
            Credential { id: Bytes(vec![7; 16]), site: SITE.into(), algorithm, public_key };
        Self { certificate: opened.certify(voucher, credential).unwrap(), sign }
    }

    fn cast(&self, site: &str, flags: u8, bend: impl Fn(&mut Value)) -> SignedVote {
        self.prove(Vote::new(Act::Approve, Digest::ZERO).because("Fine."), site, flags, bend)
    }

    fn prove(&self, vote: Vote, site: &str, flags: u8, bend: impl Fn(&mut Value)) -> SignedVote {
        let challenge = text(Digest::of_bytes(&vote.message()).as_bytes());
        let mut client = json!({ "type": "webauthn.get", "challenge": challenge, "origin": format!("https://{SITE}") });
        bend(&mut client);
        let client_data = Bytes(client.to_string().into());
        let data =
            [&Digest::of_bytes(site.as_bytes()).as_bytes()[..], &[flags, 0, 0, 0, 1]].concat();
        let signature =
            Bytes((self.sign)(&[&data, &Digest::of_bytes(&client_data).as_bytes()[..]].concat()));
        let id = self.certificate.credential.id.clone();
        self.certificate
            .prove(vote, &Assertion { id, client_data, authenticator_data: Bytes(data), signature })
    }
}

fn fault(signed: &SignedVote) -> Option<String> {
    PasskeyVerifier
        .verify(&ssh_key().public_key().to_string(), signed)
        .err()
        .map(|it| it.to_string())
}

#[test]
fn a_proof_fits_only_its_vote_its_approver_and_their_key() {
    for algorithm in [-7, -8] {
        let signed = Device::new(algorithm).cast(SITE, 0b101, |_| {});
        assert_eq!(fault(&signed), None);
        let other_key = PrivateKey::from_seed(&[9; 32]).public_key().to_string();
        assert!(PasskeyVerifier.verify(&other_key, &signed).is_err());
        let bends: [fn(&mut SignedVote); 4] = [
            |it| it.vote.act = Act::Reject,
            |it| it.vote.digest = Digest::of_bytes(b"another"),
            |it| it.vote.reason = None,
            |it| it.approver = "oncall".into(),
        ];
        for bend in bends {
            let mut bent = signed.clone();
            bend(&mut bent);
            assert!(fault(&bent).unwrap().contains("another"));
        }
    }
}

#[test]
fn a_ceremony_needs_its_user_verified_on_this_site_and_in_no_frame() {
    let device = Device::new(-7);
    for (signed, why) in [
        (device.cast(SITE, 0b001, |_| {}), "did not verify its user"),
        (device.cast(SITE, 0b100, |_| {}), "did not verify its user"),
        (device.cast("example.com", 0b101, |_| {}), "another site"),
        (
            device.cast(SITE, 0b101, |it| it["origin"] = json!("https://a.pawl.example.com")),
            "another site",
        ),
        (device.cast(SITE, 0b101, |it| it["crossOrigin"] = json!(true)), "frame"),
        (device.cast(SITE, 0b101, |it| it["type"] = json!("webauthn.create")), "another kind"),
    ] {
        assert!(fault(&signed).unwrap().contains(why), "{why}");
    }
}

#[test]
fn a_voucher_from_an_export_vouches_for_no_other_passkey() {
    let (honest, mut forger) = (Device::new(-7), Device::new(-7));
    forger.certificate.voucher = honest.certificate.voucher.clone();
    assert!(fault(&forger.cast(SITE, 0b101, |_| {})).is_some());
    forger.certificate.signature = honest.certificate.signature;
    assert!(fault(&forger.cast(SITE, 0b101, |_| {})).is_some());
}

#[test]
fn a_proof_with_any_of_its_bytes_cut_short_is_refused() {
    let signed = Device::new(-8).cast(SITE, 0b101, |_| {});
    let proof: Value = serde_json::from_str(&signed.proof).unwrap();
    let parts = ["id", "client_data", "authenticator_data", "signature"]
        .map(|it| format!("/assertion/{it}"));
    for part in parts.iter().map(String::as_str).chain(["/certificate/credential/public_key"]) {
        let whole: Bytes = serde_json::from_value(proof.pointer(part).unwrap().clone()).unwrap();
        for length in 0..whole.len() {
            let (mut cut, mut bent) = (proof.clone(), signed.clone());
            *cut.pointer_mut(part).unwrap() = text(&whole[..length]).into();
            bent.proof = cut.to_string();
            assert!(fault(&bent).is_some(), "{part} at {length}");
        }
    }
}

#[test]
fn a_new_ceremony_needs_backup_flags_that_agree_and_no_top_origin_but_a_stored_vote_does_not() {
    let device = Device::new(-8);
    let admit = |signed: &SignedVote| {
        serde_json::from_str::<Proof>(&signed.proof).unwrap().assertion.admit()
    };
    let synced = admit(&device.cast(SITE, 0b1_1101, |_| {}));
    assert_eq!(synced, Ok(State { counter: 1, is_backup_eligible: true }));
    for (signed, why) in [
        (device.cast(SITE, 0b1_0101, |_| {}), "backed up"),
        (device.cast(SITE, 0b101, |it| it["topOrigin"] = json!("https://a.example")), "frame"),
    ] {
        assert!(admit(&signed).unwrap_err().contains(why), "{why}");
        assert_eq!(fault(&signed), None);
    }
}

async fn open_gate(verifier: impl Verifier) -> (Gate, String) {
    let policy = Policy::builder().approver("lead", ssh_key().public_key().to_string());
    let gate = Gate::builder(MemoryStore::new(), policy.build().unwrap()).verifier(verifier);
    let gate = gate.open().await.unwrap();
    let id = gate.overview().await.unwrap().gate;
    (gate, id)
}

#[tokio::test]
async fn a_voucher_is_lodged_only_at_the_gate_that_it_names() {
    let (here, id) = open_gate(PasskeyVerifier).await;
    let (elsewhere, _) = open_gate(PasskeyVerifier).await;
    let link = Enrollment::new(&id, "lead").unwrap();
    let voucher = link.voucher(ssh_key().sign(Enrollment::NAMESPACE, &link.message()).unwrap());
    assert!(voucher.lodge(&elsewhere).await.unwrap_err().to_string().contains("another gate"));
    voucher.lodge(&here).await.unwrap();
}

#[tokio::test]
async fn a_passkey_is_held_to_the_counter_and_the_backup_flag_that_it_was_enrolled_with() {
    let (gate, id) = open_gate(PasskeyVerifier).await;
    let lead = Approver::with_handle(&gate, &id, &handle(&id, "lead")).await.unwrap().unwrap();
    let certificate = Device::new(-8).certificate;
    let first = State { counter: 7, is_backup_eligible: false };
    lead.amend(&gate, |account, now| account.enrol(certificate.clone(), first, now)).await.unwrap();
    let refusal = async |counter, is_backup_eligible| {
        let state = State { counter, is_backup_eligible };
        let id = &certificate.credential.id;
        let used = lead.amend(&gate, |account, now| account.note_use(id, state, now)).await;
        used.err().map(|refused| refused.0.to_string())
    };
    assert!(refusal(7, false).await.unwrap().contains("counter"));
    assert!(refusal(0, false).await.unwrap().contains("counter"));
    assert!(refusal(8, true).await.unwrap().contains("backed up"));
    assert_eq!(refusal(8, false).await, None);

    // Without the record beside it, the account is as the first release writes it.
    let stream = "approver/lead";
    let view = gate.store().read(&Read::new().record(stream, "account")).await.unwrap();
    let account: Value = serde_json::from_slice(view.record(stream, "account").unwrap()).unwrap();
    let members = Vec::from_iter(account["passkeys"][0].as_object().unwrap().keys());
    assert_eq!(members.len(), 4, "{members:?}");
    let mut older = pawl_store::Commit::new();
    older.write(stream, view.revision(stream)).delete("backup-eligible");
    pawl_store::settle(gate.store(), &older).await.unwrap();
    assert_eq!(refusal(9, true).await, None);
    assert!(refusal(10, false).await.unwrap().contains("backed up"));
}

/// Checks no more than the first release did.
#[derive(Debug)]
struct Lenient;

impl Verifier for Lenient {
    fn scheme(&self) -> &str {
        SCHEME
    }

    fn verify(&self, key: &str, signed: &SignedVote) -> Result<(), Cause> {
        PasskeyVerifier.verify(key, signed)
    }
}

async fn freeze(gate: &Gate, enrolled_at: &str, flags: u8) -> Result<(), String> {
    let vote = Vote::new(Act::Freeze, gate.overview().await.unwrap().freeze_digest);
    let signed = Device::at(enrolled_at, -8).prove(vote, SITE, flags, |_| {});
    gate.freeze(&signed).await.unwrap().map(drop).map_err(|refusal| refusal.to_string())
}

#[tokio::test]
async fn a_passkey_of_another_gate_casts_no_vote_and_passes_no_audit() {
    let (gate, id) = open_gate(PasskeyVerifier).await;
    assert!(freeze(&gate, "staging", 0b101).await.unwrap_err().contains("another gate"));
    freeze(&gate, &id, 0b101).await.unwrap();

    let (gate, _) = open_gate(Lenient).await;
    freeze(&gate, "staging", 0b101).await.unwrap();
    let audit = Audit::new().verifier(PasskeyVerifier).store(&gate).await;
    assert!(audit.unwrap_err().to_string().contains("another gate"));
}

#[tokio::test]
async fn backup_flags_that_disagree_stop_a_new_vote_and_no_audit() {
    let (gate, id) = open_gate(PasskeyVerifier).await;
    assert!(freeze(&gate, &id, 0b1_0101).await.unwrap_err().contains("backed up"));

    let (gate, id) = open_gate(Lenient).await;
    freeze(&gate, &id, 0b1_0101).await.unwrap();
    Audit::new().verifier(PasskeyVerifier).store(&gate).await.unwrap();
}
