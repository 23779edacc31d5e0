//! The secrets that a URL holds by position. Those of its query have names, and are found by them.

use std::ops::Range;

use percent_encoding::percent_decode_str;

use super::{
    is_among,
    names::Name,
    run_of,
    values::{has_random_piece, is_random, is_reference, is_secret},
};

/// The secrets in `rest`, which is what follows `scheme://`.
pub(super) fn find(scheme: &str, rest: &str) -> Vec<Range<usize>> {
    let is_web = is_among(scheme, "http https ws wss");
    let mut found = Vec::new();
    let mut host = 0;
    if let Some(end) = end_of_credentials(rest, is_web) {
        let (user, password) = rest[..end].split_once(':').unwrap_or((&rest[..end], ""));
        if user.len() >= 20 && !user.contains(['@', '%', '.']) && is_secret(Name::Doubtful, user) {
            found.push(0..user.len());
        }
        if !password.is_empty() && !is_reference(password) {
            found.push(user.len() + 1..end);
        }
        host = end + 1;
    }
    if is_web {
        found.extend(tokens_in_path(rest, host));
    }
    found
}

/// Where the `@` before the host is. People leave `/`, `#` and `@` unescaped in a password.
fn end_of_credentials(rest: &str, is_web: bool) -> Option<usize> {
    let authority = &rest[..run_of(rest, |c| !"/?#".contains(c))];
    let mut end = authority.rfind('@').or_else(|| rest.find('@'))?;
    let is_in_authority = end < authority.len();
    let Some((user, password)) = rest[..end].split_once(':') else {
        return is_in_authority.then_some(end);
    };
    let after_port = password.trim_start_matches(|c: char| c.is_ascii_digit());
    let is_port = match is_in_authority {
        true => after_port.starts_with(';') && after_port.contains('='),
        false => {
            after_port.len() < password.len() && after_port.starts_with(['/', '?', '#', ';', ','])
        }
    };
    let is_image = rest[end..].starts_with("@sha256:");
    if is_port || is_image || user.contains(['/', '?', '#', '[', ';']) {
        return None;
    }
    if !is_web {
        // An `@` after `?name=` is in an option.
        let options = rest[end..].find(['?', ';']).map_or(rest.len(), |at| end + at);
        let first_value = options + run_of(&rest[options..], |c| c != '=');
        end = rest[..first_value].rfind('@').unwrap_or(end);
    }
    Some(end)
}

fn tokens_in_path(rest: &str, host: usize) -> Vec<Range<usize>> {
    let address = &rest[host..host + run_of(&rest[host..], |c| !"?#".contains(c))];
    let mut found = Vec::new();
    let mut is_webhook = false;
    let mut previous = "";
    let mut start = host;
    for segment in address.split('/') {
        // In a script, `;` or `)` may follow with no space.
        let token =
            &segment[..run_of(segment, |c| c.is_ascii_alphanumeric() || "-_.~:%+=".contains(c))];
        let decoded = percent_decode_str(token).decode_utf8_lossy();
        let is_token = is_random(&decoded)
            || (is_webhook && has_random_piece(&decoded))
            || (is_among(previous, "token secret apikey") && is_secret(Name::Doubtful, &decoded));
        if is_token && start > host {
            found.push(start..start + token.len());
        }
        is_webhook |= segment.to_ascii_lowercase().contains("hook");
        previous = segment;
        start += segment.len() + 1;
    }
    found
}
