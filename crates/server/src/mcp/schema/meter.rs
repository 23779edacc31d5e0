//! Counts each look that validation takes at the arguments, and stops it when its steps run out.

use std::{
    borrow::Cow,
    cell::Cell,
    iter::{Inspect, Map as Mapped},
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    slice,
};

use jsonschema::{
    JsonType,
    json::{Array, Json, Node, NodeIdentity, Object, SerdeJson, cmp, unique},
};
use serde_json::{Map, Number, Value, map};

/// Reading this many bytes of a text is one step.
const BYTES_PER_STEP: usize = 4;

thread_local! {
    /// `None` outside [`metered`].
    static STEPS_LEFT: Cell<Option<u64>> = const { Cell::new(None) };
}

/// What `check` gives, unless it takes more than `steps`.
pub(super) fn metered<T>(steps: u64, check: impl FnOnce() -> T) -> Option<T> {
    STEPS_LEFT.set(Some(steps));
    let outcome = catch_unwind(AssertUnwindSafe(check));
    STEPS_LEFT.set(None);
    outcome.ok()
}

/// A validator cannot be told to stop, so this unwinds it. That prints nothing.
fn spend(steps: usize) {
    if let Some(left) = STEPS_LEFT.get() {
        let Some(left) = left.checked_sub(steps as u64) else { resume_unwind(Box::new(())) };
        STEPS_LEFT.set(Some(left));
    }
}

fn spend_on_all(value: &Value) {
    spend(1 + value.as_str().map_or(0, |text| text.len() / BYTES_PER_STEP));
    value.as_array().into_iter().flatten().for_each(spend_on_all);
    value.as_object().into_iter().flat_map(Map::values).for_each(spend_on_all);
}

/// `serde_json`'s values, as the validator sees them.
pub(super) struct Metered;

impl Json for Metered {
    type Node<'a> = &'a Value;
    type PreparedKey = String;
    type StringBuffer = ();

    const ACYCLIC: bool = true;

    fn prepare_key(key: &str) -> String {
        key.into()
    }

    fn with_string_node<T>((): &mut (), text: &str, with: impl FnOnce(&Value) -> T) -> T {
        with(&text.into())
    }
}

impl<'a> Node<'a, Metered> for &'a Value {
    type Object = &'a Map<String, Value>;
    type Array = &'a [Value];
    type Number = &'a Number;

    fn as_object(&self) -> Option<Self::Object> {
        spend(1);
        Value::as_object(self)
    }

    fn as_array(&self) -> Option<Self::Array> {
        spend(1);
        Value::as_array(self).map(Vec::as_slice)
    }

    fn as_string(&self) -> Option<Cow<'a, str>> {
        let text = Value::as_str(self);
        spend(1 + text.map_or(0, |text| text.len() / BYTES_PER_STEP));
        text.map(Cow::Borrowed)
    }

    fn as_number(&self) -> Option<Self::Number> {
        spend(1);
        Value::as_number(self)
    }

    fn as_boolean(&self) -> Option<bool> {
        spend(1);
        Value::as_bool(self)
    }

    fn is_null(&self) -> bool {
        spend(1);
        Value::is_null(self)
    }

    fn json_type(&self) -> JsonType {
        spend(1);
        Node::<SerdeJson>::json_type(self)
    }

    fn equals_value(&self, expected: &Value) -> bool {
        spend_on_all(expected);
        cmp::equal(self, expected)
    }

    fn to_value(&self) -> Cow<'a, Value> {
        spend(1);
        Cow::Borrowed(self)
    }

    fn identity(&self) -> Option<NodeIdentity> {
        spend(1);
        Node::<SerdeJson>::identity(self)
    }
}

type Member<'a> = (&'a String, &'a Value);

impl<'a> Object<'a, Metered> for &'a Map<String, Value> {
    type Node = &'a Value;
    type MemberName = &'a str;
    type MembersIter = Mapped<map::Iter<'a>, fn(Member<'a>) -> (&'a str, &'a Value)>;

    fn len(&self) -> usize {
        Map::len(self)
    }

    fn get(&self, key: &String) -> Option<&'a Value> {
        spend(1);
        Map::get(self, key)
    }

    fn members(&self) -> Self::MembersIter {
        Map::iter(self).map(|(key, value)| {
            spend(1 + key.len() / BYTES_PER_STEP);
            (key, value)
        })
    }
}

impl<'a> Array<'a, Metered> for &'a [Value] {
    type Node = &'a Value;
    type ElementsIter = Inspect<slice::Iter<'a, Value>, fn(&&'a Value)>;

    fn len(&self) -> usize {
        <[Value]>::len(self)
    }

    fn elements(&self) -> Self::ElementsIter {
        self.iter().inspect(|_| spend(1))
    }

    fn is_unique(&self) -> bool {
        self.iter().for_each(spend_on_all);
        unique::is_unique(self)
    }
}
