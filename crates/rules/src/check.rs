//! What can be known of a condition before it runs: its names, and the types that it compares.

use cel::{
    IdedExpr,
    common::ast::{CallExpr, EntryExpr, Expr, LiteralValue, operators as op},
};
use pawl_control::{Field, FieldType};

const FUNCTIONS: [&str; 13] = [
    "size",
    "contains",
    "startsWith",
    "endsWith",
    "matches",
    "int",
    "uint",
    "double",
    "string",
    "bytes",
    "bool",
    "type",
    "dyn",
];
const TYPE_NAMES: [&str; 10] =
    ["int", "uint", "double", "string", "bytes", "bool", "list", "map", "null_type", "type"];

/// What is wrong, and the likely fix.
pub(crate) struct Problem(pub(crate) String, pub(crate) String);

impl Problem {
    pub(crate) fn new(message: impl Into<String>, help: impl Into<String>) -> Self {
        Self(message.into(), help.into())
    }

    pub(crate) fn unknown<'a>(
        what: &str,
        name: &str,
        known: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        let known = Vec::from_iter(known);
        let nearest = known.iter().min_by_key(|known| strsim::damerau_levenshtein(known, name));
        let help = match nearest
            .filter(|near| strsim::damerau_levenshtein(near, name) <= 1 + name.len() / 4)
        {
            Some(near) => format!("did you mean {near:?}?"),
            None => format!("use one of {:.300}", known.join(", ")),
        };
        Self::new(format!("there is no {what} {name:?}"), help)
    }
}

#[derive(Debug, Clone)]
pub(crate) enum Type<'a> {
    Any,
    Bool,
    Number,
    /// With the only values that it can have, if those are known.
    Text(Option<Vec<&'a str>>),
    /// The map of a scenario's values.
    Values(&'a [Field]),
}

impl<'a> Type<'a> {
    pub(crate) fn of(field: &'a Field) -> Self {
        match field.kind() {
            FieldType::Boolean => Self::Bool,
            FieldType::String => {
                Self::Text(field.choices().map(|all| all.iter().map(|it| it.as_str()).collect()))
            }
            _ => Self::Number,
        }
    }

    fn name(&self) -> Option<&'static str> {
        match self {
            Self::Any => None,
            Self::Bool => Some("a boolean"),
            Self::Number => Some("a number"),
            Self::Text(_) => Some("a string"),
            Self::Values(_) => Some("a map"),
        }
    }
}

/// The variables that a condition may name. A later one hides an earlier one.
pub(crate) type Scope<'a> = Vec<(String, Type<'a>)>;

pub(crate) fn condition(condition: &IdedExpr, scope: Scope<'_>) -> Vec<Problem> {
    let mut checker = Checker { scope, problems: Vec::new() };
    checker.require_bool(condition);
    checker.problems
}

struct Checker<'a> {
    scope: Scope<'a>,
    problems: Vec<Problem>,
}

fn text_of(expr: &IdedExpr) -> Option<&str> {
    match &expr.expr {
        Expr::Literal(LiteralValue::String(text)) => Some(text.inner()),
        _ => None,
    }
}

impl<'a> Checker<'a> {
    fn require_bool(&mut self, expr: &IdedExpr) {
        if let Some(name) = self.visit(expr).name().filter(|name| Some(*name) != Type::Bool.name())
        {
            self.problems.push(Problem::new(
                format!("{name} stands where true or false is needed"),
                "compare it with something",
            ));
        }
    }

    fn visit(&mut self, expr: &IdedExpr) -> Type<'a> {
        match &expr.expr {
            Expr::Literal(LiteralValue::Boolean(_)) => return Type::Bool,
            Expr::Literal(LiteralValue::String(_)) => return Type::Text(None),
            Expr::Literal(
                LiteralValue::Int(_) | LiteralValue::UInt(_) | LiteralValue::Double(_),
            ) => return Type::Number,
            Expr::Literal(_) | Expr::Unspecified => {}
            Expr::Ident(name) => return self.variable(name),
            Expr::Call(call) => return self.call(call),
            Expr::Select(select) => {
                let operand = self.visit(&select.operand);
                let member = self.member(&operand, &select.field);
                return if select.test { Type::Bool } else { member };
            }
            Expr::List(list) => list.elements.iter().for_each(|item| drop(self.visit(item))),
            Expr::Map(map) => {
                for entry in &map.entries {
                    if let EntryExpr::MapEntry(entry) = &entry.expr {
                        self.visit(&entry.key);
                        self.visit(&entry.value);
                    }
                }
            }
            Expr::Struct(it) => self
                .problems
                .push(Problem::new(format!("there is no type {:?}", it.type_name), "use a map")),
            Expr::Comprehension(each) => {
                self.visit(&each.iter_range);
                let outer = self.scope.len();
                let bound = [&each.iter_var, &each.accu_var].into_iter().chain(&each.iter_var2);
                self.scope.extend(bound.map(|name| (name.clone(), Type::Any)));
                self.visit(&each.loop_step);
                self.scope.truncate(outer);
            }
        }
        Type::Any
    }

    fn variable(&mut self, name: &str) -> Type<'a> {
        if let Some((_, found)) = self.scope.iter().rfind(|(known, _)| known == name) {
            return found.clone();
        }
        if !TYPE_NAMES.contains(&name) {
            let mut problem = Problem::unknown(
                "variable",
                name,
                self.scope
                    .iter()
                    .map(|(known, _)| known.as_str())
                    .filter(|it| !it.starts_with('@')),
            );
            if self.scope.iter().any(|(_, it)| matches!(it, Type::Values(fields) if fields.iter().any(|field| field.name() == name))) {
                problem.1 = format!("write values.{name} for its present value, or proposed for the new one");
            }
            self.problems.push(problem);
        }
        Type::Any
    }

    fn member(&mut self, of: &Type<'a>, name: &str) -> Type<'a> {
        match (of, of.name()) {
            (Type::Values(fields), _) => match fields.iter().find(|field| field.name() == name) {
                Some(field) => return Type::of(field),
                None => self.problems.push(Problem::unknown(
                    "field",
                    name,
                    fields.iter().map(Field::name),
                )),
            },
            (_, Some(kind)) => self.problems.push(Problem::new(
                format!("{kind} has no member {name:?}"),
                "use the value itself",
            )),
            (_, None) => {}
        }
        Type::Any
    }

    fn call(&mut self, CallExpr { func_name: name, target, args }: &CallExpr) -> Type<'a> {
        match (name.as_str(), &args[..]) {
            (op::LOGICAL_AND | op::LOGICAL_OR | op::LOGICAL_NOT, _) => {
                args.iter().for_each(|arg| self.require_bool(arg))
            }
            (op::EQUALS | op::NOT_EQUALS, [left, right]) => {
                let types = [self.visit(left), self.visit(right)];
                self.compare(&types[0], &types[1], text_of(right));
                if text_of(left).is_some() && types[0].name() == types[1].name() {
                    self.compare(&types[1], &types[0], text_of(left));
                }
            }
            (op::LESS | op::LESS_EQUALS | op::GREATER | op::GREATER_EQUALS, [left, right]) => {
                let types = [self.visit(left), self.visit(right)];
                self.compare(&types[0], &types[1], None);
            }
            (op::IN, [needle, IdedExpr { expr: Expr::List(list), .. }]) => {
                let needle = self.visit(needle);
                for item in &list.elements {
                    let kind = self.visit(item);
                    self.compare(&needle, &kind, text_of(item));
                }
            }
            (op::INDEX, [map, key]) => {
                let (map, _) = (self.visit(map), self.visit(key));
                return text_of(key).map_or(Type::Any, |key| self.member(&map, key));
            }
            _ => {
                target.as_deref().into_iter().chain(args).for_each(|arg| drop(self.visit(arg)));
                if name.starts_with(|c: char| c.is_alphabetic())
                    && !FUNCTIONS.contains(&name.as_str())
                {
                    self.problems.push(Problem::unknown("function", name, FUNCTIONS));
                }
                return match name.as_str() {
                    "size" | "int" | "uint" | "double" => Type::Number,
                    "string" => Type::Text(None),
                    _ => Type::Any,
                };
            }
        }
        Type::Bool
    }

    /// `literal` is the right side's text, if it is written out.
    fn compare(&mut self, left: &Type<'_>, right: &Type<'_>, literal: Option<&str>) {
        match (left, left.name().zip(right.name()), literal) {
            (_, Some((left, right)), _) if left != right => {
                let help =
                    "give both sides one type: quote strings, and leave numbers and booleans bare";
                self.problems.push(Problem::new(
                    format!("it compares {left} with {right}, which can never match"),
                    help,
                ));
            }
            (Type::Text(Some(choices)), _, Some(text)) if !choices.contains(&text) => {
                self.problems.push(Problem::unknown(
                    "such value as",
                    text,
                    choices.iter().copied(),
                ));
            }
            _ => {}
        }
    }
}
