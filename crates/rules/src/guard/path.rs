//! `under` and `glob`: paths as names, with `.`, `..` and doubled or final slashes resolved.

use crate::budget::{Budget, Failure, Outcome, fail};

/// Linux takes no longer one.
const MAX_BYTES: usize = 4_096;
const MIXED: &str = "only one of a path and what it is held against is absolute";

pub(super) struct Path<'a> {
    is_absolute: bool,
    /// Only a relative path has `..` here, and only at its start.
    names: Vec<&'a str>,
}

impl<'a> Path<'a> {
    pub(super) fn read(text: &'a str) -> Result<Self, &'static str> {
        // Servers are known to trim these, and would then open another file than the one named.
        let is_padding = |c: char| c.is_whitespace() || matches!(c, '"' | '\'' | '\u{feff}');
        if text.starts_with('~') {
            return Err("a path begins with ~, which may stand for any folder");
        } else if text.is_empty() || text.len() > MAX_BYTES || text.contains('\0') {
            return Err("a path is empty, is over 4,096 bytes, or holds a NUL");
        }
        let (is_absolute, mut names) = (text.starts_with('/'), Vec::new());
        for name in text.split('/') {
            match (name, names.last()) {
                ("" | ".", _) => {}
                ("..", None) if is_absolute => {}
                ("..", Some(last)) if *last != ".." => drop(names.pop()),
                _ => names.push(name),
            }
        }
        let ends_padded = names.last().is_some_and(|name| name.ends_with(is_padding));
        match text.starts_with(is_padding) || ends_padded {
            true => Err("a path begins or ends with a space or a quote"),
            false => Ok(Self { is_absolute, names }),
        }
    }
}

pub(super) fn pattern(text: &str) -> Result<Path<'_>, &'static str> {
    match text.contains(['[', '{', '\\']) || text.starts_with('!') {
        true => Err("a pattern has only *, ** and ?, and no [, {, \\ or leading !"),
        false => Path::read(text),
    }
}

fn paid<'a>(path: Result<Path<'a>, &str>, text: &str, budget: &mut Budget) -> Outcome<Path<'a>> {
    budget.spend(8 + text.len().min(MAX_BYTES) / 2)?;
    path.map_err(|why| Failure::Error(why.into()))
}

/// Whether `path` is `folder`, or lies in it.
pub(crate) fn under(path: &str, folder: &str, budget: &mut Budget) -> Outcome<bool> {
    let path = paid(Path::read(path), path, budget)?;
    let folder = paid(Path::read(folder), folder, budget)?;
    if path.is_absolute != folder.is_absolute {
        return fail(MIXED);
    }
    Ok(path.names.strip_prefix(&folder.names[..]).is_some_and(|rest| !rest.contains(&"..")))
}

pub(crate) fn glob(path: &str, wanted: &str, budget: &mut Budget) -> Outcome<bool> {
    let cost = path.len().min(MAX_BYTES) * wanted.len().min(MAX_BYTES) / 8;
    let path = paid(Path::read(path), path, budget)?;
    let fits_both = wanted.starts_with("**");
    let wanted = paid(pattern(wanted), wanted, budget)?;
    if path.is_absolute != wanted.is_absolute && !fits_both {
        return fail(MIXED);
    }
    budget.spend(cost)?;
    // No wildcard leads out of the folder, but for a `**` at the very start.
    let ups = |path: &Path<'_>| path.names.iter().take_while(|name| **name == "..").count();
    if ups(&path) != ups(&wanted) && wanted.names.first() != Some(&"**") {
        return Ok(false);
    }
    let is_name = |wanted: &&str, name: &&str| {
        let [wanted, name] = [wanted, name].map(|text| Vec::from_iter(text.chars()));
        matches(&wanted, &name, &'*', |wanted, c| *wanted == '?' || wanted == c)
    };
    Ok(matches(&wanted.names, &path.names, &"**", is_name))
}

/// Whether `items` fit `wanted`, in which `any` stands for any number of them.
fn matches<T: PartialEq>(
    wanted: &[T],
    items: &[T],
    any: &T,
    fits: impl Fn(&T, &T) -> bool,
) -> bool {
    let (mut next, mut at) = (0, 0);
    // Only the last `any` ever has to take more.
    let mut retry = None;
    while at < items.len() {
        match (wanted.get(next), retry) {
            (Some(part), _) if part == any => {
                next += 1;
                retry = Some((next, at));
            }
            (Some(part), _) if fits(part, &items[at]) => (next, at) = (next + 1, at + 1),
            (_, Some((after, taken))) => {
                (next, at) = (after, taken + 1);
                retry = Some((next, at));
            }
            (_, None) => return false,
        }
    }
    wanted[next..].iter().all(|part| part == any)
}
