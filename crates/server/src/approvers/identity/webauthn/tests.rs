use serde_json::{Value, json};

use super::{super::text, *};

const SITE: &str = "pawl.example.com";
const NEW: u8 = PRESENT_AND_VERIFIED | HAS_CREDENTIAL;

/// A SubjectPublicKeyInfo that OpenSSL wrote. Its modulus is the 256 bytes from the 34th.
const RSA_KEY: &str = "\
    MIIBIjANBgkqhkiG9w0BAQEFAAOCAQ8AMIIBCgKCAQEApkcEW0okPAWvSeUIJPQum5XdnUWko3HJ-xBP1nTWNvX4OKGiWWJE\
    v14MSiUZ-rFO7BkOBfdQ9A9hK8T_vbIIbURZjpsF3ngipWIQkVWvizH4K7r-jaw19REnsrg83cW8dnR5MDem6HOgj38mFsR3\
    77yCq3vB4jXjzXMEWQVYpNoReIUlkEOdrEEw3lAdBTITVOSM_GfrUakGdBsJA-MNyQRBZsiin70y3-1szTKTXCTWytTnegEl\
    bTSu00PUImnxf_F83c4WFsbAvTQW8dBssPFd4xIDH_hxIlWfUpAM96-th4Rg6BWhbD7B0EhCASRvi82gGZkimUqN78_ph12y\
    8QIDAQAB";

fn decoded(text: &str) -> Vec<u8> {
    Bytes::try_from(text.to_owned()).unwrap().0
}

/// A CBOR byte string.
fn string(bytes: &[u8]) -> Vec<u8> {
    [&[0x59][..], &(bytes.len() as u16).to_be_bytes(), bytes].concat()
}

fn ed25519() -> Vec<u8> {
    [&b"\xa4\x01\x01\x03\x27\x20\x06\x21"[..], &string(&[5; 32])].concat()
}

fn es256(curve: u8, x: &[u8]) -> Vec<u8> {
    [&b"\xa5\x01\x02\x03\x26\x20"[..], &[curve, 0x21], &string(x), &[0x22], &string(&[6; 32])]
        .concat()
}

fn rs256(modulus: &[u8]) -> Vec<u8> {
    [&b"\xa4\x01\x03\x03\x39\x01\x00\x20"[..], &string(modulus), b"\x21\x43\x01\x00\x01"].concat()
}

/// With the counter 7 and the id `id`.
fn data(flags: u8, key: &[u8]) -> Vec<u8> {
    let site = Digest::of_bytes(SITE.as_bytes());
    [&site.as_bytes()[..], &[flags, 0, 0, 0, 7], &[0; 16], b"\0\x02id", key].concat()
}

fn object(statement: &[u8], data: &[u8]) -> Vec<u8> {
    [b"\xa3\x63fmt\x64none\x67attStmt", statement, b"\x68authData", &string(data)].concat()
}

fn client() -> Value {
    json!({ "type": "webauthn.create", "challenge": "", "origin": format!("https://{SITE}") })
}

fn send(client: &Value, mut creation: Value) -> Checked<Created> {
    creation["client_data"] = text(client.to_string().as_bytes()).into();
    serde_json::from_value::<Creation>(creation).unwrap().check(SITE)
}

fn attest(object: &[u8]) -> Checked<Created> {
    send(&client(), json!({ "attestation_object": text(object) }))
}

fn create(flags: u8, key: &[u8]) -> Checked<Created> {
    attest(&object(b"\xa0", &data(flags, key)))
}

#[test]
fn the_key_is_read_from_the_attestation_object_and_stored_as_a_browser_would_give_it() {
    let rsa = decoded(RSA_KEY);
    let p_256 = [decoded("MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAE"), vec![5; 32], vec![6; 32]];
    for (cose, algorithm, info) in [
        (es256(1, &[5; 32]), ES256, p_256.concat()),
        (ed25519(), ED25519, [decoded("MCowBQYDK2VwAyEA"), vec![5; 32]].concat()),
        (rs256(&rsa[33..289]), RS256, rsa.clone()),
        (rs256(&rsa[32..289]), RS256, rsa.clone()),
    ] {
        let id = Bytes(b"id".into());
        let expected = Credential { id, site: SITE.into(), algorithm, public_key: Bytes(info) };
        assert_eq!(create(NEW, &cose).unwrap().credential, expected);

        let extended = [&cose[..], b"\xa1\x6bcredProtect\x02"].concat();
        let packed = b"\xa2\x63alg\x26\x63x5c\x82\x41a\xc1\xf5";
        let created = attest(&object(packed, &data(NEW | HAS_EXTENSIONS, &extended)));
        assert_eq!(created.unwrap().credential, expected);

        let extracted = json!({
            "authenticator_data": text(&data(NEW, &cose)),
            "algorithm": algorithm,
            "public_key": expected.public_key,
        });
        assert_eq!(send(&client(), extracted).unwrap().credential, expected);
    }
}

#[test]
fn a_key_that_could_never_sign_is_refused_with_the_cause() {
    for (flags, key, why) in [
        (NEW, es256(2, &[5; 32]), "P-256"),
        (NEW, es256(1, &[5; 31]), "P-256"),
        (NEW, rs256(&[0xff; 128]), "2,048 to 8,192"),
        (NEW, rs256(&[0xff; 1_025]), "2,048 to 8,192"),
        (NEW, b"\xa1\x03\x38\x22".into(), "not ES256"),
        (NEW, b"\xa2\x03\x26\x03\x27".into(), "cannot be read"),
        (NEW, [ed25519(), vec![0xa0]].concat(), "as its flags say"),
        (NEW | HAS_EXTENSIONS, ed25519(), "as its flags say"),
        (PRESENT_AND_VERIFIED, ed25519(), "no credential"),
    ] {
        assert!(create(flags, &key).err().unwrap().contains(why), "{why}");
    }
}

#[test]
fn an_attestation_object_that_is_cut_short_or_lies_about_lengths_is_refused() {
    let whole = data(NEW, &ed25519());
    let good = object(b"\xa0", &whole);
    assert!((0..good.len()).all(|length| attest(&good[..length]).is_err()));
    assert!((0..whole.len()).all(|length| attest(&object(b"\xa0", &whole[..length])).is_err()));
    assert!(attest(&[&good[..], &[0]].concat()).is_err());
    for kind in [0x5b, 0x7b, 0x9b, 0xbb] {
        let huge = [&[kind][..], &[0xff; 8]].concat();
        assert!(attest(&object(&huge.repeat(3), &whole)).is_err());
    }
    assert!(attest(&object(b"\xbf\xff", &whole)).is_err());
    let deep = [vec![0x81; 150_000], vec![0]].concat();
    assert!(attest(&object(&deep, &whole)).is_ok());
}

#[test]
fn a_creation_gives_its_counter_and_needs_backup_flags_that_agree() {
    for (flags, is_backup_eligible) in
        [(0, false), (BACKUP_ELIGIBLE, true), (BACKUP_ELIGIBLE | BACKED_UP, true)]
    {
        let state = create(NEW | flags, &ed25519()).unwrap().state;
        assert_eq!(state, State { counter: 7, is_backup_eligible });
    }
    assert!(create(NEW | BACKED_UP, &ed25519()).err().unwrap().contains("backed up"));
}

#[test]
fn a_creation_in_a_frame_is_refused_whichever_member_says_so() {
    let creation = json!({ "attestation_object": text(&object(b"\xa0", &data(NEW, &ed25519()))) });
    for (member, value) in [("crossOrigin", json!(true)), ("topOrigin", json!("https://a.example"))]
    {
        let mut client = client();
        client[member] = value;
        assert_eq!(send(&client, creation.clone()).err(), Some(FRAMED));
    }
}
