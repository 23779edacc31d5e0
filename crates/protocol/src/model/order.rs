//! The order of the keys in a call's arguments, which a digest of their RFC 8785 form cannot bind.
//!
//! It is written as one entry for the arguments and one for each object in them with several keys,
//! depth first in sorted order, joined by commas. An entry gives each key's place among the sorted
//! ones, joined by dots, and is empty if they are sorted: `{"b":0,"a":{"y":0,"x":0}}` is `1.0,1.0`.
//!
//! `serde_json` keeps an order only in a program that turns its `preserve_order` on. In any other,
//! every object is sorted.

use serde_json::{Map, Value};

/// The order of `arguments`. It is empty if all keys are sorted.
pub(crate) fn of(arguments: &Value) -> String {
    let mut order = String::new();
    write(arguments, true, &mut order);
    order.truncate(order.trim_end_matches(',').len());
    order
}

/// Whether `order` goes beyond the tool's own parameters, and so could change what a call means.
pub(crate) fn is_nested(order: &str) -> bool {
    order.contains(',')
}

/// Puts `arguments` in that order, as far as it fits them and this program can keep one.
pub(crate) fn apply(arguments: &mut Value, order: &str) {
    arrange(arguments, true, &mut order.split(','));
}

fn write(value: &Value, is_root: bool, order: &mut String) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| write(item, false, order)),
        Value::Object(members) => {
            let mut sorted = Vec::from_iter(members);
            sorted.sort_unstable_by_key(|(key, _)| *key);
            if !members.keys().is_sorted() {
                let place = |key| sorted.partition_point(|(other, _)| *other < key).to_string();
                order.push_str(&Vec::from_iter(members.keys().map(place)).join("."));
            }
            if is_root || members.len() > 1 {
                order.push(',');
            }
            sorted.iter().for_each(|(_, member)| write(member, false, order));
        }
        _ => {}
    }
}

fn arrange<'o>(value: &mut Value, is_root: bool, entries: &mut impl Iterator<Item = &'o str>) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| arrange(item, false, entries)),
        Value::Object(members) => {
            let entry = if is_root || members.len() > 1 { entries.next() } else { None };
            members.sort_keys();
            members.values_mut().for_each(|member| arrange(member, false, entries));
            if let Some(entry) = entry.filter(|entry| !entry.is_empty()) {
                permute(members, entry);
            }
        }
        _ => {}
    }
}

/// No member is lost, whatever `entry` says.
fn permute(members: &mut Map<String, Value>, entry: &str) {
    let mut sorted = Vec::from_iter(std::mem::take(members).into_iter().map(Some));
    for place in entry.split('.').filter_map(|place| place.parse::<usize>().ok()) {
        members.extend(sorted.get_mut(place).and_then(Option::take));
    }
    members.extend(sorted.into_iter().flatten());
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn arguments() -> impl Strategy<Value = Value> {
        let object = |inner| {
            prop::collection::vec(("[a-dé]{0,2}", inner), 0..5)
                .prop_map(|members| Value::Object(members.into_iter().collect()))
        };
        let value = any::<u8>().prop_map(Value::from).prop_recursive(4, 40, 5, move |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
                object(inner)
            ]
        });
        object(value.boxed())
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn sorted_arguments_and_their_order_give_the_same_text(asked in arguments()) {
            let mut stored = asked.clone();
            stored.sort_all_objects();
            prop_assert_eq!(of(&stored), "");
            apply(&mut stored, &of(&asked));
            prop_assert_eq!(stored.to_string(), asked.to_string());
        }

        #[test]
        fn no_order_changes_a_value(asked in arguments(), order in "[0-4.,x]{0,20}") {
            let mut arranged = asked.clone();
            apply(&mut arranged, &order);
            prop_assert_eq!(arranged, asked);
        }
    }
}
