//! What can be known of a condition before it runs: its names, its types and its patterns.
//!
//! Only what is wrong for every input is a mistake.

use std::collections::BTreeSet;

use cel::{
    IdedExpr,
    common::ast::{
        CallExpr, ComprehensionExpr, EntryExpr, Expr, LiteralValue, MapExpr, operators as op,
    },
};
use pawl_control::Field;

use crate::{
    clock::WEEKDAYS,
    correction::Correction,
    eval::Arithmetic,
    guard::Guard,
    pattern::Patterns,
    problem::Problem,
    tree::{Conversion, FUNCTIONS, Function, Macro, Operator, Search, TYPE_NAMES},
    types::{Scope, Texts, Type},
};

/// The variable that holds a call's arguments.
pub(crate) const ARGUMENTS: &str = "args";

/// Gives the corrections that bear on the condition, and adds its patterns to `patterns`.
pub(crate) fn condition<'a>(
    condition: &'a IdedExpr,
    scope: Scope<'a>,
    patterns: &'a mut Patterns,
) -> Result<BTreeSet<Correction>, Vec<Problem>> {
    check(scope, patterns, |checker| checker.require_bool(condition))
}

/// The same, for an expression of any type.
pub(crate) fn expression<'a>(
    expression: &'a IdedExpr,
    scope: Scope<'a>,
    patterns: &'a mut Patterns,
) -> Result<(), Vec<Problem>> {
    check(scope, patterns, |checker| drop(checker.visit(expression))).map(drop)
}

fn check<'a>(
    scope: Scope<'a>,
    patterns: &'a mut Patterns,
    visit: impl FnOnce(&mut Checker<'a>),
) -> Result<BTreeSet<Correction>, Vec<Problem>> {
    let mut checker = Checker {
        has_arguments: scope.iter().any(|(name, _)| *name == ARGUMENTS),
        scope,
        patterns,
        problems: Vec::new(),
        corrections: BTreeSet::new(),
    };
    visit(&mut checker);
    if checker.problems.is_empty() { Ok(checker.corrections) } else { Err(checker.problems) }
}

struct Checker<'a> {
    has_arguments: bool,
    scope: Scope<'a>,
    patterns: &'a mut Patterns,
    problems: Vec<Problem>,
    corrections: BTreeSet<Correction>,
}

fn text_of(expr: &IdedExpr) -> Option<&str> {
    match &expr.expr {
        Expr::Literal(LiteralValue::String(text)) => Some(text.inner()),
        _ => None,
    }
}

impl<'a> Checker<'a> {
    /// Gives `Any`, so that one mistake is told once.
    fn mistake(&mut self, message: impl Into<String>, help: impl Into<String>) -> Type<'a> {
        self.problems.push(Problem::new(message, help));
        Type::Any
    }

    /// Whether `what` can take a value of this type, as it can if that `fits` or is unknown.
    fn require(&mut self, what: &str, given: &Type<'_>, fits: bool, needed: &str) -> bool {
        let Some(name) = given.name().filter(|_| !fits) else { return true };
        self.mistake(format!("{what} cannot take {name}"), format!("give it {needed}"));
        false
    }

    fn require_bool(&mut self, expr: &'a IdedExpr) {
        let given = self.visit(expr);
        if let Some(name) = given.name().filter(|_| given != Type::Bool) {
            self.mistake(
                format!("{name} stands where true or false is needed"),
                "compare it with something",
            );
        }
    }

    /// The parser knows CEL's optional values, which equal nothing else: `args.?n == 1` never holds.
    fn refuse_optional(&mut self) -> Type<'a> {
        self.mistake("there are no optional values", "leave out the ?, and test with has() or in")
    }

    fn visit(&mut self, expr: &'a IdedExpr) -> Type<'a> {
        match &expr.expr {
            Expr::Literal(LiteralValue::Boolean(_)) => Type::Bool,
            Expr::Literal(LiteralValue::Int(_)) => Type::Int,
            Expr::Literal(LiteralValue::UInt(_)) => Type::Uint,
            Expr::Literal(LiteralValue::Double(_)) => Type::Double,
            Expr::Literal(LiteralValue::Bytes(_)) => Type::Bytes,
            Expr::Literal(LiteralValue::String(text)) => {
                Type::Text(Texts::Written(vec![text.inner()]))
            }
            // `proposed != null` is needless, but no mistake.
            Expr::Literal(LiteralValue::Null) | Expr::Unspecified => Type::Any,
            Expr::Ident(name) => self.variable(name),
            Expr::Call(call) => self.call(call),
            Expr::Select(select) => {
                let operand = self.visit(&select.operand);
                let member = self.member(&operand, &select.field);
                if select.test { Type::Bool } else { member }
            }
            Expr::List(list) if !list.optional_indices.is_empty() => self.refuse_optional(),
            Expr::List(list) => {
                let item = list.elements.iter().map(|item| self.visit(item)).reduce(Type::or);
                Type::List(Box::new(item.unwrap_or(Type::Any)))
            }
            Expr::Map(map) => self.map(map),
            Expr::Struct(it) => {
                self.mistake(format!("there is no type {:?}", it.type_name), "use a map")
            }
            Expr::Comprehension(fold) => self.each(fold),
        }
    }

    fn map(&mut self, map: &'a MapExpr) -> Type<'a> {
        let mut keys = Vec::new();
        for entry in &map.entries {
            let EntryExpr::MapEntry(entry) = &entry.expr else { continue };
            if entry.optional {
                return self.refuse_optional();
            }
            let key = self.visit(&entry.key);
            let fits = matches!(key, Type::Bool | Type::Int | Type::Uint | Type::Text(_));
            self.require("a map's key", &key, fits, "a string, an int or a boolean");
            if let Expr::Literal(literal) = &entry.key.expr {
                if keys.contains(&literal) {
                    self.mistake("a map has one key twice", "remove one of them");
                }
                keys.push(literal);
            }
            self.visit(&entry.value);
        }
        Type::Map
    }

    fn each(&mut self, fold: &'a ComprehensionExpr) -> Type<'a> {
        let range = self.visit(&fold.iter_range);
        self.require("a macro", &range, range.is_collection(), "a list or a map");
        let item = match range {
            Type::List(item) => *item,
            _ => Type::Any,
        };
        self.scope.push((&fold.iter_var, item));
        let result = match Macro::of(fold) {
            Some(Macro::All(test) | Macro::Exists(test) | Macro::ExistsOne(test)) => {
                self.require_bool(test);
                Type::Bool
            }
            Some(Macro::Collect { only_if, item }) => {
                if let Some(test) = only_if {
                    self.require_bool(test);
                }
                Type::List(Box::new(self.visit(item)))
            }
            None => Type::Any,
        };
        self.scope.pop();
        result
    }

    fn variable(&mut self, name: &str) -> Type<'a> {
        if let Some((_, found)) = self.scope.iter().rfind(|(known, _)| *known == name) {
            return found.clone();
        }
        if TYPE_NAMES.contains(&name) {
            return Type::Name;
        }
        let Problem(message, mut help) =
            Problem::unknown("variable", name, self.scope.iter().map(|(known, _)| *known));
        let is_field = self.scope.iter().any(|(_, known)| match known {
            Type::Values(fields) => fields.iter().any(|field| field.name() == name),
            _ => false,
        });
        if is_field {
            help =
                format!("write values.{name} for its present value, or proposed for the new one");
        }
        self.mistake(message, help)
    }

    fn member(&mut self, of: &Type<'a>, name: &str) -> Type<'a> {
        match (of, of.name()) {
            (Type::Values(fields), _) => match fields.iter().find(|field| field.name() == name) {
                Some(field) => Type::of(field),
                None => {
                    let known = fields.iter().map(Field::name);
                    self.problems.push(Problem::unknown("field", name, known));
                    Type::Any
                }
            },
            (Type::Time, _) => match name {
                "weekday" => Type::Text(Texts::Choices(WEEKDAYS.into())),
                "hour" => Type::Int,
                "date" => Type::TEXT,
                _ => self.mistake(
                    format!("time has no member {name:?}"),
                    "use one of weekday, hour, date",
                ),
            },
            (Type::Map, _) | (_, None) => Type::Any,
            (_, Some(kind)) => {
                self.mistake(format!("{kind} has no member {name:?}"), "use the value itself")
            }
        }
    }

    fn call(&mut self, call: &'a CallExpr) -> Type<'a> {
        let name = call.func_name.as_str();
        if let (Some(operator), [left, right]) = (Operator::named(name), &call.args[..]) {
            return self.binary(operator, left, right);
        }
        match (name, &call.args[..]) {
            (op::LOGICAL_AND | op::LOGICAL_OR | op::LOGICAL_NOT, operands) => {
                operands.iter().for_each(|operand| self.require_bool(operand));
                Type::Bool
            }
            (op::CONDITIONAL, [test, then, otherwise]) => {
                self.require_bool(test);
                self.visit(then).or(self.visit(otherwise))
            }
            (op::NEGATE, [operand]) => {
                let operand = self.visit(operand);
                let fits = matches!(operand, Type::Int | Type::Double);
                let is_right = self.require("-", &operand, fits, "an int or a double");
                if is_right { operand } else { Type::Any }
            }
            (op::OPT_INDEX | op::OPT_SELECT, _) => self.refuse_optional(),
            _ => self.function(call),
        }
    }

    fn binary(&mut self, operator: Operator, left: &'a IdedExpr, right: &'a IdedExpr) -> Type<'a> {
        let first = self.visit(left);
        if let (Operator::In, Expr::List(list)) = (operator, &right.expr)
            && list.optional_indices.is_empty()
        {
            for item in &list.elements {
                let kind = self.visit(item);
                self.compare(&first, &kind, text_of(item));
            }
            return Type::Bool;
        }
        let second = self.visit(right);
        match operator {
            Operator::Equal | Operator::NotEqual => {
                self.compare(&first, &second, text_of(right));
                if text_of(left).is_some() && second.is_text() {
                    self.compare(&second, &first, text_of(left));
                }
            }
            Operator::Less
            | Operator::LessOrEqual
            | Operator::Greater
            | Operator::GreaterOrEqual => {
                let is_ordered = [&first, &second].into_iter().all(|side| {
                    let fits = !side.is_collection() && *side != Type::Name;
                    self.require("an ordering", side, fits, "numbers or strings")
                });
                if is_ordered {
                    self.compare(&first, &second, None);
                }
            }
            Operator::In => {
                let needed = "a list or a map; a string has contains()";
                self.require("in", &second, second.is_collection(), needed);
                if let (Type::Values(_), Some(name)) = (&second, text_of(left)) {
                    self.member(&second, name);
                }
            }
            Operator::Index => return self.index(first, &second, text_of(right)),
            Operator::Arithmetic(operator) => return self.arithmetic(operator, first, second),
        }
        Type::Bool
    }

    fn index(&mut self, of: Type<'a>, index: &Type<'a>, literal: Option<&str>) -> Type<'a> {
        match (of, literal) {
            (of, Some(name)) => self.member(&of, name),
            (Type::List(item), None) => {
                self.require("a list's index", index, index.is_number(), "a whole number");
                *item
            }
            (of, None) => {
                self.require("[]", &of, of.is_collection(), "a list or a map");
                Type::Any
            }
        }
    }

    fn arithmetic(&mut self, operator: Arithmetic, left: Type<'a>, right: Type<'a>) -> Type<'a> {
        let sign = operator.sign();
        let adds = operator == Arithmetic::Add;
        for side in [&left, &right] {
            let joins = adds && matches!(side, Type::Text(_) | Type::Bytes | Type::List(_));
            if !self.require(sign, side, side.is_number() || joins, "numbers") {
                return Type::Any;
            }
        }
        let has = |kind: Type<'_>| left == kind || right == kind;
        if has(Type::Any) {
            // Beside a double, division was true division already.
            if operator == Arithmetic::Divide && self.has_arguments && !has(Type::Double) {
                self.corrections.insert(Correction::TrueDivision);
            }
            return Type::Any;
        }
        match left.or(right) {
            Type::Any => self.mistake(
                format!("the two sides of {sign} have different types"),
                "write 2.0 beside a double and 2 beside an int, or convert one side with double(), int() or string()",
            ),
            Type::Double if operator == Arithmetic::Remainder => {
                self.mistake("% cannot take a double", "convert it with int()")
            }
            Type::Text(_) => Type::TEXT,
            both => both,
        }
    }

    fn function(&mut self, CallExpr { func_name: name, target, args }: &'a CallExpr) -> Type<'a> {
        // A macro that the parser did not expand has the wrong form. Its variable is in no scope.
        match name.as_str() {
            op::HAS => return self.misused(name, "has(x.name)"),
            op::ALL | op::EXISTS | op::EXISTS_ONE | "existsOne" | op::MAP | op::FILTER => {
                return self.misused(name, &format!("list.{name}(item, expression)"));
            }
            _ => {}
        }
        let operands = target.as_deref().into_iter().chain(args);
        let operands = Vec::from_iter(operands.map(|operand| self.visit(operand)));
        match (Function::named(name), &operands[..]) {
            (Some(Function::Size), [of]) => {
                let fits = of.is_collection() || matches!(of, Type::Text(_) | Type::Bytes);
                self.require(name, of, fits, "a string, a list or a map");
                Type::Int
            }
            (Some(Function::Convert(to)), [from]) if target.is_none() => self.convert(to, from),
            (Some(Function::Search(search)), [text, wanted])
                if target.is_some() || search == Search::Matches =>
            {
                self.require(name, text, text.is_text(), "a string");
                self.require(name, wanted, wanted.is_text(), "a string");
                if search == Search::Matches {
                    self.pattern(wanted);
                }
                Type::Bool
            }
            (Some(Function::Guard(guard)), _)
                if target.is_some() || operands.len() != guard.arity() =>
            {
                self.misused(name, guard.form())
            }
            (Some(Function::Guard(guard)), _) => self.guard(name, guard, &operands),
            (Some(Function::Search(_)), _) => self.misused(name, &format!("text.{name}('…')")),
            (Some(_), _) => self.misused(name, &format!("{name}(x)")),
            (None, _) => {
                let known = FUNCTIONS.map(|(name, _)| name);
                self.problems.push(Problem::unknown("function", name, known));
                Type::Any
            }
        }
    }

    /// What the rule itself writes as a folder, a pattern or a command is checked here.
    fn guard(&mut self, name: &str, guard: Guard, operands: &[Type<'a>]) -> Type<'a> {
        self.require(name, &operands[0], operands[0].is_text(), "a string");
        let written = match (guard, operands.get(1)) {
            (Guard::RunsOnly, Some(Type::List(item))) => item,
            (Guard::RunsOnly, Some(other)) => {
                self.require(name, other, false, "a list of commands");
                return Type::Bool;
            }
            (_, Some(written)) => written,
            (_, None) => return Type::Bool,
        };
        self.require(name, written, written.is_text(), "a string");
        if let Type::Text(Texts::Written(texts)) = written {
            for why in texts.iter().filter_map(|text| guard.objection(text)) {
                self.mistake(why, format!("write {}", guard.form()));
            }
        }
        Type::Bool
    }

    fn misused(&mut self, name: &str, form: &str) -> Type<'a> {
        self.mistake(format!("{name} is not called like that"), format!("write {form}"))
    }

    fn convert(&mut self, to: Conversion, from: &Type<'a>) -> Type<'a> {
        let result = match to {
            Conversion::Int => Type::Int,
            Conversion::Uint => Type::Uint,
            Conversion::Double => Type::Double,
            Conversion::String => Type::TEXT,
            Conversion::Bytes => Type::Bytes,
            Conversion::Bool => Type::Bool,
            Conversion::Type => return Type::Name,
            Conversion::Dyn => return Type::Any,
        };
        let (fits, needed) = if result.is_text() {
            (!from.is_collection() && *from != Type::Name, "a number, a boolean or bytes")
        } else if result.is_number() {
            (from.is_text() || from.is_number(), "a number or a string")
        } else {
            (from.is_text() || *from == result, "a string")
        };
        self.require(Function::Convert(to).name(), from, fits, needed);
        result
    }

    fn pattern(&mut self, pattern: &Type<'a>) {
        let Type::Text(Texts::Written(sources)) = pattern else {
            self.corrections.insert(Correction::ComputedPattern);
            return;
        };
        for source in sources {
            match self.patterns.add(source) {
                Ok(correction) => self.corrections.extend(correction),
                Err(why) => self.problems.push(Problem::new(
                    format!("the pattern {source:.100} is not valid RE2: {why}"),
                    r"write it as r'…', with a \ before each sign that stands for itself",
                )),
            }
        }
    }

    /// `literal` is the right side's text, if it is written out.
    fn compare(&mut self, left: &Type<'_>, right: &Type<'_>, literal: Option<&str>) {
        match (left, left.name().zip(right.name()), literal) {
            (_, Some((left, right)), _) if left != right => {
                self.mistake(
                    format!("it compares {left} with {right}, which can never match"),
                    "give both sides one type: quote strings, and leave numbers, booleans and types bare",
                );
            }
            (Type::Text(Texts::Choices(choices)), _, Some(text)) if !choices.contains(&text) => {
                let choices = choices.iter().copied();
                self.problems.push(Problem::unknown("such value as", text, choices));
            }
            _ => {}
        }
    }
}
