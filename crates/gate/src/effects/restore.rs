//! Noticing that the store has gone back in time.

use pawl_protocol::refusal::Answer;

use super::{driver::or_refuse, gate::Gate, list, memory::Memory, reading};
use crate::error::Error;

impl Gate {
    /// Says that the store was restored from a backup. The gate freezes, agents' open requests become
    /// `unknown`, every grant ends, each budget counts as spent for one window, and for one repeat
    /// window every request needs a person. Who may say so is for the host to decide.
    pub async fn restored(&self) -> Result<Answer<()>, Error> {
        or_refuse!(self.driver.declare_restored(None).await?);
        self.put_in_doubt().await.map(Ok)
    }

    /// Does now what the next claim would: holds the store against this machine's memory. It gives
    /// true if the store was behind.
    #[doc(hidden)]
    pub async fn notice_restore(&self) -> Result<bool, Error> {
        if self.driver.setup().memory.is_none() {
            return Ok(false);
        }
        let active = reading::active(&self.driver.read_active().await?)?;
        let Some(memory) = Memory::of(self.driver.setup(), &active) else { return Ok(false) };
        let is_behind = self.driver.notice_restore(&memory, None).await?;
        if is_behind {
            self.put_in_doubt().await?;
        }
        Ok(is_behind)
    }

    /// Reading the open requests stores their doubt, and so tells people.
    async fn put_in_doubt(&self) -> Result<(), Error> {
        list::open_requests(&self.driver).await.map(drop)
    }

    /// Why this machine would not notice a restore, if it has a memory that cannot be written.
    #[doc(hidden)]
    pub async fn memory_trouble(&self) -> Result<Option<String>, Error> {
        let active = reading::active(&self.driver.read_active().await?)?;
        let error =
            Memory::of(self.driver.setup(), &active).and_then(|it| it.check_writable().err());
        let place = error.zip(self.driver.setup().memory.as_ref());
        Ok(place.map(|(error, folder)| format!("{} cannot be written: {error}", folder.display())))
    }
}
