//! Everything that is printed passes through here, so that nobody's text can steer the terminal.

use std::{
    env,
    fmt::Display,
    io::{self, IsTerminal, Write},
};

use pawl_gate::text::{visible, visible_json};
use pawl_protocol::readable::{Piece, Reading, pieces};
use serde::Serialize;

use crate::args::LogFormat;

#[derive(Debug, Clone, Copy)]
pub enum Tone {
    Plain,
    Strong,
    Faint,
    Good,
    Wary,
    Bad,
    Removed,
}

/// One line. Its text is escaped as it is added, line breaks included.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Line(Vec<(Tone, String)>);

impl Line {
    pub fn new(text: impl Display) -> Self {
        Self::default().text(text)
    }

    pub fn toned(tone: Tone, text: impl Display) -> Self {
        Self::default().tone(tone, text)
    }

    pub fn text(self, text: impl Display) -> Self {
        self.tone(Tone::Plain, text)
    }

    pub fn tone(mut self, tone: Tone, text: impl Display) -> Self {
        self.0.push((tone, visible(&text.to_string()).into_owned()));
        self
    }

    /// Adds one line of somebody's own words, in which what a script or an emoji needs is not escaped.
    pub fn prose(mut self, line: &str) -> Self {
        self.0.extend(pieces(line, Reading::Prose).into_iter().map(|piece| match piece {
            Piece::Plain(text) => (Tone::Plain, text.into()),
            Piece::Escaped(text) => (Tone::Plain, text.into()),
        }));
        self
    }

    /// Its text, with no colour.
    pub fn plain(&self) -> String {
        self.0.iter().map(|(_, text)| text.as_str()).collect()
    }

    pub fn then(mut self, more: Self) -> Self {
        self.0.extend(more.0);
        self
    }

    fn render(&self, stream: &impl IsTerminal) -> String {
        let colour = stream.is_terminal()
            && env::var_os("NO_COLOR").is_none_or(|it| it.is_empty())
            && env::var_os("TERM").is_none_or(|it| it != "dumb");
        let part = |(tone, text): &(Tone, String)| {
            let code = match tone {
                Tone::Strong if colour => "1",
                Tone::Faint if colour => "2",
                Tone::Removed if colour => "31",
                Tone::Good if colour => "32",
                Tone::Wary if colour => "33",
                Tone::Bad if colour => "1;31",
                _ => return text.clone(),
            };
            format!("\x1b[{code}m{text}\x1b[0m")
        };
        self.0.iter().map(part).collect()
    }
}

pub struct Out {
    json: bool,
    log_format: LogFormat,
}

impl Out {
    pub fn new(json: bool) -> Self {
        Self { json, log_format: LogFormat::Text }
    }

    /// Remarks share standard error with the log, and so take its form.
    pub fn logging_as(self, log_format: LogFormat) -> Self {
        Self { log_format, ..self }
    }

    pub fn is_json(&self) -> bool {
        self.json
    }

    /// A command's result: `value` with `--json`, and otherwise `lines`.
    pub fn result(
        &self,
        value: &impl Serialize,
        lines: impl IntoIterator<Item = Line>,
    ) -> io::Result<()> {
        if self.json { self.json(value) } else { self.lines(lines) }
    }

    pub fn json(&self, value: &impl Serialize) -> io::Result<()> {
        writeln!(io::stdout(), "{}", visible_json(&serde_json::to_string(value)?))
    }

    /// Text for a person. With `--json` it goes to standard error, which leaves the one value alone.
    pub fn lines(&self, lines: impl IntoIterator<Item = Line>) -> io::Result<()> {
        lines.into_iter().try_for_each(|line| match self.json {
            true => writeln!(io::stderr(), "{}", line.render(&io::stderr())),
            false => writeln!(io::stdout(), "{}", line.render(&io::stdout())),
        })
    }

    /// A remark on standard error.
    pub fn aside(&self, line: Line) {
        let line = match self.log_format {
            LogFormat::Text => line.render(&io::stderr()).to_string(),
            LogFormat::Json => {
                serde_json::json!({ "level": "WARN", "message": line.plain() }).to_string()
            }
        };
        drop(writeln!(io::stderr(), "{line}"));
    }

    /// The answer to `question` in lower case, or `None` at the end of input.
    pub fn ask(&self, question: &str) -> io::Result<Option<String>> {
        if io::stdin().is_terminal() {
            // A key that was pressed before the question appeared is no answer to it.
            rustix::termios::tcflush(io::stdin(), rustix::termios::QueueSelector::IFlush)?;
        }
        write!(io::stderr(), "{} ", Line::toned(Tone::Strong, question).render(&io::stderr()))?;
        let mut answer = String::new();
        let read = io::stdin().read_line(&mut answer)?;
        if read == 0 || !io::stdin().is_terminal() {
            writeln!(io::stderr())?;
        }
        Ok((read > 0).then(|| answer.trim().to_lowercase()))
    }

    /// A result that is printed as it comes: with `--json`, one array.
    pub fn stream(&self) -> Stream<'_> {
        Stream { out: self, count: 0 }
    }
}

pub struct Stream<'a> {
    out: &'a Out,
    pub count: usize,
}

impl Stream<'_> {
    pub fn push(&mut self, value: &impl Serialize, line: Line) -> io::Result<()> {
        if self.out.json {
            write!(io::stdout(), "{}", if self.count == 0 { '[' } else { ',' })?;
        }
        self.count += 1;
        self.out.result(value, [line])
    }

    pub fn finish(self, if_empty: &str) -> io::Result<()> {
        match (self.out.json, self.count) {
            (true, 0) => writeln!(io::stdout(), "[]"),
            (true, _) => writeln!(io::stdout(), "]"),
            (false, 0) => writeln!(io::stderr(), "{if_empty}"),
            (false, _) => Ok(()),
        }
    }
}
