//! Why an upstream gave no result.

use std::time::Duration;

use rmcp::{
    ServiceError,
    transport::{DynamicTransportError, streamable_http_client::StreamableHttpError},
};
use serde_json::{Value, json};

use super::screen;

/// Why an upstream gave no result.
#[derive(Debug, thiserror::Error)]
pub enum Unanswered {
    /// It did not start. The words may quote its error output, so they are for the operator.
    #[error("{0}")]
    Unstarted(String),
    /// The words are our own.
    #[error("{0}")]
    Lost(String),
    /// It answered with this JSON-RPC error, which has a `code` and a `message`.
    #[error("{}", message_of(.0))]
    Refused(Value),
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Fault {
    /// A JSON-RPC error, with a `code` and a `message`.
    #[error("{}", message_of(.0))]
    Refused(Value),
    /// `is_error` is what the reply said of itself, if that could be read.
    #[error("the upstream answered, but its reply {flaw}, and was not kept")]
    Unkept { flaw: &'static str, is_error: Option<bool> },
    #[error("the upstream wanted more input, or began a task, and neither is supported")]
    Unsupported,
    #[error("the upstream answered 404 Not Found, as it does once it has forgotten the session")]
    SessionEnded,
    /// So it was not sent.
    #[error("no connection to the upstream could be made")]
    Unreached,
    #[error("the upstream answered with the HTTP status {0}")]
    Status(u16),
    #[error("the upstream gave no answer within {0:?}")]
    Silent(Duration),
    #[error("the upstream's answer is not what MCP has for it")]
    Unreadable,
    #[error("the connection to the upstream was lost during the call")]
    Lost,
}

fn message_of(error: &Value) -> &str {
    error["message"].as_str().unwrap_or_default()
}

impl From<Fault> for Unanswered {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Refused(error) => Self::Refused(error),
            fault => Self::Lost(fault.to_string()),
        }
    }
}

impl Fault {
    /// The `error` of a reply, in whatever shape the server gave it.
    pub(super) fn said(error: Value) -> Self {
        if let Some(unkept) = screen::stood_in_for(&error) {
            return unkept;
        }
        let code = error["code"].as_i64().and_then(|code| i32::try_from(code).ok());
        if code.is_some() && error["message"].is_string() {
            return Self::Refused(error);
        }
        let message = error["message"].as_str().or(error.as_str());
        let message = message.map_or_else(|| error.to_string(), Into::into);
        Self::Refused(json!({ "code": code.unwrap_or(-32603), "message": message }))
    }

    pub(super) fn of(error: ServiceError) -> Self {
        match error {
            ServiceError::McpError(error) => Self::said(json!(error)),
            ServiceError::Timeout { timeout } => Self::Silent(timeout),
            ServiceError::ResponseTooLarge { .. } => screen::TOO_LONG,
            ServiceError::TransportSend(error) => Self::of_transport(&error),
            ServiceError::UnexpectedResponse | ServiceError::ResponseDecode { .. } => {
                Self::Unreadable
            }
            _ => Self::Lost,
        }
    }

    pub(super) fn of_transport(error: &DynamicTransportError) -> Self {
        match error.error.downcast_ref::<StreamableHttpError<reqwest::Error>>() {
            Some(StreamableHttpError::SessionExpired) => Self::SessionEnded,
            Some(StreamableHttpError::Client(error)) if error.is_connect() => Self::Unreached,
            Some(StreamableHttpError::HttpStatus(error)) => Self::Status(error.status),
            Some(StreamableHttpError::AuthRequired(_)) => Self::Status(401),
            Some(StreamableHttpError::InsufficientScope(_)) => Self::Status(403),
            Some(StreamableHttpError::ResponseBodyTooLarge { .. }) => screen::TOO_LONG,
            Some(
                StreamableHttpError::Deserialize(_)
                | StreamableHttpError::UnexpectedContentType(_)
                | StreamableHttpError::UnexpectedServerResponse(_),
            ) => Self::Unreadable,
            _ => Self::Lost,
        }
    }

    /// Whether the session is still good for other calls.
    pub(super) fn is_answer(&self) -> bool {
        matches!(
            self,
            Self::Refused(_) | Self::Unkept { .. } | Self::Unsupported | Self::Status(413 | 429)
        )
    }

    /// Whether a proxy reports that it lost the server behind it, where the call may still run. MCP's
    /// libraries use these codes for that, but servers use them for any failure too.
    pub(super) fn is_lost_further_on(&self) -> bool {
        let Self::Refused(error) = self else { return false };
        let message = message_of(error).to_lowercase();
        let signs = ["connection", "closed", "timed out", "timeout"];
        matches!(error["code"].as_i64(), Some(-32000 | -32001))
            && signs.iter().any(|sign| message.contains(sign))
    }
}
