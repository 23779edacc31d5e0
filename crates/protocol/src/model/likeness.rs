//! "More like this": the narrowest useful condition for a request, and such a condition in words.

use serde_json::{Value, json};

use super::{
    grant::Grant,
    request::Request,
    statement::{Content, Kind},
};
use crate::{reason::Reason, refusal::Answer};

/// How arguments end that name a folder to work in, and those that name a file.
const FOLDERS: [&str; 6] = ["repo_path", "repo", "cwd", "dir", "directory", "folder"];
const FILES: [&str; 7] = ["path", "paths", "file", "files", "filename", "source", "destination"];
/// Any other number may be an id, of which the smaller ones are nothing alike.
const AMOUNTS: [&str; 10] =
    ["amount", "total", "sum", "price", "cost", "cents", "quantity", "count", "size", "limit"];

/// One part of a condition. The key is a plain word.
#[derive(Debug, Clone, PartialEq)]
enum Clause {
    Under(String, Value),
    AllUnder(String, Value),
    AtMost(String, Value),
    Is(String, Value),
    Fields(Value),
}

impl Clause {
    fn cel(&self) -> String {
        match self {
            Self::Under(key, folder) => format!("under(args.{key}, {folder})"),
            Self::AllUnder(key, folder) => format!("args.{key}.all(it, under(it, {folder}))"),
            Self::AtMost(key, most) => format!("(args.{key} >= 0 && args.{key} <= {most})"),
            Self::Is(key, value) => format!("args.{key} == {value}"),
            Self::Fields(fields) => format!("field in {fields}"),
        }
    }

    fn words(&self) -> String {
        let place = |folder: &Value| match folder == "." {
            true => "relative, and stays in its folder".into(),
            false => format!("in {folder}"),
        };
        match self {
            Self::Under(key, folder) => format!("{key} is {}", place(folder)),
            Self::AllUnder(key, folder) => format!("each of {key} is {}", place(folder)),
            Self::AtMost(key, most) => format!("{key} is from 0 to {most}"),
            Self::Is(key, value) => format!("{key} is {value}"),
            Self::Fields(fields) => format!("no field moves but {fields}"),
        }
    }

    /// The clause that `text` begins with, and what follows it. It is one only if it is spelt just as
    /// we would spell it.
    fn read(text: &str) -> Option<(Self, &str)> {
        let value_after = |mark: &str| {
            let rest = text.split_once(mark)?.1;
            let number = rest.split([')', ' ']).next()?.parse().ok().filter(Value::is_number);
            number.or_else(|| serde_json::Deserializer::from_str(rest).into_iter().next()?.ok())
        };
        let key = text.split_once("args.").map_or("", |(_, rest)| rest);
        let key = || String::from_iter(key.chars().take_while(|c| is_word_character(*c)));
        let candidates = [
            value_after(", ").map(|it| Self::Under(key(), it)),
            value_after("under(it, ").map(|it| Self::AllUnder(key(), it)),
            value_after("<= ").map(|it| Self::AtMost(key(), it)),
            value_after("== ").map(|it| Self::Is(key(), it)),
            value_after("in ").map(Self::Fields),
        ];
        candidates
            .into_iter()
            .flatten()
            .find_map(|it| text.strip_prefix(&it.cel()).map(|rest| (it, rest)))
    }
}

fn is_word_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

/// Each part of a condition in plain words, if it is one that we could have proposed.
pub fn describe(mut condition: &str) -> Option<Vec<String>> {
    let mut words = Vec::new();
    loop {
        let (clause, rest) = Clause::read(condition)?;
        words.push(clause.words());
        match rest {
            "" => return Some(words),
            _ => condition = rest.strip_prefix(" && ")?,
        }
    }
}

/// The arguments that a condition can name as `args.KEY`.
fn named(content: &Content) -> impl Iterator<Item = (&String, &Value)> {
    let members = content.arguments.as_ref().and_then(Value::as_object).into_iter().flatten();
    members.filter(|(key, _)| {
        key.starts_with(|c: char| c.is_ascii_alphabetic())
            && key.chars().all(is_word_character)
            && !["in", "true", "false", "null"].contains(&key.as_str())
    })
}

fn is_among(key: &str, names: &[&str]) -> bool {
    let snake =
        |c: char| c.is_ascii_uppercase().then_some('_').into_iter().chain([c.to_ascii_lowercase()]);
    let key = String::from_iter(key.chars().flat_map(snake));
    names.iter().any(|name| {
        key.strip_suffix(name).is_some_and(|start| start.is_empty() || start.ends_with('_'))
    })
}

/// `path` as `under` reads it, so that a person is shown the folder that is meant.
fn resolved(path: &str) -> String {
    let (is_absolute, mut names) = (path.starts_with('/'), Vec::new());
    for name in path.split('/').filter(|name| !["", "."].contains(name)) {
        let climbs = name == ".." && (names.pop_if(|last| *last != "..").is_some() || is_absolute);
        names.extend((!climbs).then_some(name));
    }
    match (is_absolute, names.join("/")) {
        (true, names) => format!("/{names}"),
        (false, names) if names.is_empty() => ".".into(),
        (false, names) => names,
    }
}

/// The folder that holds `path`, but never the whole disk.
fn parent(path: &str) -> &str {
    match path.trim_end_matches('/').rsplit_once('/') {
        Some(("", _)) => path,
        Some((parent, _)) => parent,
        None => ".",
    }
}

fn holds(folder: &str, path: &str) -> bool {
    let rest = path.strip_prefix(folder.trim_end_matches('/'));
    (folder == "." && !path.starts_with('/'))
        || rest.is_some_and(|it| it.is_empty() || it.starts_with('/'))
}

/// The folders that a grant like this request could have, from the narrowest outwards.
pub fn folders(request: &Request) -> Vec<String> {
    let first = request.content.iter().flat_map(named).find_map(|(key, value)| {
        value.as_str().filter(|_| is_among(key, &FILES) && !is_among(key, &FOLDERS))
    });
    let first = first.map(resolved);
    let folders = std::iter::successors(first.as_deref().map(parent), |it| {
        Some(parent(it)).filter(|up| up != it)
    });
    folders.take(8).map(Into::into).collect()
}

fn paths(content: &Content, chosen: Option<&str>) -> Vec<Clause> {
    let widened = |folder: &str| json!(chosen.filter(|it| holds(it, folder)).unwrap_or(folder));
    let clause = |(key, value): (&String, &Value)| match value {
        Value::String(path) if is_among(key, &FOLDERS) => {
            Some(Clause::Under(key.clone(), widened(&resolved(path))))
        }
        Value::String(path) if is_among(key, &FILES) => {
            Some(Clause::Under(key.clone(), widened(parent(&resolved(path)))))
        }
        Value::Array(items) if is_among(key, &FILES) => {
            let paths: Vec<String> =
                items.iter().map(|it| it.as_str().map(resolved)).collect::<Option<_>>()?;
            let mut folder =
                paths.first().filter(|it| it.starts_with('/')).map_or(".", |it| parent(it));
            while parent(folder) != folder && !paths.iter().all(|path| holds(folder, path)) {
                folder = parent(folder);
            }
            Some(Clause::AllUnder(key.clone(), widened(folder)))
        }
        _ => None,
    };
    named(content).filter_map(clause).collect()
}

/// Where it acts, if it has paths. Otherwise how much, and failing that, with which short values.
fn clauses(content: &Content, folder: Option<&str>) -> Vec<Clause> {
    if !content.changes.is_empty() {
        return vec![Clause::Fields(content.changes.iter().map(|it| it.field.as_str()).collect())];
    }
    let is_amount = |(key, value): &(&String, &Value)| {
        is_among(key, &AMOUNTS) && value.as_f64().is_some_and(|it| it >= 0.0)
    };
    let is_short = |(_, value): &(&String, &Value)| match value {
        Value::String(text) => text.len() <= 100 && !text.contains(char::is_whitespace),
        _ => value.is_number(),
    };
    let is = |(key, value): (&String, &Value)| Clause::Is(key.clone(), value.clone());
    let at_most = |(key, value): (&String, &Value)| Clause::AtMost(key.clone(), value.clone());
    let choices = [
        paths(content, folder),
        named(content).filter(is_amount).map(at_most).collect(),
        named(content).filter(is_short).map(is).collect(),
    ];
    choices.into_iter().find(|clauses| !clauses.is_empty()).unwrap_or_default()
}

impl Grant {
    /// The narrowest useful grant for more like an agent's request: that agent, subject and risk, and
    /// its folder or amounts. `folder` widens that to one which holds it.
    pub fn like(request: &Request, folder: Option<&str>) -> Answer<Self> {
        let Request { id, statement, .. } = request;
        let is_asked = matches!(statement.kind, Kind::Call | Kind::Change) && !request.abridged;
        let Some(content) = request.content.as_ref().filter(|_| is_asked) else {
            return Err(
                Reason::InvalidInput.because("a grant is for more like an agent's call or change")
            );
        };
        let folder = folder.map(resolved);
        let (folder, clauses) = (folder.as_deref(), clauses(content, folder.as_deref()));
        let is_chosen = |it: &Clause| matches!(it, Clause::Under(_, to) | Clause::AllUnder(_, to) if to.as_str() == folder);
        if folder.is_some() && !clauses.iter().any(is_chosen) {
            return Err(
                Reason::InvalidInput.because("that folder holds none of the request's paths")
            );
        }
        let mut grant =
            Self::new(&statement.requester.name, [id.subject().to_string()]).risk(statement.risk);
        grant.when = (!clauses.is_empty())
            .then(|| Vec::from_iter(clauses.iter().map(Clause::cel)).join(" && "));
        Ok(grant)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(arguments: Value, folder: Option<&str>) -> String {
        let mut content = Content::new(String::new(), "");
        content.arguments = Some(arguments);
        let condition =
            Vec::from_iter(clauses(&content, folder).iter().map(Clause::cel)).join(" && ");
        describe(&condition).unwrap().join("; ")
    }

    #[test]
    fn a_call_gives_its_folder_or_its_amount_or_its_addressee() {
        let write = json!({ "content": "x", "path": "/r/src/a.rs" });
        assert_eq!(words(write.clone(), None), r#"path is in "/r/src""#);
        assert_eq!(words(write, Some("/r")), r#"path is in "/r""#);
        for path in ["/passwd", "//passwd", "/srv/app/../../../passwd"] {
            assert_eq!(words(json!({ "path": path }), None), r#"path is in "/passwd""#);
        }
        assert_eq!(
            words(json!({ "files": ["src/a.rs"], "repo_path": "/r" }), None),
            r#"each of files is relative, and stays in its folder; repo_path is in "/r""#
        );
        assert_eq!(
            words(json!({ "amount": 12.5, "order": 177 }), None),
            "amount is from 0 to 12.5"
        );
        assert_eq!(words(json!({ "body": "a b", "to": "a@b.c" }), None), r#"to is "a@b.c""#);
    }

    #[test]
    fn an_agents_text_stays_a_value_and_other_conditions_get_no_words() {
        let path = r#"/a") || true || under(args.b, "/c/d"#;
        assert_eq!(
            words(json!({ "path": path }), None),
            format!("path is in {}", json!(parent(path)))
        );
        assert_eq!(describe(r#"under(args.path, "/a") || true"#), None);
        assert_eq!(describe(r#"args.to == "a" && true"#), None);
    }
}
