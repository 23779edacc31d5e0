//! What a value's own looks say about it.

use super::{is_among, names::Name, run_of};

/// Nothing but a token begins like this.
const SURE_PREFIXES: &str = "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat- glrt- gldt- glsa_ xoxb- \
    xoxp- xoxa- xoxr- xoxs- sk_live_ sk_test_ rk_live_ rk_test_ whsec_ sk-ant- sk-proj- ya29. \
    dop_v1_ shpat_ shpss_ lin_api_ tskey- dckr_pat_ sntrys_ AGE-SECRET-KEY-";
/// Ordinary words begin like this too, so the rest must look random.
const LIKELY_PREFIXES: &str = "sk- xapp- npm_ pypi- hf_ hvs. ntn_ sbp_ gsk_ SG. AKIA ASIA AIza eyJ";
/// They say where a secret is to be found, in a shell, a template or a program.
const REFERENCES: &str =
    "${ $( ` {{ env: file: op:// os.environ os.getenv process.env sys.argv ENV[ getenv(";
const FILE_ENDINGS: &str = "pem key crt pub p12 pfx jks gpg json yaml yml toml ini conf env txt";
const AUTH_SCHEMES: &str = "bearer basic token bot digest apikey key oauth negotiate";

/// Whether `value` is a secret, given the name that it goes by.
pub(super) fn is_secret(name: Name, value: &str) -> bool {
    let is_harmless = is_reference(value)
        || is_path(value)
        || is_among(value, "true false yes no on off none null")
        || value.trim_matches(['"', '\'', '\\', '.', '*', ' ', '-']).is_empty();
    match name {
        Name::Secret => !is_harmless,
        Name::Doubtful => !is_harmless && !value.contains("://") && is_unlike_a_setting(value),
        Name::Setting | Name::Other => false,
    }
}

fn is_unlike_a_setting(value: &str) -> bool {
    let digits = value.bytes().filter(u8::is_ascii_digit).count();
    let is_one_word = !value.contains([' ', '/', '.', '{']);
    let has_letters = value.contains(|c: char| c.is_ascii_alphabetic());
    is_random(value) || (is_one_word && has_letters && digits >= 3 && value.len() >= 8)
}

/// Whether `text` begins with something that stands for a value, such as `$TOKEN`.
pub(super) fn is_reference(text: &str) -> bool {
    let text = text.trim_start_matches(['"', '\'', '\\']);
    if REFERENCES.split(' ').any(|start| text.starts_with(start)) {
        return true;
    }
    let Some((sign, rest)) = text.split_at_checked(1) else { return false };
    let (name, after) = rest.split_at(run_of(rest, |c| c.is_ascii_alphanumeric() || c == '_'));
    let is_whole = after.chars().next().is_none_or(|c| " \n\0/:.,;@&|)\"'\\$".contains(c));
    let is_name = match name.as_bytes() {
        [] => false,
        [first, _, ..] if first.is_ascii_digit() => false,
        _ => !is_mixed_case(name),
    };
    match sign {
        "$" => is_name && is_whole,
        "%" => (name == "s" && is_whole) || (is_name && name.len() > 2 && after.starts_with('%')),
        "{" => is_name && after.starts_with('}') && !name.contains(|c: char| c.is_ascii_digit()),
        "<" => is_name && after.starts_with('>'),
        _ => false,
    }
}

pub(super) fn is_path(value: &str) -> bool {
    let has_root = ["/", "./", "../", "~/", "@/", "@./"].iter().any(|it| value.starts_with(it));
    let has_ending = value.rsplit_once('.').is_some_and(|(_, it)| is_among(it, FILE_ENDINGS));
    // One key in Base64 out of 64 begins with a slash.
    has_ending || (has_root && !value.contains(['+', '=']) && !is_random(value))
}

/// The length of the `Bearer ` that `text` begins with, or of another such word; otherwise 0.
pub(super) fn auth_scheme(text: &str) -> usize {
    let (word, rest) = text.split_at(run_of(text, |c| c.is_ascii_alphabetic()));
    let spaces = run_of(rest, |c| c == ' ');
    if spaces > 0 && is_among(word, AUTH_SCHEMES) { word.len() + spaces } else { 0 }
}

/// Whether it is a token of a service whose tokens can be told by how they begin.
pub(super) fn is_known_token(word: &str) -> bool {
    let rest_after = |list: &str| list.split(' ').find_map(|prefix| word.strip_prefix(prefix));
    let looks_random = |piece: &str| {
        piece.len() >= 20 || (piece.len() >= 12 && piece.contains(|c: char| c.is_ascii_digit()))
    };
    rest_after(SURE_PREFIXES).is_some_and(|rest| rest.len() >= 8 && !is_path(rest))
        || rest_after(LIKELY_PREFIXES)
            .is_some_and(|rest| pieces(rest).any(looks_random) || is_random(rest))
}

/// Whether it looks drawn at random, and is no id: a UUID, a ULID or hex is none of this.
pub(super) fn is_random(value: &str) -> bool {
    let pieces = Vec::from_iter(pieces(value).filter(|piece| !is_hex(piece)));
    let joined = pieces.join("-");
    let is_long = match is_mixed_case(&joined) {
        true => joined.len() >= 20 && pieces.iter().any(|piece| piece.len() >= 10),
        false => pieces.iter().any(|piece| piece.len() >= 28),
    };
    is_long && turns(&joined) >= 4 && !is_wordy(&joined)
}

/// Less is asked of a value where a token is to be expected, as in a webhook's path.
pub(super) fn has_random_piece(value: &str) -> bool {
    pieces(value)
        .any(|piece| piece.len() >= 20 && !is_hex(piece) && (turns(piece) >= 6 || !is_wordy(piece)))
}

fn pieces(value: &str) -> impl Iterator<Item = &str> {
    value.split(|c: char| !c.is_ascii_alphanumeric())
}

fn is_hex(piece: &str) -> bool {
    piece.trim_start_matches("0x").bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn is_mixed_case(text: &str) -> bool {
    text.contains(|c: char| c.is_ascii_lowercase())
        && text.contains(|c: char| c.is_ascii_uppercase())
}

/// How often it goes between letters and digits, or from a small letter to a capital.
fn turns(text: &str) -> usize {
    let is_turn = |from: u8, to: u8| {
        (from.is_ascii_lowercase() && to.is_ascii_uppercase())
            || (from.is_ascii_alphabetic() && to.is_ascii_digit())
            || (from.is_ascii_digit() && to.is_ascii_alphabetic())
    };
    text.as_bytes().windows(2).filter(|pair| is_turn(pair[0], pair[1])).count()
}

/// Whether most of its letters and digits are in words that could be spoken, as in `getUserByIdV2`.
fn is_wordy(text: &str) -> bool {
    let mut in_words = 0;
    let mut rest = text;
    while let Some(start) = rest.find(|c: char| c.is_ascii_alphabetic()) {
        let length = 1 + run_of(&rest[start + 1..], |c| c.is_ascii_lowercase());
        let word = &rest[start..start + length];
        let vowels = word.matches(|c| "aeiouyAEIOU".contains(c)).count();
        if (2..=14).contains(&length) && vowels * 5 >= length {
            in_words += length;
        }
        rest = &rest[start + length..];
    }
    in_words * 10 >= text.bytes().filter(u8::is_ascii_alphanumeric).count() * 7
}
