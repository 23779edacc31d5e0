//! Reads RE2's syntax, and writes the same meaning in the syntax of the `regex` crate.
//!
//! The two look alike and differ in many places. So nothing is passed through: every literal is
//! written as its code point, and every class is spelt out.

use regex_syntax::{ParserBuilder, hir::Hir};

const MAX_REPEAT: u32 = 1_000;
const MAX_NESTING: u32 = 100;
const CODE_POINTS: usize = 0x11_0000;
/// Of copying one of Unicode's tables, and merging it with another.
const TABLE_STEPS: usize = 10_000;

const POSIX_CLASSES: [&str; 14] = [
    "alnum", "alpha", "ascii", "blank", "cntrl", "digit", "graph", "lower", "print", "punct",
    "space", "upper", "word", "xdigit",
];
const CATEGORIES: [&str; 34] = [
    "Cc", "Cf", "Co", "L", "Ll", "Lm", "Lo", "Lt", "Lu", "M", "Mc", "Me", "Mn", "N", "Nd", "Nl",
    "No", "P", "Pc", "Pd", "Pe", "Pf", "Pi", "Po", "Ps", "S", "Sc", "Sk", "Sm", "So", "Z", "Zl",
    "Zp", "Zs",
];

#[derive(Default)]
pub(super) struct Translation {
    text: String,
    tables: usize,
    ignores_case: bool,
    /// At most how many code points its classes name. Ignoring case visits each.
    breadth: usize,
}

impl Translation {
    /// What [`parse`](Self::parse) costs, beyond reading the text.
    pub(super) fn steps(&self) -> usize {
        let folding = if self.ignores_case { self.breadth } else { 0 };
        self.tables.saturating_mul(TABLE_STEPS).saturating_add(folding)
    }

    pub(super) fn parse(&self) -> Result<Hir, String> {
        let mut parser = ParserBuilder::new().nest_limit(MAX_NESTING).build();
        parser.parse(&self.text).map_err(|error| match error {
            regex_syntax::Error::Parse(error) => error.kind().to_string(),
            regex_syntax::Error::Translate(error) => error.kind().to_string(),
            other => other.to_string(),
        })
    }
}

pub(super) fn translate(source: &str) -> Result<Translation, String> {
    let mut reader = Reader {
        rest: source,
        out: Translation::default(),
        last: Last::Nothing,
        copies: 1,
        outer_copies: Vec::new(),
    };
    while let Some(next) = reader.take() {
        reader.item(next)?;
    }
    Ok(reader.out)
}

/// What a repetition would apply to.
#[derive(Clone, Copy)]
enum Last {
    Nothing,
    /// With the most copies that counted repetitions make of anything in it.
    Item(u32),
    Repetition,
}

struct Reader<'a> {
    rest: &'a str,
    out: Translation,
    last: Last,
    /// The most copies of anything in the open group, and in those around it.
    copies: u32,
    outer_copies: Vec<u32>,
}

impl<'a> Reader<'a> {
    fn take(&mut self) -> Option<char> {
        let mut chars = self.rest.chars();
        let next = chars.next()?;
        self.rest = chars.as_str();
        Some(next)
    }

    fn skip(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    /// Takes what comes before `end`, and `end` too.
    fn until(&mut self, end: &str) -> Option<&'a str> {
        let (before, rest) = self.rest.split_once(end)?;
        self.rest = rest;
        Some(before)
    }

    fn write(&mut self, text: &str) {
        self.out.text.push_str(text);
    }

    fn write_char(&mut self, literal: char) {
        self.write(&format!(r"\x{{{:x}}}", u32::from(literal)));
    }

    fn item(&mut self, first: char) -> Result<(), String> {
        match first {
            '*' | '+' | '?' => return self.repeat(&first.to_string(), 1),
            '{' => match self.counts() {
                Some((min, max)) => return self.repeat_counted(min, max),
                None => self.write_char('{'),
            },
            '(' => return self.open_group(),
            ')' => return self.close_group(),
            '|' => {
                self.write("|");
                self.last = Last::Nothing;
                return Ok(());
            }
            '\\' if self.skip("Q") => {
                let quoted = self.until(r"\E").unwrap_or_else(|| std::mem::take(&mut self.rest));
                if quoted.is_empty() {
                    return Ok(());
                }
                quoted.chars().for_each(|literal| self.write_char(literal));
            }
            '\\' => self.escape()?,
            '[' => self.class()?,
            '.' | '^' | '$' => self.out.text.push(first),
            literal => self.write_char(literal),
        }
        self.last = Last::Item(1);
        Ok(())
    }

    /// The rest of `{n}`, `{n,}` or `{n,m}`. After anything else, the brace stands for itself.
    fn counts(&mut self) -> Option<(u32, Option<u32>)> {
        let number = |digits: &str| {
            let is_plain = digits == "0" || !digits.starts_with('0');
            digits.parse::<u32>().ok().filter(|_| is_plain)
        };
        let length = self.rest.find(|it: char| !it.is_ascii_digit() && it != ',')?;
        let (inside, rest) = self.rest.split_at(length);
        let counts = match inside.split_once(',') {
            None => (number(inside)?, number(inside)),
            Some((min, "")) => (number(min)?, None),
            Some((min, max)) => (number(min)?, Some(number(max)?)),
        };
        self.rest = rest.strip_prefix('}')?;
        Some(counts)
    }

    fn repeat_counted(&mut self, min: u32, max: Option<u32>) -> Result<(), String> {
        match max {
            Some(max) => self.repeat(&format!("{{{min},{max}}}"), max),
            None => self.repeat(&format!("{{{min},}}"), min),
        }
    }

    fn repeat(&mut self, operator: &str, count: u32) -> Result<(), String> {
        let copies = match self.last {
            Last::Item(copies) => copies.saturating_mul(count.max(1)),
            Last::Nothing => return Err(format!("{operator} has nothing to repeat")),
            Last::Repetition => return Err(format!("{operator} follows another repetition")),
        };
        if copies > MAX_REPEAT {
            return Err("it repeats something more than 1,000 times".into());
        }
        self.copies = self.copies.max(copies);
        self.write(operator);
        if self.skip("?") {
            self.write("?");
        }
        self.last = Last::Repetition;
        Ok(())
    }

    fn open_group(&mut self) -> Result<(), String> {
        self.last = Last::Nothing;
        if ["?=", "?!", "?<=", "?<!"].iter().any(|look| self.rest.starts_with(look)) {
            return Err("it looks ahead or behind".into());
        }
        if self.skip("?P<") || self.skip("?<") {
            let is_word = |it: char| it.is_ascii_alphanumeric() || it == '_';
            let name = self.until(">").filter(|name| !name.is_empty() && name.chars().all(is_word));
            let name = name.ok_or("a group's name has letters, digits and underscores")?;
            let lead = if name.starts_with(|it: char| it.is_ascii_digit()) { "_." } else { "" };
            self.write(&format!("(?P<{lead}{name}>"));
        } else if self.skip("?") {
            let length = self.rest.find(|it| !"imsU-".contains(it)).unwrap_or(self.rest.len());
            let (flags, rest) = self.rest.split_at(length);
            self.rest = rest;
            self.out.ignores_case |= flags.contains('i');
            if self.skip(")") {
                self.write(&format!("(?{flags})"));
                return Ok(());
            }
            if !self.skip(":") {
                return Err("the only flags are i, m, s and U".into());
            }
            self.write(&format!("(?{flags}:"));
        } else {
            self.write("(");
        }
        self.outer_copies.push(std::mem::replace(&mut self.copies, 1));
        Ok(())
    }

    fn close_group(&mut self) -> Result<(), String> {
        let outer = self.outer_copies.pop().ok_or("a ) closes no group")?;
        self.write(")");
        self.last = Last::Item(self.copies);
        self.copies = self.copies.max(outer);
        Ok(())
    }

    /// What follows a backslash, outside brackets.
    fn escape(&mut self) -> Result<(), String> {
        for (name, assertion) in
            [("A", r"\A"), ("z", r"\z"), ("b", r"(?-u:\b)"), ("B", r"(?-u:\B)")]
        {
            if self.skip(name) {
                self.write(assertion);
                return Ok(());
            }
        }
        if !self.named_class()? {
            let literal = self.escaped_char()?;
            self.write_char(literal);
        }
        Ok(())
    }

    /// Whether the backslash that was just taken begins a class such as `\d` or `\p{Greek}`.
    fn named_class(&mut self) -> Result<bool, String> {
        let Some(letter) = self.rest.chars().next().filter(|it| "dDsSwWpP".contains(*it)) else {
            return Ok(false);
        };
        self.take();
        let mut is_negated = letter.is_ascii_uppercase();
        let members = match letter.to_ascii_lowercase() {
            'd' => "0-9".into(),
            's' => r"\t\n\f\r ".into(),
            'w' => "0-9A-Za-z_".into(),
            _ => {
                let name = match self.take() {
                    Some('{') => {
                        is_negated ^= self.skip("^");
                        self.until("}").map(String::from)
                    }
                    letter => letter.map(String::from),
                };
                self.out.tables += 1;
                self.widen(CODE_POINTS);
                unicode_class(&name.ok_or(r"\p needs a name")?)?
            }
        };
        self.write_class(is_negated, &members);
        Ok(true)
    }

    fn write_class(&mut self, is_negated: bool, members: &str) {
        self.widen(if is_negated { CODE_POINTS } else { 128 });
        self.write(&format!("[{}{members}]", if is_negated { "^" } else { "" }));
    }

    fn widen(&mut self, code_points: usize) {
        self.out.breadth = self.out.breadth.saturating_add(code_points);
    }

    /// The character that the backslash just taken stands for.
    fn escaped_char(&mut self) -> Result<char, String> {
        let is_octal = |it: char| it.is_digit(8);
        let first = self.take().ok_or(r"it ends in a \")?;
        match first {
            'a' => Ok('\x07'),
            'f' => Ok('\x0c'),
            'n' => Ok('\n'),
            'r' => Ok('\r'),
            't' => Ok('\t'),
            'v' => Ok('\x0b'),
            '1'..='9' if !is_octal(first) || !self.rest.starts_with(is_octal) => {
                Err(format!(r"\{first} refers back to a group"))
            }
            '0'..='7' => {
                let mut digits = String::from(first);
                while digits.len() < 3 && self.rest.starts_with(is_octal) {
                    digits.extend(self.take());
                }
                code_point(&digits, 8).ok_or_else(|| "an octal escape names no character".into())
            }
            'x' => {
                let digits = match self.skip("{") {
                    true => self.until("}").map(String::from),
                    false => self.take().zip(self.take()).map(|(a, b)| String::from_iter([a, b])),
                };
                digits.and_then(|digits| code_point(&digits, 16)).ok_or_else(|| {
                    r"\x needs two hexadecimal digits, or a character's code in braces".into()
                })
            }
            sign if sign.is_ascii() && !sign.is_ascii_alphanumeric() => Ok(sign),
            other => Err(format!(r"there is no escape \{other}")),
        }
    }

    /// The rest of a class in brackets. Inside, `[`, `&&`, `--` and `~~` are no operators.
    fn class(&mut self) -> Result<(), String> {
        let opening = if self.skip("^") { "[^" } else { "[" };
        self.write(opening);
        // A bracket that comes first is a member.
        self.class_member()?;
        while !self.skip("]") {
            self.class_member()?;
        }
        self.write("]");
        Ok(())
    }

    fn class_member(&mut self) -> Result<(), String> {
        if let Some((name, rest)) = self.rest.strip_prefix("[:").and_then(|it| it.split_once(":]"))
        {
            let positive = name.strip_prefix('^').unwrap_or(name);
            if !POSIX_CLASSES.contains(&positive) {
                return Err(format!("there is no class [:{name:.20}:]"));
            }
            self.rest = rest;
            self.write_class(positive != name, &format!("[:{positive}:]"));
            return Ok(());
        }
        let start = self.rest;
        if self.skip("\\") && self.named_class()? {
            return Ok(());
        }
        self.rest = start;
        let low = self.class_char()?;
        self.write_char(low);
        if !self.rest.starts_with("-]") && self.skip("-") {
            let high = self.class_char()?;
            self.write("-");
            self.write_char(high);
            self.widen((high as usize).saturating_sub(low as usize));
        }
        Ok(())
    }

    fn class_char(&mut self) -> Result<char, String> {
        match self.take().ok_or("a [ is never closed")? {
            '\\' => self.escaped_char(),
            literal => Ok(literal),
        }
    }
}

fn code_point(digits: &str, radix: u32) -> Option<char> {
    let code = u32::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))?;
    char::from_u32(code)
}

/// RE2 knows the general categories and the scripts, and no other property.
fn unicode_class(name: &str) -> Result<String, String> {
    let could_be_script = name.starts_with(|it: char| it.is_ascii_uppercase())
        && name.chars().all(|it| it.is_ascii_alphabetic() || it == '_');
    match name {
        "Any" => Ok(r"\p{Any}".into()),
        // Without the unassigned code points. No string holds a surrogate.
        "C" => Ok(r"\p{Cc}\p{Cf}\p{Co}".into()),
        "Cs" => Ok(r"\P{Any}".into()),
        _ if CATEGORIES.contains(&name) => Ok(format!(r"\p{{gc={name}}}")),
        _ if could_be_script => Ok(format!(r"\p{{sc={name}}}")),
        _ => Err(format!("there is no Unicode category or script {name:.40}")),
    }
}
