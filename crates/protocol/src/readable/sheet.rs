//! All the values that an approval binds, laid out to be read.

use pawl_control::FieldChange;
use serde_json::{Map, Value, json};

use super::diff::Passage;
use crate::model::{Content, Preview};

/// A text of one line and at most this many characters is short.
const SHORT: usize = 200;
/// A list or an object of at most this many bytes stays on one line.
const INLINE: usize = 56;
/// Past this many entries, or levels, what is left is shown as plain JSON.
const MAX_ENTRIES: usize = 2_000;
const MAX_DEPTH: usize = 4;

/// A request's values.
#[derive(Debug, Clone, Default)]
pub struct Sheet<'a> {
    /// What a change, a rollback or an adopt would move.
    pub changes: Vec<Entry<'a>>,
    /// A call's arguments: the short ones first, and otherwise in the agent's order.
    pub arguments: Vec<Entry<'a>>,
    /// Its preview.
    pub preview: Option<Shown<'a>>,
}

/// One value.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Entry<'a> {
    /// How many groups it is in.
    pub depth: usize,
    /// A field, a key or an index. A key is quoted unless it is a plain word.
    pub name: String,
    /// The value.
    pub body: Body<'a>,
}

/// A value, in the form that suits it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Body<'a> {
    /// One line of JSON.
    Json(String),
    /// A field's value before, and after.
    Moved(String, String),
    /// A list or an object, whose entries follow.
    Group,
    /// Text with real lines, or a diff.
    Lines(Passage<'a>),
}

/// A preview.
#[derive(Debug, Clone)]
pub struct Shown<'a> {
    /// Its tool and arguments.
    pub call: String,
    /// Its answer, unless that is the old side of a diff among the arguments.
    pub answer: Option<Passage<'a>>,
    /// Whether the answer is an error.
    pub is_error: bool,
    /// Our own warning about it.
    pub warning: Option<&'static str>,
}

impl<'a> Sheet<'a> {
    /// Lays out all of `content`'s values.
    pub fn of(content: &'a Content) -> Self {
        let preview = content.preview.as_deref();
        let mut layout = Layout::default();
        if let Some(Value::Object(arguments)) = &content.arguments {
            layout.against = preview.filter(|it| !it.is_error).and_then(|preview| {
                let name = preview.against.as_deref()?;
                arguments.get(name)?.is_string().then_some((name, preview.answer.as_str()))
            });
            layout.object(arguments);
        }
        let is_diffed = layout.against.is_some() && layout.is_laid_out;
        Self {
            changes: content.changes.iter().map(change).collect(),
            arguments: layout.entries,
            preview: preview.map(|preview| Shown {
                call: format!("{} {}", preview.tool, preview.arguments),
                answer: (!is_diffed).then(|| answer(preview, content.arguments.as_ref())),
                is_error: preview.is_error,
                warning: preview.answer.contains(char::REPLACEMENT_CHARACTER).then_some(
                    "Some of what it read was not UTF-8, so a line that looks unchanged may change.",
                ),
            }),
        }
    }

    /// Lays out what a tool answered: its texts as lines, and whatever else it holds.
    pub fn of_result(result: &'a Value) -> Vec<Entry<'a>> {
        let mut layout = Layout::default();
        match result {
            Value::Object(members) => layout.object(members),
            other => layout.value(0, "value".into(), other),
        }
        layout.entries
    }
}

fn change(FieldChange { field, before, after, .. }: &FieldChange) -> Entry<'_> {
    let body = match (before.as_str(), after.as_str()) {
        (Some(old), Some(new)) if old.contains('\n') || new.contains('\n') => {
            Body::Lines(Passage::diff(old, new))
        }
        _ => Body::Moved(before.to_string(), after.to_string()),
    };
    Entry { depth: 0, name: field.to_string(), body }
}

/// Only the policy's `against` can have any of it folded, and never an agent's choice of arguments.
fn answer<'a>(preview: &'a Preview, arguments: Option<&Value>) -> Passage<'a> {
    let against = preview.against.as_ref().filter(|_| !preview.is_error);
    let edits = match against.zip(arguments).map(|(name, arguments)| &arguments[name]) {
        Some(Value::Array(edits)) => &edits[..],
        Some(edit) => std::slice::from_ref(edit),
        None => &[],
    };
    let mut wanted = Vec::new();
    for edit in edits {
        let members = edit.as_object().into_iter();
        let pairs = members.flat_map(|it| it.keys().filter_map(|key| replacement(it, key)));
        let before = wanted.len();
        wanted.extend(pairs.map(|(_, old, _)| old));
        if wanted.len() == before {
            return Passage::whole(&preview.answer);
        }
    }
    Passage::excerpt(&preview.answer, &wanted)
}

/// If `key` is such as `oldText`, with a `newText` beside it: that key, and both texts.
fn replacement<'a>(
    members: &'a Map<String, Value>,
    key: &str,
) -> Option<(&'a str, &'a str, &'a str)> {
    let (twin, new) = members.get_key_value(&format!("new{}", key.strip_prefix("old")?))?;
    Some((twin, members.get(key)?.as_str()?, new.as_str()?))
}

pub(super) fn name(key: &str) -> String {
    let is_word = key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    match is_word && (1..=48).contains(&key.len()) {
        true => key.into(),
        false => json!(key).to_string(),
    }
}

pub(super) fn is_short(value: &Value) -> bool {
    match value {
        Value::String(text) => text.chars().nth(SHORT).is_none() && !text.contains('\n'),
        _ => fits(value, &mut { INLINE }),
    }
}

/// Whether its JSON takes about `room` bytes or fewer, with no line break and nothing to show as a diff.
fn fits(value: &Value, room: &mut usize) -> bool {
    let take =
        |room: &mut usize, bytes: usize| room.checked_sub(bytes).map(|it| *room = it).is_some();
    match value {
        Value::String(text) => take(room, text.len() + 3) && !text.contains('\n'),
        Value::Array(items) => take(room, 2) && items.iter().all(|item| fits(item, room)),
        Value::Object(members) => {
            take(room, 2)
                && members.iter().all(|(key, it)| {
                    take(room, key.len() + 3)
                        && fits(it, room)
                        && replacement(members, key).is_none()
                })
        }
        _ => take(room, 4),
    }
}

#[derive(Default)]
struct Layout<'a> {
    entries: Vec<Entry<'a>>,
    /// How many entries there are, or are bound to be.
    promised: usize,
    /// The argument that is shown as a diff, and its old text.
    against: Option<(&'a str, &'a str)>,
    /// False if the members were too many to have an entry each.
    is_laid_out: bool,
}

impl<'a> Layout<'a> {
    fn object(&mut self, members: &'a Map<String, Value>) {
        self.is_laid_out = self.has_room(members.len());
        match self.is_laid_out {
            true => self.members(0, members),
            false => self.push(0, "(all)".into(), Body::Json(json!(members).to_string())),
        }
    }

    fn has_room(&mut self, entries: usize) -> bool {
        let has_room = self.promised + entries <= MAX_ENTRIES;
        self.promised += if has_room { entries } else { 0 };
        has_room
    }

    fn push(&mut self, depth: usize, name: String, body: Body<'a>) {
        self.entries.push(Entry { depth, name, body });
    }

    fn members(&mut self, depth: usize, members: &'a Map<String, Value>) {
        let against = self.against.filter(|_| depth == 0);
        let is_against = |key: &str| against.is_some_and(|(name, _)| name == key);
        let pair = |key: &str| {
            let pair = replacement(members, key).filter(|_| !is_against(key))?;
            let is_text = pair.1.contains('\n') || pair.2.contains('\n') || depth > 0;
            let is_named = ["Text", "text", "str"].iter().any(|word| key.contains(word));
            ((is_text || is_named) && !is_against(pair.0)).then_some(pair)
        };
        let is_twin = |key: &str| {
            key.strip_prefix("new").is_some_and(|rest| pair(&format!("old{rest}")).is_some())
        };
        let mut ordered = Vec::from_iter(members.iter().filter(|(key, _)| !is_twin(key)));
        ordered
            .sort_by_key(|(key, value)| is_against(key) || pair(key).is_some() || !is_short(value));
        for (key, value) in ordered {
            if let (Some((_, old)), Some(new)) =
                (against.filter(|_| is_against(key)), value.as_str())
            {
                let mut diff = Passage::diff(old, new);
                diff.note += ", against the preview";
                self.push(depth, name(key), Body::Lines(diff));
            } else if let Some((twin, old, new)) = pair(key) {
                let names = format!("{} → {}", name(key), name(twin));
                self.push(depth, names, Body::Lines(Passage::replacement(old, new)));
            } else {
                self.value(depth, name(key), value);
            }
        }
    }

    fn value(&mut self, depth: usize, name: String, value: &'a Value) {
        let may_open = !is_short(value) && depth < MAX_DEPTH;
        match value {
            Value::String(text) if !is_short(value) || text.contains(['"', '\\']) => {
                self.push(depth, name, Body::Lines(Passage::whole(text)));
            }
            Value::Array(items) if may_open && self.has_room(items.len()) => {
                self.push(depth, name, Body::Group);
                for (index, item) in items.iter().enumerate() {
                    self.value(depth + 1, format!("[{index}]"), item);
                }
            }
            Value::Object(members) if may_open && self.has_room(members.len()) => {
                self.push(depth, name, Body::Group);
                self.members(depth + 1, members);
            }
            _ => self.push(depth, name, Body::Json(value.to_string())),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::readable::Side;

    fn call(arguments: Value, against: Option<&str>, answer: &str, is_error: bool) -> Content {
        let mut content = Content::new(String::new(), "");
        content.arguments = Some(arguments);
        let (against, answer) = (against.map(Into::into), answer.into());
        let preview =
            Preview { tool: "read".into(), arguments: json!({}), against, answer, is_error };
        content.preview = Some(Box::new(preview));
        content
    }

    fn names(sheet: &Sheet<'_>) -> Vec<String> {
        sheet.arguments.iter().map(|entry| entry.name.clone()).collect()
    }

    fn is_folded(sheet: &Sheet<'_>) -> bool {
        let answer = sheet.preview.as_ref().unwrap().answer.as_ref().unwrap();
        answer.runs.iter().any(|run| run.side == Side::Folded)
    }

    #[test]
    fn a_write_has_its_path_first_and_is_a_diff_unless_its_preview_is_an_error() {
        let write = json!({ "content": "b\n", "path": "a.md" });
        let content = call(write.clone(), Some("content"), "a\n", false);
        let sheet = Sheet::of(&content);
        assert_eq!(names(&sheet), ["path", "content"]);
        assert!(
            matches!(&sheet.arguments[1].body, Body::Lines(it) if it.runs[0].side == Side::Removed)
        );
        assert!(sheet.preview.unwrap().answer.is_none());

        let content = call(write, Some("content"), "no such file", true);
        let sheet = Sheet::of(&content);
        assert_eq!(sheet.arguments[1].body, Body::Lines(Passage::whole("b\n")));
        assert_eq!(sheet.preview.unwrap().answer, Some(Passage::whole("no such file")));
    }

    #[test]
    fn only_the_policy_can_have_a_preview_folded() {
        let file = String::from_iter((0..40).map(|number| format!("line {number}.\n")));
        let edit = json!({ "edits": [{ "oldText": "line 20.", "newText": "changed" }] });
        let content = call(edit.clone(), Some("edits"), &file, false);
        assert_eq!(names(&Sheet::of(&content)), ["edits", "[0]", "oldText → newText"]);
        assert!(is_folded(&Sheet::of(&content)));
        assert!(!is_folded(&Sheet::of(&call(edit, None, &file, false))));
    }

    #[test]
    fn arguments_past_the_limit_are_whole_as_json() {
        let rows = json!({ "rows": vec![json!([1]); 50_000], "to": "a b: c" });
        let content = call(rows.clone(), None, "", false);
        let sheet = Sheet::of(&content);
        assert_eq!(names(&sheet), ["to", "rows"]);
        assert_eq!(sheet.arguments[1].body, Body::Json(rows["rows"].to_string()));
    }
}
