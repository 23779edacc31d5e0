//! Values worth trying, drawn from a field's own bounds.

use crate::{Field, FieldType, Scalar};

/// A range is cut into this many steps, so an integer range no wider is tried in full.
const STEPS: u32 = 256;

/// Distinct values that `field` can hold: the initial one, the edges, and then the rest.
pub(super) fn valid(field: &Field) -> Vec<Scalar> {
    let candidates = match (field.kind(), field.choices()) {
        (FieldType::Boolean, _) => vec![false.into(), true.into()],
        (FieldType::String, Some(choices)) => choices.iter().cloned().map(Scalar::Text).collect(),
        (FieldType::String, None) => texts(field),
        (FieldType::Integer | FieldType::Number, _) => numbers(field),
    };
    let mut values = vec![field.initial().clone()];
    for value in candidates {
        if field.check(&value).is_ok() && !values.contains(&value) {
            values.push(value);
        }
    }
    values
}

fn texts(field: &Field) -> Vec<Scalar> {
    let (least, most) = (field.min_length().unwrap_or(0), field.max_length().unwrap_or(0));
    let lengths = [least, most, least + 1, most.saturating_sub(1), least.midpoint(most)];
    // Wide characters find a policy that slices by bytes.
    let repeats = ["a", "🦀", " ", "é", "0", "\n", "\""]
        .into_iter()
        .flat_map(|unit| lengths.map(|length| unit.repeat(length)));
    let initial = field.initial().as_str().unwrap_or_default();
    let neighbours =
        [format!("{initial}a"), initial.chars().skip(1).collect(), initial.to_uppercase()];
    repeats.chain(neighbours).map(Scalar::from).collect()
}

fn numbers(field: &Field) -> Vec<Scalar> {
    let Some((least, most)) = field.range().map(|range| range.into_inner()) else {
        return Vec::new();
    };
    let landmarks = [least, most, 0.0, field.initial().as_f64().unwrap_or(least)];
    let neighbours =
        landmarks.into_iter().flat_map(|n| [n - 1.0, n + 1.0, n.next_down(), n.next_up()]);
    let between = (1..STEPS).map(|step| {
        // Weighted, since `most - least` may overflow.
        let share = f64::from(step) / f64::from(STEPS);
        least * (1.0 - share) + most * share
    });
    let whole = field.kind() == FieldType::Integer;
    let all = landmarks.into_iter().chain(neighbours).chain(between);
    all.map(|n| Scalar::from(if whole { n.round() } else { n })).collect()
}

/// Values just outside `field`, each with the code that must refuse it.
pub(super) fn invalid(field: &Field) -> Vec<(Scalar, &'static str)> {
    const TYPE: &str = "INVALID_VALUE_TYPE";
    const RANGE: &str = "VALUE_OUT_OF_RANGE";
    let wrong_type = if field.kind() == FieldType::Boolean { "true".into() } else { true.into() };
    let mut values = vec![(wrong_type, TYPE), (f64::NAN.into(), TYPE)];
    if let Some((least, most)) = field.range().map(|range| range.into_inner()) {
        if field.kind() == FieldType::Integer {
            values.push((0.5.into(), TYPE));
            let outside = [least - 1.0, most + 1.0].map(Scalar::from);
            values.extend(
                outside.map(|n| (n.clone(), if n.as_i64().is_some() { RANGE } else { TYPE })),
            );
        } else {
            let outside = [least.next_down(), most.next_up()];
            values.extend(outside.map(|n| (n.into(), if n.is_finite() { RANGE } else { TYPE })));
        }
    }
    if let Some(choices) = field.choices() {
        let longest = choices.iter().map(|choice| choice.len()).max().unwrap_or(0);
        values.push(("x".repeat(longest + 1).into(), "INVALID_VALUE"));
    } else {
        let short = field.min_length().and_then(|least| least.checked_sub(1));
        let lengths = short.into_iter().chain(field.max_length().map(|most| most + 1));
        values.extend(lengths.map(|length| ("x".repeat(length).into(), RANGE)));
    }
    values
}
