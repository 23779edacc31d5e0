//! What the name of a flag, variable, header or parameter says about its value.

use super::is_among;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Name {
    /// `--password`, `API_KEY`: any value is a secret.
    Secret,
    /// `--key`, `auth`: it depends on how the value looks.
    Doubtful,
    /// `--key-file`, `AWS_REGION`: it names a setting.
    Setting,
    Other,
}

/// These count at the end of a longer word too, as in `PGPASSWORD`.
const SECRET_ENDINGS: &str = "password passwd passphrase passcode secret token apikey accesskey \
    secretkey privatekey authkey storepass keypass requirepass sshpass";
const SECRET_WORDS: &str = "pass pwd pw pat authorization cookie bearer jwt";
const DOUBTFUL_WORDS: &str = "key keys auth credential credentials creds sig signature session \
    sessionid jsessionid pin otp salt tokens secrets passwords";
const SECRET_KEYS: &str = "api access secret private account license licence auth app application \
    master signing encryption client service subscription admin shared session functions";
const PLAIN_KEYS: &str = "public pub host cache sort partition primary foreign idempotency object \
    s3 row hash project issue flag config lock kms gpg";
/// `--no-password` takes no value, and `--max-tokens` a number.
const SWITCHES: &str = "no ask prompt use with without show hide skip enable disable require allow \
    print generate rotate reset has is max min num per";
const SETTINGS: &str = "file files path dir directory folder home name names id ids arn ref type \
    kind format method mode scheme env environment var variable stdin fd command cmd helper header \
    field prefix ttl timeout expiry length size limit count budget region zone level host hostname \
    port user username profile version stage tz lang locale encoding namespace endpoint url uri";

impl Name {
    pub(super) fn of(name: &str) -> Self {
        let words = words(name);
        let Some((last, earlier)) = words.split_last() else { return Self::Other };
        let qualifier = earlier.last().copied().unwrap_or_default();
        // Not further in, since `ADMIN_RESET_TOKEN` is a secret.
        let is_switch = earlier.first().is_some_and(|first| is_among(first, SWITCHES))
            || is_among(qualifier, "no max min per");
        let is_key = is_among(last, "key");
        if is_among(last, SETTINGS) || (is_key && is_among(qualifier, PLAIN_KEYS)) {
            Self::Setting
        } else if is_secret(last) || (is_key && is_among(qualifier, SECRET_KEYS)) {
            if is_switch { Self::Doubtful } else { Self::Secret }
        } else if Self::hints_at_secret(name) {
            Self::Doubtful
        } else {
            Self::Other
        }
    }

    /// Whether any of its words could mean a secret, as in `VAULT_SECRET_ID`.
    pub(super) fn hints_at_secret(name: &str) -> bool {
        words(name).iter().any(|word| is_secret(word) || is_among(word, DOUBTFUL_WORDS))
    }

    /// Whether it only turns something on or counts it, as `USE_TOKEN` and `MAX_TOKENS` do.
    pub(super) fn is_switch(name: &str) -> bool {
        words(name)
            .iter()
            .any(|word| is_among(word, SWITCHES) || is_among(word, "enabled disabled"))
    }
}

fn is_secret(word: &str) -> bool {
    let word = word.to_ascii_lowercase();
    is_among(&word, SECRET_WORDS) || SECRET_ENDINGS.split(' ').any(|ending| word.ends_with(ending))
}

/// The words of `--api-key`, `API_KEY_2` or `apiKey`, without a number at the end.
fn words(name: &str) -> Vec<&str> {
    let name = name.trim_end_matches(|c: char| !c.is_ascii_alphabetic());
    let mut words = Vec::new();
    for part in name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|part| !part.is_empty()) {
        let mut start = 0;
        for (at, pair) in part.as_bytes().windows(2).enumerate() {
            if pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase() {
                words.push(&part[start..=at]);
                start = at + 1;
            }
        }
        words.push(&part[start..]);
    }
    words
}
