//! Showing text that somebody else wrote, so that what a person reads is what is there.

use std::borrow::Cow;

/// `text`, with each character that hides, steers or reorders written as an escape such as
/// `\u{202e}`: controls and line breaks, direction marks, zero-width and other invisible characters.
pub fn visible(text: &str) -> Cow<'_, str> {
    escape(text, |c, out| out.extend(c.escape_default()))
}

/// Compact JSON with those characters as `\uXXXX`. It means the same, and is safe on a terminal.
pub fn visible_json(json: &str) -> Cow<'_, str> {
    escape(json, |c, out| {
        out.extend(c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")))
    })
}

fn escape(text: &str, spell: impl Fn(char, &mut String)) -> Cow<'_, str> {
    if !text.contains(is_hidden) {
        return text.into();
    }
    let mut out = String::new();
    text.chars().for_each(|c| if is_hidden(c) { spell(c, &mut out) } else { out.push(c) });
    out.into()
}

pub(crate) fn is_hidden(c: char) -> bool {
    match c {
        ' '..='~' => false,
        // Letters and marks that draw nothing: joiners, fillers, variation selectors, the blank Braille cell.
        '\u{34f}'
        | '\u{115f}'
        | '\u{1160}'
        | '\u{17b4}'
        | '\u{17b5}'
        | '\u{180b}'..='\u{180f}'
        | '\u{2800}'
        | '\u{3164}' => true,
        '\u{fe00}'..='\u{fe0f}' | '\u{ffa0}' | '\u{e0100}'..='\u{e01ef}' => true,
        // The standard library knows the rest. After a letter, it leaves accents alone.
        _ => String::from_iter(['a', c]).escape_debug().nth(1) != Some(c),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_hides_is_escaped_and_what_reads_is_not() {
        let plain = "Zoë, Zoe\u{308}, 東京, हिन्दी, שלום, 🙂, \"quoted\" a\\b";
        assert_eq!(visible(plain), plain);
        assert_eq!(visible("a\u{202e}b\u{200b}\x1b[2J\r\n"), r"a\u{202e}b\u{200b}\u{1b}[2J\r\n");
        for hidden in "\0\u{7f}\u{85}\u{9b}\u{a0}\u{ad}\u{61c}\u{200d}\u{2028}\u{2066}\u{2060}\u{3164}\u{fe0f}\u{feff}\u{e0041}\u{e0100}".chars() {
            let json = serde_json::to_string(&hidden).unwrap();
            assert!(visible(&hidden.to_string()).bytes().all(|byte| byte.is_ascii_graphic()), "{hidden:?}");
            assert!(visible_json(&json).bytes().all(|byte| byte.is_ascii_graphic()), "{hidden:?}");
            assert_eq!(serde_json::from_str::<char>(&visible_json(&json)).unwrap(), hidden);
        }
    }
}
