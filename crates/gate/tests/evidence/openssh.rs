//! Keys in the forms that OpenSSH writes. The end-to-end suites run `ssh-keygen` itself.

use pawl_gate::ssh::{PublicKey, SshError};

use super::*;

#[test]
fn a_public_key_has_one_spelling_however_it_was_saved() {
    let public = key("lead").public_key();
    for saved in [
        format!("{public}\r\n"),
        format!("{public} zoë@laptop\n"),
        format!("  {public} two words "),
    ] {
        assert_eq!(saved.parse::<PublicKey>().unwrap().to_string(), public.to_string());
    }
    let fault = |text: String| text.parse::<PublicKey>().unwrap_err().to_string();
    assert!(fault(key("lead").to_openssh().unwrap()).contains("private key"));
    assert!(fault(format!("{public}\n{public}\n")).contains("several lines"));
}

#[test]
fn a_private_key_reads_back_and_never_prints() {
    let text = key("lead").to_openssh().unwrap();
    for saved in [text.clone(), text.replace('\n', "\r\n"), text.trim_end().into()] {
        assert_eq!(
            PrivateKey::from_openssh(&saved).unwrap().public_key(),
            key("lead").public_key()
        );
    }
    assert_eq!(
        format!("{:?}", key("lead")),
        format!("PrivateKey({:?})", key("lead").public_key().fingerprint())
    );
}

#[test]
fn a_signature_from_elsewhere_is_verified_before_it_is_used() {
    let mut wire = b"\0\0\0\x0bssh-ed25519\0\0\0\x40".to_vec();
    wire.extend([7; 64]);
    let signed =
        key("lead").public_key().sign_with("pawl-vote", b"message", |_, _| Ok::<_, SshError>(wire));
    assert!(signed.unwrap_err().to_string().contains("does not verify"));
}
