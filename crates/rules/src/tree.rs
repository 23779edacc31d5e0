//! A condition as it is run: the parser's tree, with its names resolved and its macros recognised.

use cel::{
    IdedExpr,
    common::ast::{CallExpr, ComprehensionExpr, EntryExpr, Expr, LiteralValue, operators as op},
};

use crate::{
    eval::{Arithmetic, Map, Number, Value},
    guard::Guard,
};

pub(crate) const TYPE_NAMES: [&str; 10] =
    ["int", "uint", "double", "string", "bytes", "bool", "list", "map", "null_type", "type"];

#[derive(Debug)]
pub(crate) enum Node {
    Constant(Value<'static>),
    /// Its place among the variables in scope.
    Variable(usize),
    List(Vec<Node>),
    Map(Vec<[Node; 2]>),
    Member(Box<Node>, String),
    Has(Box<Node>, String),
    Not(Box<Node>),
    Negate(Box<Node>),
    And(Box<[Node; 2]>),
    Or(Box<[Node; 2]>),
    Conditional(Box<[Node; 3]>),
    Binary(Operator, Box<[Node; 2]>),
    Size(Box<Node>),
    Convert(Conversion, Box<Node>),
    Search(Search, Box<[Node; 2]>),
    Guard(Guard, Vec<Node>),
    /// A macro, and the list or map that it goes through.
    Each(Box<Macro<Node>>, Box<Node>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Operator {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    In,
    Index,
    Arithmetic(Arithmetic),
}

impl Operator {
    pub(crate) fn named(name: &str) -> Option<Self> {
        Some(match name {
            op::EQUALS => Self::Equal,
            op::NOT_EQUALS => Self::NotEqual,
            op::LESS => Self::Less,
            op::LESS_EQUALS => Self::LessOrEqual,
            op::GREATER => Self::Greater,
            op::GREATER_EQUALS => Self::GreaterOrEqual,
            op::IN => Self::In,
            op::INDEX => Self::Index,
            op::ADD => Self::Arithmetic(Arithmetic::Add),
            op::SUBSTRACT => Self::Arithmetic(Arithmetic::Subtract),
            op::MULTIPLY => Self::Arithmetic(Arithmetic::Multiply),
            op::DIVIDE => Self::Arithmetic(Arithmetic::Divide),
            op::MODULO => Self::Arithmetic(Arithmetic::Remainder),
            _ => return None,
        })
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Search {
    Contains,
    StartsWith,
    EndsWith,
    Matches,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Conversion {
    Int,
    Uint,
    Double,
    String,
    Bytes,
    Bool,
    Type,
    Dyn,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Function {
    Size,
    Search(Search),
    Convert(Conversion),
    Guard(Guard),
}

pub(crate) const FUNCTIONS: [(&str, Function); 17] = [
    ("size", Function::Size),
    ("contains", Function::Search(Search::Contains)),
    ("startsWith", Function::Search(Search::StartsWith)),
    ("endsWith", Function::Search(Search::EndsWith)),
    ("matches", Function::Search(Search::Matches)),
    ("under", Function::Guard(Guard::Under)),
    ("glob", Function::Guard(Guard::Glob)),
    ("sql_reads", Function::Guard(Guard::SqlReads)),
    ("runs_only", Function::Guard(Guard::RunsOnly)),
    ("int", Function::Convert(Conversion::Int)),
    ("uint", Function::Convert(Conversion::Uint)),
    ("double", Function::Convert(Conversion::Double)),
    ("string", Function::Convert(Conversion::String)),
    ("bytes", Function::Convert(Conversion::Bytes)),
    ("bool", Function::Convert(Conversion::Bool)),
    ("type", Function::Convert(Conversion::Type)),
    ("dyn", Function::Convert(Conversion::Dyn)),
];

impl Function {
    pub(crate) fn named(name: &str) -> Option<Self> {
        FUNCTIONS.iter().find(|(known, _)| *known == name).map(|(_, function)| *function)
    }

    pub(crate) fn name(self) -> &'static str {
        FUNCTIONS.iter().find(|(_, known)| *known == self).map_or("", |(name, _)| name)
    }
}

/// What a macro does with each item.
#[derive(Debug)]
pub(crate) enum Macro<T> {
    All(T),
    Exists(T),
    ExistsOne(T),
    /// `map` and `filter`.
    Collect {
        only_if: Option<T>,
        item: T,
    },
}

fn operation(expr: &IdedExpr) -> Option<(&str, &[IdedExpr])> {
    match &expr.expr {
        Expr::Call(call) => Some((&call.func_name, &call.args)),
        _ => None,
    }
}

impl<'a> Macro<&'a IdedExpr> {
    /// The macro that the parser expanded into this fold.
    pub(crate) fn of(fold: &'a ComprehensionExpr) -> Option<Self> {
        let appended = |step: &'a IdedExpr| match operation(step)? {
            (op::ADD, [_, IdedExpr { expr: Expr::List(list), .. }]) => list.elements.first(),
            _ => None,
        };
        let builds_list = matches!(fold.accu_init.expr, Expr::List(_));
        Some(match operation(&fold.loop_step)? {
            (op::LOGICAL_AND, [_, test]) => Self::All(test),
            (op::LOGICAL_OR, [_, test]) => Self::Exists(test),
            (op::CONDITIONAL, [test, step, _]) if builds_list => {
                Self::Collect { only_if: Some(test), item: appended(step)? }
            }
            (op::CONDITIONAL, [test, _, _]) => Self::ExistsOne(test),
            _ => Self::Collect { only_if: None, item: appended(&fold.loop_step)? },
        })
    }
}

/// The tree of a condition over these variables. It has one if `check` found nothing wrong.
pub(crate) fn build<'a>(condition: &'a IdedExpr, variables: Vec<&'a str>) -> Option<Node> {
    Builder { variables }.node(condition)
}

struct Builder<'a> {
    variables: Vec<&'a str>,
}

impl<'a> Builder<'a> {
    fn node(&mut self, expr: &'a IdedExpr) -> Option<Node> {
        match &expr.expr {
            Expr::Literal(literal) => Some(Node::Constant(constant(literal))),
            Expr::Ident(name) => match self.variables.iter().rposition(|known| known == name) {
                Some(place) => Some(Node::Variable(place)),
                None => {
                    let name = TYPE_NAMES.into_iter().find(|known| known == name)?;
                    Some(Node::Constant(Value::Type(name)))
                }
            },
            Expr::Select(select) => {
                let node = if select.test { Node::Has } else { Node::Member };
                Some(node(Box::new(self.node(&select.operand)?), select.field.clone()))
            }
            Expr::List(list) => self.nodes(&list.elements).map(list_of),
            Expr::Map(map) => {
                let entries = map.entries.iter().map(|entry| match &entry.expr {
                    EntryExpr::MapEntry(it) => Some([self.node(&it.key)?, self.node(&it.value)?]),
                    EntryExpr::StructField(_) => None,
                });
                entries.collect::<Option<_>>().map(map_of)
            }
            Expr::Call(call) => self.call(call),
            Expr::Comprehension(fold) => self.each(fold),
            Expr::Struct(_) | Expr::Unspecified => None,
        }
    }

    fn nodes(&mut self, all: impl IntoIterator<Item = &'a IdedExpr>) -> Option<Vec<Node>> {
        all.into_iter().map(|expr| self.node(expr)).collect()
    }

    fn call(&mut self, call: &'a CallExpr) -> Option<Node> {
        let operands = self.nodes(call.target.as_deref().into_iter().chain(&call.args))?;
        let only = |mut operands: Vec<Node>| operands.pop().map(Box::new);
        if let Some(operator) = Operator::named(&call.func_name) {
            return Some(Node::Binary(operator, operands.try_into().ok()?));
        }
        Some(match call.func_name.as_str() {
            op::LOGICAL_NOT => Node::Not(only(operands)?),
            op::NEGATE => Node::Negate(only(operands)?),
            op::LOGICAL_AND => Node::And(operands.try_into().ok()?),
            op::LOGICAL_OR => Node::Or(operands.try_into().ok()?),
            op::CONDITIONAL => Node::Conditional(operands.try_into().ok()?),
            name => match Function::named(name)? {
                Function::Size => Node::Size(only(operands)?),
                Function::Convert(to) => Node::Convert(to, only(operands)?),
                Function::Guard(guard) => Node::Guard(guard, operands),
                Function::Search(search) => Node::Search(search, operands.try_into().ok()?),
            },
        })
    }

    fn each(&mut self, fold: &'a ComprehensionExpr) -> Option<Node> {
        let range = self.node(&fold.iter_range)?;
        self.variables.push(&fold.iter_var);
        let body = match Macro::of(fold)? {
            Macro::All(test) => Macro::All(self.node(test)?),
            Macro::Exists(test) => Macro::Exists(self.node(test)?),
            Macro::ExistsOne(test) => Macro::ExistsOne(self.node(test)?),
            Macro::Collect { only_if, item } => {
                Macro::Collect { only_if: self.nodes(only_if)?.pop(), item: self.node(item)? }
            }
        };
        self.variables.pop();
        Some(Node::Each(Box::new(body), Box::new(range)))
    }
}

fn constant(literal: &LiteralValue) -> Value<'static> {
    match literal {
        LiteralValue::Null => Value::Null,
        LiteralValue::Boolean(flag) => Value::Bool(*flag.inner()),
        LiteralValue::Int(int) => Value::Number(Number::Int(*int.inner())),
        LiteralValue::UInt(uint) => Value::Number(Number::Uint(*uint.inner())),
        LiteralValue::Double(double) => Value::Number(Number::Double(*double.inner())),
        LiteralValue::String(text) => Value::built_text(text.inner().into()),
        LiteralValue::Bytes(bytes) => Value::Bytes(bytes.inner().into()),
    }
}

impl Node {
    fn constant(&self) -> Option<Value<'static>> {
        match self {
            Self::Constant(value) => Some(value.clone()),
            _ => None,
        }
    }
}

/// A list of constants is built once, here, and not for each item of a macro around it.
fn list_of(items: Vec<Node>) -> Node {
    match items.iter().map(Node::constant).collect() {
        Some(constants) => Node::Constant(Value::list(constants)),
        None => Node::List(items),
    }
}

fn map_of(entries: Vec<[Node; 2]>) -> Node {
    let constants = entries.iter().map(|[key, value]| key.constant().zip(value.constant()));
    match constants.collect::<Option<_>>().map(Map::new) {
        Some(Ok(map)) => Node::Constant(Value::Map(map)),
        _ => Node::Map(entries),
    }
}
