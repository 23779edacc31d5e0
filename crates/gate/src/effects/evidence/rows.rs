//! Reading a store's chains in batches, for an export or an audit.

use pawl_protocol::{format::Row, model::Subject};
use pawl_receipts::Timestamp;
use pawl_store::{LogEntry, Read};

use super::checkpoint::Ends;
use crate::{
    effects::{driver::failure, gate::Gate, reading},
    error::Error,
};

/// Rows at a time. With values, each can bring 2 MiB.
pub(super) const BATCH: u64 = 32;

pub(super) async fn ends(gate: &Gate) -> Result<Ends, Error> {
    let chains = gate.chains().await?;
    let view = gate.driver.read_active().await?;
    let at =
        Timestamp::from_unix_ms(view.now()).map_err(|_| pawl_control::Error::InvalidWallClock)?;
    Ok(Ends::new(reading::active(&view)?, at, chains))
}

/// The next batch, short of row `end` + 1: later rows are not this checkpoint's.
pub(super) async fn entries(
    gate: &Gate,
    subject: &Subject,
    after: u64,
    end: u64,
) -> Result<Vec<LogEntry>, Error> {
    let last = end.min(after + BATCH);
    let mut entries =
        gate.store().log(&subject.to_string(), after, (last - after) as usize).await?;
    entries.retain(|entry| entry.seq <= last);
    Ok(entries)
}

pub(super) async fn add_values(
    gate: &Gate,
    subject: &Subject,
    rows: &mut [Row],
    now: Timestamp,
) -> Result<(), Error> {
    let stream = subject.to_string();
    let keys = rows.iter().flat_map(Row::value_keys);
    let read = keys.fold(Read::new().stream(&stream), |read, key| read.record(&stream, key));
    let reading = gate.driver.read(read).await?;
    rows.iter_mut().try_for_each(|row| row.add_values(&reading, &stream, now)).map_err(failure)
}
