//! Finding the secrets in a command line, whose arguments may be scripts, JSON or connection strings.
//!
//! It knows none of those languages. It goes from word to word, and looks at what follows each.

use std::ops::Range;

use super::{
    is_among,
    names::Name,
    run_of, url,
    values::{auth_scheme, is_known_token, is_random, is_reference, is_secret},
};

/// No argument can hold this.
pub(super) const BETWEEN_ARGUMENTS: &str = "\0";

/// Programs that take a password after a flag of one letter, which means other things elsewhere.
const SHORT_FLAGS: [(&str, &str); 3] =
    [("sshpass login mongosh", "-p"), ("redis-cli valkey-cli", "-a"), ("sqlcmd", "-P")];
/// These take it as `-pPASSWORD`.
const MYSQL: &str = "mysql mysqldump mysqladmin mariadb";
/// For these, `-u a:b` is a user and a group.
const CONTAINERS: &str = "docker podman nerdctl";
/// After these comes `user/password@host`.
const ORACLE: &str = "thin oci sqlplus";

/// The secrets in `text`, in no order. They may overlap.
pub(super) fn find(text: &str) -> Vec<Range<usize>> {
    let mut scanner = Scanner { text, ..Scanner::default() };
    let mut at = 0;
    while let Some(gap) = text[at..].find(is_in_word) {
        let start = at + gap;
        let end = start + run_of(&text[start..], is_in_word);
        scanner.advance(start);
        scanner.word(start..end);
        scanner.previous = &text[start..end];
        at = end.max(scanner.taken);
    }
    scanner.found
}

fn is_in_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || "-_.".contains(c)
}

/// How far a value goes that has no quotes of its own.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Extent {
    /// To the end of its argument, whatever that holds.
    Argument,
    /// As a header's does.
    Line,
    /// As in a connection string, where it may hold spaces.
    Field,
    /// As in a URL's query.
    Parameter,
    /// As in a shell.
    Word,
}

impl Extent {
    fn ends_at(self, rest: &[u8]) -> bool {
        let begins_field = |rest: &[u8]| {
            let name = rest.iter().take_while(|byte| is_in_word(char::from(**byte))).count();
            name > 0 && rest.get(name) == Some(&b'=')
        };
        match (self, rest) {
            (Self::Argument, _) | (_, []) => false,
            (_, [b'\n' | b'\r', ..]) => true,
            (Self::Line, _) => false,
            (Self::Field, [b';'] | [b';', 0 | b' ' | b'"' | b'\'', ..]) => true,
            (Self::Field, [b' ', b'-' | b'.' | b'/' | b'&' | b'|', ..]) => true,
            (Self::Field, [b';', after @ ..]) => {
                after.iter().find(|byte| b"=;\0".contains(byte)) == Some(&b'=')
            }
            (Self::Field, [b' ' | b'&' | b',', after @ ..]) => begins_field(after),
            (Self::Field, _) => false,
            (Self::Parameter, [byte, ..]) => b" \t&#".contains(byte),
            (Self::Word, [byte, ..]) => b" \t;&|<>)".contains(byte),
        }
    }
}

#[derive(Default)]
struct Scanner<'t> {
    text: &'t str,
    found: Vec<Range<usize>>,
    /// The end of the last value that was a secret. No word before it needs a look.
    taken: usize,
    /// The end of the last value that was measured, so that no text is measured over and over.
    measured: usize,
    previous: &'t str,
    /// The last word of this command that gives a flag its meaning.
    program: &'t str,
    /// How far the three below are up to date.
    position: usize,
    argument_start: usize,
    /// Whether this argument follows a `-c`.
    in_script: bool,
    /// After `ssh`, a shell reads even a whole argument, so a command may follow a variable in it.
    is_remote: bool,
    /// The outermost quote that is open in this argument.
    quote: Option<u8>,
}

impl<'t> Scanner<'t> {
    fn advance(&mut self, to: usize) {
        let bytes = self.text.as_bytes();
        while self.position < to {
            match bytes[self.position] {
                0 => {
                    self.in_script = is_script_flag(&self.text[self.argument_start..self.position]);
                    self.argument_start = self.position + 1;
                    self.quote = None;
                }
                b'\\' if bytes.get(self.position + 1) != Some(&0) => self.position += 1,
                quote @ (b'"' | b'\'') if self.quote.is_none() => self.quote = Some(quote),
                quote if self.quote == Some(quote) => self.quote = None,
                b';' | b'|' | b'&' | b'\n' if self.quote.is_none() => self.program = "",
                _ => {}
            }
            self.position += 1;
        }
    }

    fn word(&mut self, at: Range<usize>) {
        let text = self.text;
        let word = &text[at.clone()];
        let after = &text[at.end..];
        if is_known_token(word) {
            self.take(at);
        } else if word == "-----BEGIN" {
            self.private_key(at.start);
        } else if after.starts_with("://") {
            self.url(word, at.end + "://".len());
        } else if !text[..at.start].trim_end_matches('{').ends_with('$') {
            self.note_program(word);
            self.flag(at.clone());
            self.assignment(at.clone());
            self.member(at.clone());
            self.bearer(at.clone());
            self.login(at);
        }
    }

    fn take(&mut self, secret: Range<usize>) {
        self.taken = self.taken.max(secret.end);
        self.found.push(secret);
    }

    fn note_program(&mut self, word: &'t str) {
        // `docker run --name mysql -p3306:3306` and `app login -p profile` give no password.
        if self.previous == "--name" || (word == "login" && !is_among(self.program, CONTAINERS)) {
            return;
        }
        let lists = SHORT_FLAGS.iter().map(|(programs, _)| *programs);
        if lists.chain([MYSQL, CONTAINERS, "curl"]).any(|list| is_among(word, list)) {
            self.program = word;
        } else if word == "ssh" {
            self.program = "";
            self.is_remote = true;
        }
    }

    fn private_key(&mut self, start: usize) {
        let rest = &self.text[start + "-----BEGIN".len()..];
        let label = run_of(rest, |c| c.is_ascii_uppercase() || c == ' ');
        if rest[..label].contains("PRIVATE KEY") && rest[label..].starts_with("-----") {
            let rest = &rest[label + "-----".len()..];
            let body = &rest[..run_of(rest, |c| c != '\0')];
            let length = body.find("-----END").unwrap_or(body.len());
            let start = self.text.len() - rest.len();
            // A script may only be looking for that line.
            if is_random(&body[..length]) {
                self.take(start..start + length);
            }
        }
    }

    fn url(&mut self, scheme: &str, start: usize) {
        let ends = |rest: &[u8]| rest[0].is_ascii_whitespace() || rest.starts_with(b"://");
        let end = self.end_of(start, ends);
        for secret in url::find(scheme, &self.text[start..end]) {
            if !self.is_expanded(start + secret.start) {
                self.found.push(start + secret.start..start + secret.end);
            }
        }
    }

    /// `--password VALUE`, also as two items of a JSON array.
    fn flag(&mut self, at: Range<usize>) {
        let text = self.text;
        let flag = &text[at.clone()];
        let stands_alone =
            at.start == 0 || text[..at.start].ends_with([' ', '\t', '\0', '"', '\'']);
        if !flag.starts_with('-') || !stands_alone {
            return;
        }
        let is_argument = at.start == self.argument_start && !self.in_script;
        let extent = if is_argument { Extent::Argument } else { Extent::Word };
        if flag.starts_with("-p") && is_among(self.program, MYSQL) {
            return self.value(Name::Secret, at.start + "-p".len(), extent);
        }
        if flag.starts_with("-u") && self.program == "curl" && text[at.end..].starts_with(':') {
            return self.user_and_password(at.start + "-u".len(), extent);
        }
        let after = &text[at.end..];
        let (gap, extent) = if after.starts_with('\0') {
            (1, Extent::Argument)
        } else if let Some(rest) = after.strip_prefix("\",") {
            (2 + run_of(rest, |c| c == ' '), Extent::Word)
        } else if after.starts_with('=') && self.takes_user(flag) {
            (1, extent)
        } else {
            (blanks(after), Extent::Word)
        };
        let start = at.end + gap;
        if gap == 0 || is_flag(text[start..].trim_start_matches('"')) {
            return;
        }
        if self.takes_user(flag) {
            self.user_and_password(start, extent);
        }
        let is_short =
            |(programs, short): &(&str, &str)| *short == flag && is_among(self.program, programs);
        let name = if SHORT_FLAGS.iter().any(is_short) { Name::Secret } else { Name::of(flag) };
        self.value(name, start, extent);
    }

    fn takes_user(&self, flag: &str) -> bool {
        let is_cluster = self.program == "curl" && !flag.starts_with("--") && flag.ends_with('u');
        is_cluster || is_among(flag, "-u --user --proxy-user --auth --basic-auth --credentials")
    }

    /// The `user:password` of `-u`. With no password, the user is a key.
    fn user_and_password(&mut self, start: usize, extent: Extent) {
        let both = self.measure(start, extent);
        let Some((user, password)) = self.text[both.clone()].split_once(':') else { return };
        let is_number = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
        let is_group = match self.program {
            "curl" => false,
            program if is_among(program, CONTAINERS) => {
                user == password
                    || is_number(password)
                    || is_among(password, "root users staff wheel nogroup docker")
            }
            _ => user == password || (is_number(user) && is_number(password)),
        };
        let secret = match password {
            "" if self.program == "curl" => both.start..both.start + user.len(),
            _ => both.end - password.len()..both.end,
        };
        // The colon may be that of a URL, or of `${USER:-root}`.
        let is_pair = !password.starts_with("//") && user.contains('{') == user.contains('}');
        if is_pair && !is_group {
            self.judge(Name::Secret, secret);
        }
    }

    /// `NAME=VALUE`, or `name = "VALUE"`.
    fn assignment(&mut self, at: Range<usize>) {
        let text = self.text;
        let Some(value) = text[at.end..].trim_start_matches(' ').strip_prefix('=') else { return };
        let value = value.trim_start_matches(' ');
        let start = text.len() - value.len();
        let is_spaced = start > at.end + 1;
        if value.starts_with('=') || (is_spaced && opening_quote(value).is_none()) {
            return;
        }
        let word = &text[at.clone()];
        let before = &text[..at.start];
        let begins_argument = at.start == self.argument_start;
        let follows_a_field =
            before.trim_end_matches(' ').ends_with([';', '=']) && !self.is_in_shell();
        let is_variable = !word.contains(|c: char| c.is_ascii_lowercase());
        let extent = if before.ends_with(['?', '&', '#']) {
            Extent::Parameter
        } else if is_script_flag(self.previous) || (self.is_remote && is_variable) {
            Extent::Word
        } else if begins_argument && word.starts_with('-') {
            Extent::Argument
        } else if begins_argument || before.ends_with(['"', '\'']) || follows_a_field {
            Extent::Field
        } else {
            Extent::Word
        };
        self.value(Name::of(word), start, extent);
    }

    /// `"name": "VALUE"` in JSON, or `Name: VALUE` in a header or YAML.
    fn member(&mut self, at: Range<usize>) {
        let text = self.text;
        let word = &text[at.clone()];
        let after = &text[at.end..];
        let name_quote = opening_quote(after).unwrap_or_default();
        let Some(rest) = after[name_quote.len()..].trim_start_matches(' ').strip_prefix(':') else {
            return;
        };
        let value = rest.trim_start_matches([' ', '\t']);
        let start = text.len() - value.len();
        if !name_quote.is_empty() {
            let digits = run_of(value, |c| c.is_ascii_digit());
            match opening_quote(value) {
                Some(_) => self.value(Name::of(word), start, Extent::Word),
                None => self.judge(Name::of(word), start..start + digits),
            }
            return;
        }
        // Not `secret:name` in an ARN, `token:latest` in an image, or `bad token: …` in a sentence.
        let before = text[..at.start].trim_end_matches([' ', '\t']);
        let begins_line =
            before.is_empty() || before.ends_with(['\0', '\n', '"', '\'', '=', '{', ',']);
        let is_header = is_among(word, "authorization proxy-authorization")
            || is_among(self.previous, "-H --header")
            || word.starts_with("X-");
        if is_header || (begins_line && value.len() < rest.len()) {
            let is_bare = self.is_in_shell() && !begins_line;
            self.value(Name::of(word), start, if is_bare { Extent::Word } else { Extent::Line });
        }
    }

    /// `Bearer TOKEN`, under any name.
    fn bearer(&mut self, at: Range<usize>) {
        let Some(rest) = self.text[at.end..].strip_prefix(' ') else { return };
        if self.text[at.clone()].eq_ignore_ascii_case("bearer") {
            let token = &rest[..run_of(rest, |c| is_in_word(c) || "~+/=".contains(c))];
            if token.len() >= 16 || token.contains(|c: char| c.is_ascii_digit()) {
                self.judge(Name::Secret, at.end + 1..at.end + 1 + token.len());
            }
        }
    }

    /// `user:password@tcp(host)`, `user:password@host:port`, and Oracle's `thin:user/password@host`.
    fn login(&mut self, at: Range<usize>) {
        let text = self.text;
        if is_among(&text[at.clone()], ORACLE) {
            return;
        }
        let is_oracle = is_among(self.previous, ORACLE);
        let separator = if is_oracle { '/' } else { ':' };
        let Some(rest) = text[at.end..].strip_prefix(separator) else { return };
        let length = run_of(rest, |c| c != separator && !"\0\n \"':".contains(c));
        let Some((password, host)) = rest[..length].rsplit_once('@') else { return };
        let has_port = rest[length..].strip_prefix(':').is_some_and(|port| {
            (2..=5).contains(&run_of(port, |c| c.is_ascii_digit())) && host != "sha256"
        });
        if is_oracle || has_port || host.starts_with("tcp(") || host.starts_with("unix(") {
            self.judge(Name::Secret, at.end + 1..at.end + 1 + password.len());
        }
    }

    /// Takes the value at `start`, if it is a secret under that name.
    fn value(&mut self, name: Name, start: usize, extent: Extent) {
        let is_of_interest = match name {
            Name::Secret => !is_reference(&self.text[start..]),
            Name::Doubtful => start >= self.measured,
            Name::Setting | Name::Other => false,
        };
        if is_of_interest {
            let value = self.measure(start, extent);
            // A value such as `session=$ID` holds only a reference.
            let inner = self.text[value.clone()].split_once('=').map(|(_, inner)| inner);
            if !inner.is_some_and(|inner| inner.starts_with('$') && is_reference(inner)) {
                self.judge(name, value);
            }
        }
    }

    fn judge(&mut self, name: Name, value: Range<usize>) {
        if is_secret(name, &self.text[value.clone()]) && !self.is_expanded(value.start) {
            self.take(value);
        }
    }

    fn is_in_shell(&self) -> bool {
        self.in_script && self.quote.is_none()
    }

    /// Whether a shell will put something else at `start`, however the variable is spelt.
    fn is_expanded(&self, start: usize) -> bool {
        let is_literal = self.quote == Some(b'\'') || self.text[..start].ends_with('\'');
        self.in_script && !is_literal && self.text[start..].starts_with('$')
    }

    /// The value at `start`, without its quotes or a leading `Bearer`.
    fn measure(&mut self, start: usize, extent: Extent) -> Range<usize> {
        self.advance(start);
        let text = self.text;
        let rest = &text[start..];
        let closing = match opening_quote(rest) {
            _ if matches!(extent, Extent::Argument | Extent::Parameter) => None,
            Some(quote) if self.quote != quote.bytes().next() => Some(quote),
            None if extent == Extent::Field && rest.starts_with('{') => Some("}"),
            _ => None,
        };
        let start = start + closing.map_or(0, str::len);
        let start = start + auth_scheme(&text[start..]);
        let end = match closing {
            Some(closing) => scan_to(text, start, |rest| rest.starts_with(closing.as_bytes())),
            None => self.end_of(start, |rest| extent.ends_at(rest)),
        };
        if closing.is_none() && !text[start..end].contains([' ', '/', '.', '{']) {
            self.measured = end;
        }
        start..end
    }

    /// Where `ends` first holds, or the quotes around `start` close.
    fn end_of(&self, start: usize, ends: impl Fn(&[u8]) -> bool) -> usize {
        let closes = |rest: &[u8]| match (self.quote, rest) {
            (Some(outer), [byte, ..]) if *byte == outer => true,
            // A string of some JSON that is itself in quotes.
            (Some(outer), [b'\\', b'"', next, ..] | [b'"' | b'\'', next, ..]) => {
                *next == outer || b",}] ".contains(next)
            }
            _ => false,
        };
        scan_to(self.text, start, |rest| closes(rest) || ends(rest))
    }
}

/// Where `ends` first holds of the rest of `text`, which it does only at ASCII, or the argument ends.
fn scan_to(text: &str, start: usize, ends: impl Fn(&[u8]) -> bool) -> usize {
    let mut at = start;
    loop {
        at += match &text.as_bytes()[at..] {
            [] | [0, ..] => return at,
            rest if ends(rest) => return at,
            [b'\\', 1..=255, ..] => 2,
            _ => 1,
        };
    }
}

fn opening_quote(text: &str) -> Option<&'static str> {
    ["\"", "'", "\\\""].into_iter().find(|quote| text.starts_with(quote))
}

/// The length of the space between two words of a script, which may go on in the next line.
fn blanks(text: &str) -> usize {
    let rest = text.trim_start_matches([' ', '\t']);
    let rest = rest.strip_prefix("\\\n").unwrap_or(rest).trim_start_matches([' ', '\t']);
    text.len() - rest.len()
}

fn is_flag(text: &str) -> bool {
    text.starts_with('-') && !is_random(&text[..run_of(text, is_in_word)])
}

/// `-c`, `-ec` and the like.
fn is_script_flag(word: &str) -> bool {
    word.len() <= 5 && word.starts_with('-') && !word.starts_with("--") && word.ends_with('c')
}
