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
    #[error("the upstream answered 404 or 400, as it does once it has forgotten the session")]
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
    /// An error that is no reply to the request. rmcp makes one up if a stream cannot be resumed.
    #[error("the call was lost on its way: {}", message_of(.0))]
    Astray(Value),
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
            ServiceError::McpError(error) => {
                let error = json!(error);
                screen::stood_in_for(&error).unwrap_or(Self::Astray(error))
            }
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
    /// libraries have -32001 for a timeout and -32000 for a lost connection, but many servers use
    /// the second for any failure.
    pub(super) fn is_lost_further_on(&self) -> bool {
        const SIGNS: [&str; 16] = [
            "abort",
            "closed",
            "conn",
            "deadline",
            "eof",
            "fetch failed",
            "gateway",
            "hang up",
            "network",
            "pipe",
            "reset",
            "socket",
            "terminated",
            "timed",
            "timeout",
            "transport",
        ];
        let Self::Refused(error) = self else { return false };
        let message = message_of(error).to_lowercase();
        let has_sign = SIGNS.iter().any(|sign| message.contains(sign));
        error["code"] == -32001 || (error["code"] == -32000 && has_sign)
    }

    /// Whether the server may still be at the request.
    pub(super) fn leaves_it_running(&self) -> bool {
        !self.is_answer() || self.is_lost_further_on() || matches!(self, Self::Unsupported)
    }
}
