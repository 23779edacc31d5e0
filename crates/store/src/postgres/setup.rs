//! Identifying the schema, and creating it.

use super::{column, link::Link, only};
use crate::{ErrorKind, StoreError};

pub(super) const FORMAT: i32 = 1;

/// The server's version and encoding, whether the schema holds anything, and whether it is marked.
const SURVEY: &str = "
    SELECT current_setting('server_version_num')::integer, current_setting('server_encoding'),
        EXISTS (SELECT FROM pg_depend JOIN pg_namespace ON oid = refobjid
                WHERE refclassid = 'pg_namespace'::regclass AND deptype = 'n' AND nspname = 'pawl'),
        EXISTS (SELECT FROM pg_namespace AS n
                JOIN pg_class AS c ON relnamespace = n.oid JOIN pg_attribute ON attrelid = c.oid
                WHERE nspname = 'pawl' AND relname = 'store_format'
                    AND attname = 'version' AND atttypid = 'integer'::regtype)";

/// Makes sure that the database holds a store of this format.
pub(super) async fn ensure(link: &Link) -> Result<(), StoreError> {
    if is_blank(link).await?
        && let Err(failure) = link.script(include_str!("schema.sql")).await
        // Another process may have got there first.
        && is_blank(link).await?
    {
        return Err(failure.into());
    }
    Ok(())
}

/// True for a missing or empty schema, false for a store of this format, and otherwise an error.
async fn is_blank(link: &Link) -> Result<bool, StoreError> {
    let survey = only(link.query(SURVEY, &[]).await?)?;
    if column::<i32>(&survey, 0)? < 140_000 || column::<&str>(&survey, 1)? != "UTF8" {
        return Err(refuse("needs version 14 or later and the UTF8 encoding; choose another"));
    }
    match (column(&survey, 2)?, column(&survey, 3)?) {
        (false, _) => Ok(true),
        (true, false) => Err(refuse(
            "has a schema \"pawl\" that is not a Pawl store, and was left untouched; choose another",
        )),
        (true, true) => {
            let marker = only(link.query("SELECT version FROM pawl.store_format", &[]).await?)?;
            match column(&marker, 0)? {
                FORMAT => Ok(false),
                other => Err(refuse(&format!(
                    "has format {other}, and this version of Pawl knows format {FORMAT}; upgrade Pawl"
                ))),
            }
        }
    }
}

fn refuse(problem: &str) -> StoreError {
    StoreError::new(ErrorKind::Format, format!("the PostgreSQL database {problem}"))
}
