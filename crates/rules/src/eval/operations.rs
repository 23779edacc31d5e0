//! The operators and functions that take values, each with its cost.

use super::{Arithmetic, Number, Value, cannot_take};
use crate::{
    budget::{Budget, Outcome, fail},
    guard::{Guard, path, shell, sql},
    pattern::Matchers,
    tree::{Conversion, Function, Operator, Search},
};

/// Of reading or writing a number, before its digits are counted.
const DECIMAL_STEPS: usize = 16;

pub(super) fn binary<'a>(
    operator: Operator,
    left: &Value<'a>,
    right: &Value<'a>,
    budget: &mut Budget,
) -> Outcome<Value<'a>> {
    let holds = match operator {
        Operator::Equal => left.equals(right, budget)?,
        Operator::NotEqual => !left.equals(right, budget)?,
        Operator::Less => left.order(right, budget)?.is_lt(),
        Operator::LessOrEqual => left.order(right, budget)?.is_le(),
        Operator::Greater => left.order(right, budget)?.is_gt(),
        Operator::GreaterOrEqual => left.order(right, budget)?.is_ge(),
        Operator::In => match right {
            Value::List(list) => list.contains(left, budget)?,
            Value::Map(map) => map.get(left, budget)?.is_some(),
            _ => return cannot_take("in", &[left.type_name(), right.type_name()]),
        },
        Operator::Index => return index(left, right, budget),
        Operator::Arithmetic(operator) => return arithmetic(operator, left, right, budget),
    };
    Ok(Value::Bool(holds))
}

fn index<'a>(of: &Value<'a>, index: &Value<'a>, budget: &mut Budget) -> Outcome<Value<'a>> {
    match (of, index) {
        (Value::Map(map), key) => {
            map.get(key, budget)?.map_or_else(|| fail("a map has no such key"), Ok)
        }
        (Value::List(list), Value::Number(number)) => number
            .whole()
            .and_then(|index| list.get(index.try_into().ok()?))
            .map_or_else(|| fail("a list has no such index"), Ok),
        _ => cannot_take("[]", &[of.type_name(), index.type_name()]),
    }
}

fn arithmetic<'a>(
    operator: Arithmetic,
    left: &Value<'a>,
    right: &Value<'a>,
    budget: &mut Budget,
) -> Outcome<Value<'a>> {
    match (operator, left, right) {
        (_, Value::Number(left), Value::Number(right)) => {
            operator.apply(*left, *right).map(Value::Number)
        }
        (Arithmetic::Add, Value::Text(left), Value::Text(right)) => {
            budget.allocate(left.len() + right.len())?;
            Ok(Value::built_text([&**left, &**right].concat()))
        }
        (Arithmetic::Add, Value::Bytes(left), Value::Bytes(right)) => {
            budget.allocate(left.len() + right.len())?;
            Ok(Value::Bytes(left.iter().chain(right.iter()).copied().collect()))
        }
        (Arithmetic::Add, Value::List(left), Value::List(right)) => {
            let mut items = room_for(left.len() + right.len(), budget)?;
            items.extend(left.items().chain(right.items()));
            Ok(Value::list(items))
        }
        _ => cannot_take(operator.sign(), &[left.type_name(), right.type_name()]),
    }
}

/// An empty list that can take `count` items without growing.
pub(super) fn room_for<T>(count: usize, budget: &mut Budget) -> Outcome<Vec<T>> {
    budget.allocate(count.saturating_mul(size_of::<T>()))?;
    Ok(Vec::with_capacity(count))
}

pub(super) fn size(of: &Value<'_>, budget: &mut Budget) -> Outcome<Value<'static>> {
    let size = match of {
        Value::Text(text) => {
            budget.scan(text.len())?;
            text.chars().count()
        }
        Value::Bytes(bytes) => bytes.len(),
        Value::List(list) => list.len(),
        Value::Map(map) => map.len(),
        _ => return cannot_take("size", &[of.type_name()]),
    };
    Ok(Value::Number(Number::Int(size as i64)))
}

pub(super) fn search(
    search: Search,
    text: &Value<'_>,
    wanted: &Value<'_>,
    matchers: &mut Matchers<'_>,
    budget: &mut Budget,
) -> Outcome<bool> {
    let (Value::Text(text), Value::Text(wanted)) = (text, wanted) else {
        let name = Function::Search(search).name();
        return cannot_take(name, &[text.type_name(), wanted.type_name()]);
    };
    match search {
        Search::Matches => matchers.is_match(wanted, text, budget),
        _ if wanted.len() > text.len() => Ok(false),
        Search::StartsWith => budget.scan(wanted.len()).map(|()| text.starts_with(&**wanted)),
        Search::EndsWith => budget.scan(wanted.len()).map(|()| text.ends_with(&**wanted)),
        Search::Contains => {
            // The search is linear in both, and first studies what it looks for.
            budget.spend(2 + text.len() / 4 + wanted.len() / 2)?;
            Ok(text.contains(&**wanted))
        }
    }
}

pub(super) fn guard(guard: Guard, operands: &[Value<'_>], budget: &mut Budget) -> Outcome<bool> {
    match (guard, operands) {
        (Guard::Under, [Value::Text(path), Value::Text(folder)]) => {
            path::under(path, folder, budget)
        }
        (Guard::Glob, [Value::Text(path), Value::Text(pattern)]) => {
            path::glob(path, pattern, budget)
        }
        (Guard::SqlReads, [Value::Text(text)]) => sql::reads(text, budget),
        (Guard::RunsOnly, [Value::Text(line), Value::List(allowed)]) => {
            let mut commands = room_for(allowed.len(), budget)?;
            for command in allowed.items() {
                let Value::Text(command) = command else {
                    return cannot_take("runs_only", &[command.type_name()]);
                };
                commands.push(command);
            }
            shell::runs_only(line, commands.iter().map(|command| &**command), budget)
        }
        _ => cannot_take(
            Function::Guard(guard).name(),
            &Vec::from_iter(operands.iter().map(Value::type_name)),
        ),
    }
}

pub(super) fn convert<'a>(
    to: Conversion,
    from: Value<'a>,
    budget: &mut Budget,
) -> Outcome<Value<'a>> {
    let converted = match (to, &from) {
        (Conversion::Type, _) => Some(Value::Type(from.type_name())),
        (Conversion::Dyn, _)
        | (Conversion::String, Value::Text(_))
        | (Conversion::Bytes, Value::Bytes(_))
        | (Conversion::Bool, Value::Bool(_)) => return Ok(from),
        (Conversion::Int, Value::Number(number)) => {
            number.to_int().map(Number::Int).map(Value::Number)
        }
        (Conversion::Uint, Value::Number(number)) => {
            number.to_uint().map(Number::Uint).map(Value::Number)
        }
        (Conversion::Double, Value::Number(number)) => {
            Some(Value::Number(Number::Double(number.double())))
        }
        (Conversion::Int | Conversion::Uint | Conversion::Double, Value::Text(text)) => {
            budget.spend(DECIMAL_STEPS + text.len())?;
            let number = match to {
                Conversion::Int => text.parse().map(Number::Int).ok(),
                Conversion::Uint => text.parse().map(Number::Uint).ok(),
                _ => text.parse().map(Number::Double).ok(),
            };
            number.map(Value::Number)
        }
        (Conversion::Bool, Value::Text(text)) => match &**text {
            "1" | "t" | "true" | "TRUE" | "True" => Some(Value::Bool(true)),
            "0" | "f" | "false" | "FALSE" | "False" => Some(Value::Bool(false)),
            _ => None,
        },
        (Conversion::Bytes, Value::Text(text)) => {
            budget.allocate(text.len())?;
            Some(Value::Bytes(text.as_bytes().into()))
        }
        (Conversion::String, Value::Bool(flag)) => {
            Some(if *flag { "true".into() } else { "false".into() })
        }
        (Conversion::String, Value::Number(number)) => {
            let text = number.to_string();
            budget.spend(DECIMAL_STEPS)?;
            budget.allocate(text.capacity())?;
            Some(Value::built_text(text))
        }
        (Conversion::String, Value::Bytes(bytes)) => {
            budget.spend(bytes.len() / 8)?;
            budget.allocate(bytes.len())?;
            str::from_utf8(bytes).ok().map(|text| Value::built_text(text.into()))
        }
        _ => None,
    };
    converted.map_or_else(
        || {
            fail(format!(
                "{} cannot convert that {}",
                Function::Convert(to).name(),
                from.type_name()
            ))
        },
        Ok,
    )
}
