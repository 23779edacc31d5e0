//! Runs conditions, within a budget. The `cel` crate only parses them: its own interpreter copies
//! its input, cannot be stopped, and does not tell an argument from any other number.

mod json;
mod number;
mod operations;
mod value;

pub(crate) use number::{Arithmetic, Number};
pub(crate) use value::{Map, Value};

use crate::{
    budget::{Budget, Failure, Outcome, fail},
    pattern::{Matchers, Patterns},
    tree::{Macro, Node},
};

/// Of wording an error that is then passed over.
const ERROR_STEPS: usize = 24;

fn cannot_take<T>(what: &str, types: &[&str]) -> Outcome<T> {
    fail(format!("{what} cannot take {}", types.join(" and ")))
}

/// One assessment. All its conditions share one budget.
pub(crate) struct Evaluator<'a> {
    /// Reading one that is `None` is an error. So an answer holds whatever that variable is.
    variables: Vec<Option<Value<'a>>>,
    matchers: Matchers<'a>,
    budget: Budget,
}

impl<'a> Evaluator<'a> {
    pub(crate) fn new(variables: Vec<Option<Value<'a>>>, patterns: &'a Patterns) -> Self {
        Self { variables, matchers: Matchers::new(patterns), budget: Budget::default() }
    }

    pub(crate) fn holds(&mut self, condition: &'a Node) -> Outcome<bool> {
        let held = self.budget.held;
        let value = self.value(condition);
        // Whatever was built for a test is gone once it has its answer.
        self.budget.held = held;
        match value? {
            Value::Bool(holds) => Ok(holds),
            _ => fail("it gave neither true nor false"),
        }
    }

    /// What the expression gives, as JSON.
    pub(crate) fn json(&mut self, expression: &'a Node) -> Outcome<serde_json::Value> {
        json::of(&self.value(expression)?, &mut self.budget)
    }

    fn value(&mut self, node: &'a Node) -> Outcome<Value<'a>> {
        self.budget.spend(1)?;
        match node {
            Node::Constant(Value::Text(text)) => Ok(Value::from(&**text)),
            Node::Constant(value) => Ok(value.clone()),
            Node::Variable(place) => match self.variables.get(*place) {
                Some(Some(value)) => Ok(value.clone()),
                _ => fail("a variable has no value"),
            },
            Node::List(items) => self.list(items),
            Node::Map(entries) => self.map(entries),
            Node::Member(of, name) => match self.member(of, name)? {
                Some(member) => Ok(member),
                None => fail(format!("there is no key {name:.60}")),
            },
            Node::Has(of, name) => Ok(Value::Bool(self.member(of, name)?.is_some())),
            Node::Not(operand) => Ok(Value::Bool(!self.holds(operand)?)),
            Node::Negate(operand) => match self.value(operand)? {
                Value::Number(number) => number.negate().map(Value::Number),
                other => cannot_take("-", &[other.type_name()]),
            },
            Node::And(sides) => self.decide(false, sides.iter(), Self::holds).map(Value::Bool),
            Node::Or(sides) => self.decide(true, sides.iter(), Self::holds).map(Value::Bool),
            Node::Conditional(parts) => {
                let [test, then, otherwise] = &**parts;
                let chosen = if self.holds(test)? { then } else { otherwise };
                self.value(chosen)
            }
            Node::Binary(operator, sides) => {
                let left = self.value(&sides[0])?;
                let right = self.value(&sides[1])?;
                operations::binary(*operator, &left, &right, &mut self.budget)
            }
            Node::Size(of) => operations::size(&self.value(of)?, &mut self.budget),
            Node::Convert(to, from) => {
                operations::convert(*to, self.value(from)?, &mut self.budget)
            }
            Node::Search(search, operands) => {
                let text = self.value(&operands[0])?;
                let wanted = self.value(&operands[1])?;
                operations::search(*search, &text, &wanted, &mut self.matchers, &mut self.budget)
                    .map(Value::Bool)
            }
            Node::Guard(guard, operands) => {
                let operands =
                    operands.iter().map(|it| self.value(it)).collect::<Outcome<Vec<_>>>()?;
                operations::guard(*guard, &operands, &mut self.budget).map(Value::Bool)
            }
            Node::Each(body, range) => match self.value(range)? {
                Value::List(list) => self.each(body, list.items(), list.len()),
                Value::Map(map) => self.each(body, map.entries().map(|(key, _)| key), map.len()),
                other => cannot_take("a macro", &[other.type_name()]),
            },
        }
    }

    fn list(&mut self, nodes: &'a [Node]) -> Outcome<Value<'a>> {
        let mut items = operations::room_for(nodes.len(), &mut self.budget)?;
        for node in nodes {
            items.push(self.value(node)?);
        }
        Ok(Value::list(items))
    }

    fn map(&mut self, nodes: &'a [[Node; 2]]) -> Outcome<Value<'a>> {
        let mut entries = operations::room_for(nodes.len(), &mut self.budget)?;
        let comparisons = nodes.len().max(1).ilog2() as usize + 1;
        for [key, value] in nodes {
            let key = self.value(key)?;
            let length = if let Value::Text(text) = &key { text.len() } else { 0 };
            self.budget.spend(comparisons * (1 + length / 16))?;
            entries.push((key, self.value(value)?));
        }
        Map::new(entries).map(Value::Map)
    }

    fn member(&mut self, of: &'a Node, name: &str) -> Outcome<Option<Value<'a>>> {
        match self.value(of)? {
            Value::Map(map) => map.get(&name.into(), &mut self.budget),
            other => fail(format!("{} has no member {name:.60}", other.type_name())),
        }
    }

    /// `decisive` if any test gives that, even after an error: the answer would be the same whatever
    /// the failed test had given. A limit is no such error, and ends everything.
    fn decide<T>(
        &mut self,
        decisive: bool,
        items: impl Iterator<Item = T>,
        test: impl Fn(&mut Self, T) -> Outcome<bool>,
    ) -> Outcome<bool> {
        let mut first_error = None;
        for item in items {
            match test(self, item) {
                Ok(answer) if answer == decisive => return Ok(decisive),
                Ok(_) => {}
                Err(error @ Failure::Error(_)) => {
                    self.budget.spend(ERROR_STEPS)?;
                    first_error.get_or_insert(error);
                }
                Err(limit) => return Err(limit),
            }
        }
        first_error.map_or(Ok(!decisive), Err)
    }

    /// Runs `work` with `item` as the innermost variable.
    fn with<T>(
        &mut self,
        item: Value<'a>,
        work: impl FnOnce(&mut Self) -> Outcome<T>,
    ) -> Outcome<T> {
        self.budget.spend(1)?;
        self.variables.push(Some(item));
        let outcome = work(self);
        self.variables.pop();
        outcome
    }

    fn each(
        &mut self,
        body: &'a Macro<Node>,
        items: impl Iterator<Item = Value<'a>>,
        count: usize,
    ) -> Outcome<Value<'a>> {
        match body {
            Macro::All(test) | Macro::Exists(test) => {
                let decisive = matches!(body, Macro::Exists(_));
                self.decide(decisive, items, |this, item| this.with(item, |this| this.holds(test)))
                    .map(Value::Bool)
            }
            Macro::ExistsOne(test) => {
                let mut found = 0;
                for item in items {
                    found += usize::from(self.with(item, |this| this.holds(test))?);
                }
                Ok(Value::Bool(found == 1))
            }
            Macro::Collect { only_if, item: result } => {
                let mut results = operations::room_for(count, &mut self.budget)?;
                for item in items {
                    results.extend(self.with(item, |this| match only_if {
                        Some(test) if !this.holds(test)? => Ok(None),
                        _ => this.value(result).map(Some),
                    })?);
                }
                Ok(Value::list(results))
            }
        }
    }
}
