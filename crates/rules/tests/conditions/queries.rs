//! `sql_reads`, on generated queries, and in PostgreSQL itself.

use std::{env::var, process::Command};

use fastrand::Rng;
use serde_json::json;

use super::*;

/// Each `@` is a value, and each `#` a query.
const QUERIES: [&str; 8] = [
    "SELECT @ FROM t",
    "SELECT g FROM t, LATERAL generate_series(1, 2 + 0 * @) AS g",
    "select @, @ from t where n > 0 order by 1 limit 3",
    "WITH q AS (#) SELECT 1 FROM q",
    "SELECT 1 FROM (#) AS q",
    "SELECT @ FROM t UNION ALL SELECT @ FROM t",
    "SELECT @ -- ; DELETE FROM t\nFROM t",
    "SELECT 1 FROM t WHERE EXISTS (#)",
];
const VALUES: [&str; 7] = [
    "n",
    "abs(@)",
    "(@ + 1)",
    "length('; DELETE FROM t; ''--')",
    "CASE WHEN n > 1 THEN @ ELSE @ END",
    "(SELECT count(*) FROM (#) AS q)",
    "coalesce(@, 2)::int",
];
const WRITING_QUERIES: [&str; 13] = [
    "SELECT 1 END; DROP TABLE t",
    "SELECT 1 END, nextval('s')",
    "SELECT @ INTO copy FROM t",
    "SELECT @ FROM t FOR UPDATE",
    "SELECT @ FROM t FOR KEY SHARE",
    "WITH gone AS (DELETE FROM t RETURNING n) SELECT @ FROM gone",
    "#; DROP TABLE t",
    "EXPLAIN ANALYZE UPDATE t SET n = @",
    "SELECT 1 FROM nextval('s')",
    "SELECT 1 FROM t, LATERAL setval('s', @)",
    "SELECT 1 FROM t ORDER BY nextval('s')",
    "SELECT 1 FROM t LIMIT nextval('s')",
    "SELECT 1 -- \r, nextval('s')",
];
const WRITING_VALUES: [&str; 9] = [
    "nextval('s')",
    "pg_catalog.\"nextval\"('s')",
    "public.abs(true)",
    "length(set_config('application_name', 'changed', false))",
    "pg_try_advisory_lock(1)::int",
    "sum(n) OVER (ORDER BY nextval('s'))",
    "count(*) FILTER (WHERE nextval('s') > 0)",
    "length(E'\\'') + nextval('s') + length('')",
    "(1 /* /* */ */ + nextval('s'))",
];

/// Fills the holes of `form`, and says whether any part of the result has an effect.
fn fill(form: &str, depth: u32, dice: &mut Rng, writes: &mut bool) -> String {
    let mut hole = |pure: &[&str], impure: &[&str]| {
        let is_impure = depth > 0 && dice.u8(..7) == 0;
        *writes |= is_impure;
        let forms =
            if is_impure { impure } else { &pure[..if depth > 0 { pure.len() } else { 1 }] };
        fill(forms[dice.usize(..forms.len())], depth.saturating_sub(1), dice, writes)
    };
    String::from_iter(form.chars().map(|c| match c {
        '@' => hole(&VALUES, &WRITING_VALUES),
        '#' => hole(&QUERIES, &WRITING_QUERIES),
        _ => c.into(),
    }))
}

/// Each with whether it has an effect, and whether it is accepted.
fn queries() -> Vec<(String, bool, bool)> {
    let (rules, mut dice) = (compile("sql_reads(args.sql)").unwrap(), Rng::with_seed(11));
    let query = |_| {
        let mut writes = false;
        let sql = fill("#", 3, &mut dice, &mut writes);
        let is_accepted = answer(&assess(&rules, &json!({ "sql": sql }))).unwrap();
        (sql, writes, is_accepted)
    };
    (0..600).map(query).collect()
}

#[test]
fn a_query_reads_just_if_no_part_of_it_has_an_effect() {
    let queries = queries();
    assert!((150..450).contains(&queries.iter().filter(|(_, writes, _)| *writes).count()));
    for (sql, writes, is_accepted) in queries {
        assert_eq!(is_accepted, !writes, "{sql}");
    }
}

#[test]
fn a_query_that_is_deep_or_long_is_refused_at_once() {
    for sql in [
        "(".repeat(9_000),
        "NOT ".repeat(3_000),
        "1+".repeat(9_000),
        "CAST(".repeat(40),
        "CASE WHEN ".repeat(900),
    ] {
        assert_eq!(
            holds("sql_reads(args.sql)", &json!({ "sql": format!("SELECT {sql}1") })),
            Some(false)
        );
    }
}

#[test]
#[ignore = "it needs PostgreSQL; cargo xtask e2e rules runs it"]
fn what_is_accepted_runs_in_a_read_only_transaction_and_leaves_nothing_behind() {
    let psql = |commands: &[&str]| {
        let mut psql = Command::new(var("PAWL_TEST_PSQL").unwrap());
        psql.args(["-XAtq", "-v", "VERBOSITY=sqlstate", &var("PAWL_TEST_DATABASE_URL").unwrap()]);
        let output = psql.args(commands.iter().flat_map(|sql| ["-c", sql])).output().unwrap();
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap())
    };
    psql(&["CREATE TABLE t AS SELECT 2 AS n; CREATE SEQUENCE s;
        CREATE FUNCTION public.abs(bool) RETURNS bigint LANGUAGE sql AS 'SELECT nextval(''s'')'"]);
    let traces = "SELECT current_setting('application_name'), count(*) FROM pg_locks WHERE locktype = 'advisory'";
    let run = |wanted: bool| {
        let queries = queries();
        let chosen = queries.iter().filter(|it| it.2 == wanted).map(|it| it.0.as_str());
        psql(&Vec::from_iter(
            ["SET default_transaction_read_only = on"].into_iter().chain(chosen).chain([traces]),
        ))
    };
    let [rows, errors] = run(true);
    assert_eq!((rows.lines().last(), errors.as_str()), (Some("psql|0"), ""));
    let [rows, errors] = run(false);
    assert!(errors.contains("25006") && rows.ends_with("changed|1\n"), "the check sees no effect");
}
