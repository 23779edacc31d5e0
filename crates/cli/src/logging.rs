//! The log of a long-lived process, on standard error.

use std::io::{self, Write};

use pawl_gate::text::{visible, visible_json};
use tracing_subscriber::{
    filter::{LevelFilter, Targets},
    layer::SubscriberExt,
    util::SubscriberInitExt,
};

use crate::args::LogFormat;

/// Takes whole events. Each is one line, whoever's text it quotes.
struct Log(LogFormat);

impl Write for Log {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        let text = String::from_utf8_lossy(event);
        let line = match self.0 {
            LogFormat::Text => format!("{}\n", visible(text.trim_end_matches('\n'))),
            LogFormat::Json => format!("{}\n", visible_json(text.trim_end_matches('\n'))),
        };
        io::stderr().write_all(line.as_bytes()).map(|()| event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Our own events only: a library's might hold arguments.
pub fn start(format: LogFormat) {
    let ours =
        tracing_subscriber::registry().with(Targets::new().with_target("pawl", LevelFilter::INFO));
    let lines =
        tracing_subscriber::fmt::layer().with_writer(move || Log(format)).with_target(false);
    match format {
        LogFormat::Text => ours.with(lines).init(),
        LogFormat::Json => ours.with(lines.json().flatten_event(true).with_span_list(false)).init(),
    }
}
