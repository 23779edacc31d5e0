//! `sql_reads`: one query in PostgreSQL's dialect that can only read.

use std::ops::ControlFlow;

use sqlparser::{
    ast::{
        ArrayElemTypeDef, BinaryOperator, DataType, Expr, Ident, ObjectName, Query, Select,
        SetExpr, Statement, TableFactor, Visit, Visitor,
    },
    dialect::PostgreSqlDialect,
    parser::Parser,
    tokenizer::{Token, Tokenizer},
};

use crate::{
    budget::{Budget, Outcome},
    set::with_stack_to_parse,
};

const MAX_BYTES: usize = 32 << 10;
const MAX_TOKENS: usize = 4_000;
/// The parser tries some forms twice at each level, so its time doubles with their nesting.
const MAX_BRACKETS: usize = 10;
const MAX_RECURSION: usize = 32;
/// What parsing counts for, so that one assessment parses at most a hundred queries.
const STEPS: usize = 200_000;

/// PostgreSQL's own functions that change nothing, wait for nothing and read no file.
const PURE: &str = "\
    abs age array array_agg array_length array_position array_to_string avg bool_and bool_or btrim \
    cardinality ceil ceiling char_length coalesce concat concat_ws corr count covar_pop covar_samp \
    cume_dist current_database current_date current_schema current_time current_timestamp \
    current_user date date_bin date_part date_trunc dense_rank every exp first_value floor format \
    generate_series greatest grouping initcap json_agg json_array_elements json_array_length \
    json_build_array json_build_object json_each json_object_agg jsonb_agg jsonb_array_elements \
    jsonb_array_elements_text jsonb_array_length jsonb_build_array jsonb_build_object jsonb_each \
    jsonb_each_text jsonb_object_agg jsonb_object_keys jsonb_pretty jsonb_typeof lag last_value \
    lead least left length ln localtime localtimestamp log lower lpad ltrim make_date \
    make_interval max md5 min mod mode now nth_value ntile nullif octet_length percent_rank \
    percentile_cont percentile_disc pg_relation_size pg_size_pretty pg_total_relation_size \
    pg_typeof plainto_tsquery power random rank regexp_match regexp_matches regexp_replace \
    regexp_split_to_array regexp_split_to_table regr_intercept regr_slope replace reverse right \
    round row row_number row_to_json rpad rtrim sign split_part sqrt starts_with stddev stddev_pop \
    stddev_samp string_agg string_to_array strpos substr sum timezone to_char to_date to_json \
    to_jsonb to_number to_timestamp to_tsquery to_tsvector translate trunc unnest upper var_pop \
    var_samp variance version width_bucket";

/// With one of these as a word, a text is refused whatever the parser makes of it.
const FORBIDDEN: [&str; 8] =
    ["into", "insert", "update", "delete", "merge", "share", "operator", "uescape"];

pub(crate) fn reads(text: &str, budget: &mut Budget) -> Outcome<bool> {
    budget.spend(STEPS)?;
    let is_odd = |c: char| c == '\\' || (c.is_control() && !matches!(c, '\n' | '\t' | '\r'));
    let has_lone_return = text.split("\r\n").any(|line| line.contains('\r'));
    if text.len() > MAX_BYTES || text.contains(is_odd) || text.contains("/*") || has_lone_return {
        return Ok(false);
    }
    Ok(with_stack_to_parse(|| has_plain_tokens(text) && is_one_read(text)).unwrap_or(false))
}

fn has_plain_tokens(text: &str) -> bool {
    let Ok(mut tokens) = Tokenizer::new(&PostgreSqlDialect {}, text).tokenize() else {
        return false;
    };
    tokens.retain(|token| !matches!(token, Token::Whitespace(_)));
    tokens.pop_if(|last| *last == Token::SemiColon);
    let mut depth = 0_usize;
    tokens.len() <= MAX_TOKENS
        && tokens.iter().all(|token| match token {
            Token::LParen | Token::LBracket => {
                depth += 1;
                depth <= MAX_BRACKETS
            }
            Token::RParen | Token::RBracket => depth.checked_sub(1).map(|it| depth = it).is_some(),
            Token::Word(word) => {
                word.quote_style == Some('"')
                    || !FORBIDDEN.iter().any(|forbidden| word.value.eq_ignore_ascii_case(forbidden))
            }
            Token::DollarQuotedString(_) | Token::SemiColon => false,
            _ => true,
        })
}

fn is_one_read(text: &str) -> bool {
    let parser = Parser::new(&PostgreSqlDialect {}).with_recursion_limit(MAX_RECURSION);
    let Ok(mut parser) = parser.try_with_sql(text) else { return false };
    let Ok(Statement::Query(query)) = parser.parse_statement() else { return false };
    // The parser stops where it understands no more, and PostgreSQL may read on.
    let _ = parser.consume_token(&Token::SemiColon);
    if parser.peek_token().token != Token::EOF {
        return false;
    }
    let mut walk = Walk::default();
    // PostgreSQL reads `n.f` as `f(n)`, and with a function in FROM, `n` can be a plain value.
    query.visit(&mut walk).is_continue() && !(walk.has_function_in_from && walk.has_qualified_name)
}

#[derive(Default)]
struct Walk {
    has_function_in_from: bool,
    has_qualified_name: bool,
}

fn require(holds: bool) -> ControlFlow<()> {
    if holds { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
}

fn is_pure(name: &ObjectName) -> bool {
    let spelt = |it: &Ident| {
        if it.quote_style.is_some() { it.value.clone() } else { it.value.to_ascii_lowercase() }
    };
    let parts: Option<Vec<String>> = name.0.iter().map(|part| part.as_ident().map(spelt)).collect();
    let is_listed = |function: &str| PURE.split(' ').any(|pure| pure == function);
    match parts.as_deref() {
        Some([function]) => is_listed(function),
        Some([schema, function]) => schema == "pg_catalog" && is_listed(function),
        _ => false,
    }
}

/// A cast to a type of the database's own can run any function.
fn is_built_in(kind: &DataType) -> bool {
    match kind {
        DataType::Array(ArrayElemTypeDef::SquareBracket(item, _)) => is_built_in(item),
        DataType::Array(_) | DataType::Custom(..) => false,
        _ => true,
    }
}

fn is_plain(body: &SetExpr) -> bool {
    match body {
        SetExpr::Select(_) | SetExpr::Query(_) | SetExpr::Values(_) => true,
        SetExpr::SetOperation { left, right, .. } => is_plain(left) && is_plain(right),
        _ => false,
    }
}

impl Visitor for Walk {
    type Break = ();

    fn pre_visit_statement(&mut self, _: &Statement) -> ControlFlow<()> {
        ControlFlow::Break(())
    }

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<()> {
        let Query { body, locks, for_clause, pipe_operators, .. } = query;
        require(
            is_plain(body) && locks.is_empty() && for_clause.is_none() && pipe_operators.is_empty(),
        )
    }

    fn pre_visit_select(&mut self, select: &Select) -> ControlFlow<()> {
        require(select.into.is_none() && select.top.is_none())
    }

    fn pre_visit_table_factor(&mut self, table: &TableFactor) -> ControlFlow<()> {
        require(match table {
            TableFactor::Table { args: None, with_hints, sample, .. } => {
                with_hints.is_empty() && sample.is_none()
            }
            TableFactor::Table { name, .. } | TableFactor::Function { name, .. } => {
                self.has_function_in_from = true;
                is_pure(name)
            }
            TableFactor::UNNEST { .. } => {
                self.has_function_in_from = true;
                true
            }
            TableFactor::Derived { .. } | TableFactor::NestedJoin { .. } => true,
            _ => false,
        })
    }

    fn pre_visit_expr(&mut self, expr: &Expr) -> ControlFlow<()> {
        use Expr::*;
        self.has_qualified_name |= matches!(expr, CompoundIdentifier(_));
        require(match expr {
            Function(function) => is_pure(&function.name),
            Cast { data_type, .. } => is_built_in(data_type),
            TypedString(typed) => is_built_in(&typed.data_type),
            BinaryOp { op, .. } | AnyOp { compare_op: op, .. } | AllOp { compare_op: op, .. } => {
                !matches!(op, BinaryOperator::Custom(_) | BinaryOperator::PGCustomBinaryOperator(_))
            }
            Identifier(_) | CompoundIdentifier(_) | Value(_) | Nested(_) | Tuple(_) | Array(_) => {
                true
            }
            IsFalse(_) | IsNotFalse(_) | IsTrue(_) | IsNotTrue(_) | IsNull(_) | IsNotNull(_) => {
                true
            }
            IsDistinctFrom(..)
            | IsNotDistinctFrom(..)
            | In { .. }
            | Between { .. }
            | UnaryOp { .. } => true,
            Like { .. } | ILike { .. } | SimilarTo { .. } | Collate { .. } | Case { .. } => true,
            AtTimeZone { .. } | Extract { .. } | Interval(_) | Ceil { .. } | Floor { .. } => true,
            Position { .. } | Substring { .. } | Trim { .. } | Overlay { .. } => true,
            Exists { .. } | Subquery(_) | GroupingSets(_) | Cube(_) | Rollup(_) => true,
            _ => false,
        })
    }
}
