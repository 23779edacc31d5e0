//! Keeps a message that would take too much memory from ever being parsed. An error stands in for
//! it, so that its caller is told why.

use std::io::{self, Cursor};

use futures_util::stream;

use rmcp::model::RequestId;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};
use tokio_util::io::StreamReader;

use super::{fault::Fault, porch::Porch};

/// The longest message that an upstream may send.
pub(super) const MAX_MESSAGE: usize = 16 << 20;
pub(super) const TOO_LONG: Fault = Fault::Unkept { flaw: "has more than 16 MiB", is_error: None };
const PARTS: &str = "has more than 540,000 keys, values and brackets, or 127 levels, or has a key that begins with $serde_json::private::";
/// The member of an error's data that makes it a stand-in.
const MARK: &str = "pawl/too_large";

/// What is read of a message that is too large. The rest is passed over.
#[derive(Deserialize)]
struct Envelope {
    id: RequestId,
    method: Option<IgnoredAny>,
    result: Option<Verdict>,
}

#[derive(Deserialize)]
struct Verdict {
    #[serde(rename = "isError")]
    is_error: Option<bool>,
}

/// What to parse instead of `message`, which has too many parts. That is empty unless it is a reply.
pub(super) fn stand_in(message: &[u8]) -> String {
    match serde_json::from_slice(message) {
        Ok(Envelope { id, method: None, result }) => {
            let is_error = result.is_none_or(|result| result.is_error == Some(true));
            error_for(&id, Some(is_error))
        }
        _ => String::new(),
    }
}

/// The stand-in for the reply to `id`. Of one that is too long, not even `is_error` is known.
pub(super) fn error_for(id: &RequestId, is_error: Option<bool>) -> String {
    let error = json!({ "code": -32603, "message": "too large", "data": { MARK: is_error } });
    json!({ "jsonrpc": "2.0", "id": id, "error": error }).to_string()
}

pub(super) fn stood_in_for(error: &Value) -> Option<Fault> {
    Some(match error["data"].get(MARK)?.as_bool() {
        None => TOO_LONG,
        is_error => Fault::Unkept { flaw: PARTS, is_error },
    })
}

/// The fault of a `result` or an `error` that is JSON only in form.
pub(super) fn garbled(outcome: &str, is_error: bool) -> Fault {
    let verdict = serde_json::from_str(outcome).ok();
    let said = verdict.map(|Verdict { is_error }| is_error == Some(true));
    let flaw = "has half of a character, or a number out of range";
    Fault::Unkept { flaw, is_error: if is_error { Some(true) } else { said } }
}

/// `output`, with each line screened. One that is too long passes in pieces, for the transport to refuse.
pub(super) fn lines(
    output: impl AsyncRead + Unpin + Send + 'static,
    porch: Porch,
) -> impl AsyncRead + Unpin + Send + 'static {
    let pieces = stream::try_unfold(
        (BufReader::new(output), true, porch),
        async |(mut output, is_start, porch)| {
            let mut piece = Vec::new();
            (&mut output).take(MAX_MESSAGE as u64 + 1).read_until(b'\n', &mut piece).await?;
            let is_end = piece.ends_with(b"\n");
            if is_start
                && is_end
                && let Some(stand_in) = porch.admit(&piece, None).await
            {
                piece = format!("{stand_in}\n").into_bytes();
            }
            io::Result::Ok(
                (!piece.is_empty()).then_some((Cursor::new(piece), (output, is_end, porch))),
            )
        },
    );
    StreamReader::new(Box::pin(pieces))
}
