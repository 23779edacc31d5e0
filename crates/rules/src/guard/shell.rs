//! `runs_only`: a parser for the part of the POSIX shell's grammar in which every word is literal.
//!
//! It knows words, both kinds of quotes, and commands joined by `&&`, `||`, `|`, `;` or a line break.
//! Any other syntax ends the parse, so nothing has to be understood in order to be refused.

use crate::budget::{Budget, Failure, Outcome};

const MAX_BYTES: usize = 16 << 10;

type Command = Vec<String>;

/// A command that a rule allows.
pub(super) struct Allowed {
    words: Command,
    /// It ends in `*`.
    is_open: bool,
}

impl Allowed {
    pub(super) fn read(text: &str) -> Result<Self, &'static str> {
        let fixed = text.strip_suffix(" *");
        match parse(fixed.unwrap_or(text)).as_deref() {
            Some([words]) => Ok(Self { words: words.clone(), is_open: fixed.is_some() }),
            _ => Err("each of runs_only's commands is plain words, and perhaps a final *"),
        }
    }

    fn admits(&self, command: &[String]) -> bool {
        match command.strip_prefix(&self.words[..]) {
            Some([]) => true,
            Some(more) => self.is_open && more.iter().all(|word| is_operand(word)),
            None => false,
        }
    }
}

/// No option, no file of options, and no path that leads out of the folder, also after a `=` or a `:`.
fn is_operand(word: &str) -> bool {
    let stays =
        |part: &str| !part.starts_with(['/', '~']) && !part.split('/').any(|name| name == "..");
    !word.is_empty() && !word.starts_with(['-', '+', '@']) && word.split(['=', ':']).all(stays)
}

pub(crate) fn runs_only<'a>(
    line: &str,
    allowed: impl Iterator<Item = &'a str>,
    budget: &mut Budget,
) -> Outcome<bool> {
    let cost = |text: &str| 16 + 2 * text.len().min(MAX_BYTES);
    budget.spend(cost(line))?;
    let commands = parse(line);
    let mut unmatched = commands.clone().unwrap_or_default();
    for text in allowed {
        budget.spend(cost(text) + cost(line))?;
        let allowed = Allowed::read(text).map_err(|why| Failure::Error(why.into()))?;
        unmatched.retain(|command| !allowed.admits(command));
    }
    Ok(commands.is_some() && unmatched.is_empty())
}

/// The line's commands, of which there is at least one.
fn parse(line: &str) -> Option<Vec<Command>> {
    if line.len() > MAX_BYTES
        || line.contains(|c: char| c.is_control() && !matches!(c, '\n' | '\t'))
    {
        return None;
    }
    let (mut commands, mut rest) = (Vec::new(), line.trim_matches([' ', '\t', '\n']));
    loop {
        commands.push(command(&mut rest)?);
        if rest.is_empty() || rest == ";" {
            return Some(commands);
        }
        let joint = ["&&", "||", "|", ";", "\n"].into_iter().find_map(|it| rest.strip_prefix(it));
        rest = joint?.trim_start_matches([' ', '\t', '\n']);
    }
}

fn command(rest: &mut &str) -> Option<Command> {
    let mut words = Vec::new();
    while !rest.is_empty() && !rest.starts_with(['&', '|', ';', '\n']) {
        words.push(word(rest)?);
        *rest = rest.trim_start_matches([' ', '\t']);
    }
    // Otherwise it could be an assignment.
    words.first().is_some_and(|name| !name.contains('=')).then_some(words)
}

fn word(rest: &mut &str) -> Option<String> {
    let mut word = String::new();
    while let Some(c) = rest.chars().next().filter(|c| !" \t\n&|;".contains(*c)) {
        *rest = &rest[c.len_utf8()..];
        match c {
            '\'' | '"' => {
                let quoted;
                (quoted, *rest) = rest.split_once(c)?;
                if c == '"' && quoted.contains(['$', '`', '\\', '!']) {
                    return None;
                }
                word += quoted;
            }
            // At the start these expand in bash or zsh, as `~` does after `=` or `:`.
            '~' | '^' | '=' if word.is_empty() || word.ends_with(['=', ':']) => return None,
            _ if c.is_alphanumeric() || "_-./:=,+@%~^".contains(c) => word.push(c),
            _ => return None,
        }
    }
    Some(word)
}
