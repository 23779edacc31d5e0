//! Where a shell's words begin and end. A reader of `.env` goes by lines, and a shell does not.

use std::ops::Range;

/// The words of `text`, less its comments. One runs on through whatever quote or bracket it opens, and
/// from a here-document or a `$'` to the end of the text.
pub(super) fn words(text: &str) -> impl Iterator<Item = Range<usize>> {
    let bytes = text.as_bytes();
    let mut at = 0;
    std::iter::from_fn(move || {
        loop {
            match *bytes.get(at)? {
                b'#' => at = line_end(bytes, at),
                byte if separates(byte) => at += 1,
                _ => break,
            }
        }
        let start = at;
        at = word_end(bytes, at);
        Some(start..at)
    })
}

fn separates(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\r' | b'\n' | b';' | b'&' | b'|')
}

fn line_end(bytes: &[u8], at: usize) -> usize {
    bytes[at..].iter().position(|byte| *byte == b'\n').map_or(bytes.len(), |length| at + length)
}

fn word_end(bytes: &[u8], mut at: usize) -> usize {
    // What would close each thing that is open, innermost last.
    let mut open = Vec::new();
    while let Some(&byte) = bytes.get(at) {
        let follows = |wanted: u8| at > 0 && bytes[at - 1] == wanted;
        match (open.last(), byte) {
            (None, byte) if separates(byte) => return at,
            (Some(closer), byte) if *closer == byte => drop(open.pop()),
            (Some(b'\''), _) => {}
            (_, b'\\') => at += 1,
            (_, b'`') => open.push(b'`'),
            (_, b'(') if follows(b'$') => open.push(b')'),
            (_, b'{') if follows(b'$') => open.push(b'}'),
            (Some(b'"'), _) => {}
            // Shells differ on where these two end.
            (_, b'<') if follows(b'<') => break,
            (_, b'\'') if follows(b'$') => break,
            (_, b'\'' | b'"') => open.push(byte),
            (_, b'(') => open.push(b')'),
            (Some(b')'), b'#') if separates(bytes[at - 1]) => at = line_end(bytes, at),
            _ => {}
        }
        at += 1;
    }
    bytes.len()
}
