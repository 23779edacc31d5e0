//! The control engine in a web page. An instance of the module holds one workbench.
//!
//! `page` is the whole boundary: the module asks, and the page replies in JSON. `session` translates
//! to and from [`pawl_control::json`], and decides nothing. The JavaScript side is in `package/`.

mod page;
mod session;

use std::cell::RefCell;

use serde_json::{Value, json};

use crate::session::{Failure, Session};

thread_local! {
    static SESSION: RefCell<Option<Session>> = const { RefCell::new(None) };
}

/// Asks the page for one operation and its input, and tells it the result.
#[allow(unsafe_code, reason = "no other symbol of the module has this name")]
#[unsafe(no_mangle)]
pub extern "C" fn pawl_run() {
    // Input that is no JSON is `null`, which the engine refuses as it does any other wrong shape.
    let (operation, input) =
        (page::ask("operation", &Value::Null), page::ask("input", &Value::Null));
    let result = SESSION.with_borrow_mut(|session| match session {
        Some(session) => session.run(operation.as_str().unwrap_or_default(), &input),
        None => Session::open(&input).map(|opened| session.insert(opened).description()),
    });
    let result = match result {
        Ok(value) => json!({ "value": value }),
        Err(Failure { code, field, message }) => {
            json!({ "error": { "code": code, "field": field, "message": message } })
        }
    };
    page::ask("result", &result);
}
