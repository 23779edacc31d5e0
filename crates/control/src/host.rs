//! What the engine takes from its surroundings: clocks and ids.

use std::{
    fmt,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use pawl_receipts::Timestamp;

use crate::Error;

/// The most that a wall time may be, either side of 1970.
const MAX_WALL_MS: f64 = 8.64e15;

/// The time. Each reading is checked when it is used, and a bad one commits nothing.
pub trait Clock: Send + Sync {
    /// Milliseconds since 1970. It dates things, and decides nothing.
    fn wall_ms(&self) -> f64;

    /// Milliseconds since some moment, never going back. It decides when an arm is over.
    fn monotonic_ms(&self) -> f64;

    /// Names that moment: two clocks may have the same origin only if their monotonic readings can
    /// be compared. An arm made under another origin is over.
    fn origin(&self) -> u64;

    /// The text for records and receipts, as `YYYY-MM-DDTHH:MM:SS.mmmZ`, if not the wall time.
    fn iso(&self) -> Option<String> {
        None
    }
}

/// A clock for tests, which moves only when told to. Clones share its time.
#[derive(Debug, Clone)]
pub struct ManualClock {
    /// The bits of the wall and the monotonic reading.
    readings: Arc<[AtomicU64; 2]>,
    origin: u64,
}

impl ManualClock {
    /// A clock at the wall time `wall_ms` and the monotonic time 0, with an origin that no other
    /// manual clock of this process has.
    pub fn new(wall_ms: f64) -> Self {
        static ORIGINS: AtomicU64 = AtomicU64::new(0);
        let readings = [wall_ms, 0.0].map(|reading| AtomicU64::new(reading.to_bits()));
        Self { readings: Arc::new(readings), origin: ORIGINS.fetch_add(1, Relaxed) }
    }

    /// Sets both readings.
    pub fn set(&self, wall_ms: f64, monotonic_ms: f64) {
        self.readings[0].store(wall_ms.to_bits(), Relaxed);
        self.readings[1].store(monotonic_ms.to_bits(), Relaxed);
    }

    /// Moves both readings on by `ms`.
    pub fn advance(&self, ms: f64) {
        self.set(self.wall_ms() + ms, self.monotonic_ms() + ms);
    }
}

impl Clock for ManualClock {
    fn wall_ms(&self) -> f64 {
        f64::from_bits(self.readings[0].load(Relaxed))
    }

    fn monotonic_ms(&self) -> f64 {
        f64::from_bits(self.readings[1].load(Relaxed))
    }

    fn origin(&self) -> u64 {
        self.origin
    }
}

/// A clock, a source of ids and the length of an arm. Cheap to clone.
#[derive(Clone)]
pub struct Host {
    clock: Arc<dyn Clock>,
    ids: Arc<dyn Fn() -> String + Send + Sync>,
    arm_ms: f64,
}

impl Host {
    /// A host whose arms last 15 seconds. A change's id is the adapter's prefix followed by what
    /// `ids` gives, which must be new each time and made of `A-Za-z0-9._:-`.
    pub fn new(
        clock: impl Clock + 'static,
        ids: impl Fn() -> String + Send + Sync + 'static,
    ) -> Self {
        Self { clock: Arc::new(clock), ids: Arc::new(ids), arm_ms: 15_000.0 }
    }

    /// The machine's clocks, and random ids of 32 hex digits.
    #[cfg(feature = "system")]
    pub fn system() -> Self {
        Self::new(system::SystemClock::new(), system::random_id)
    }

    /// Sets how long an arm lasts, from 1 to 300,000 ms.
    pub fn with_arm_ms(self, ms: u32) -> Result<Self, Error> {
        match ms {
            1..=300_000 => Ok(Self { arm_ms: ms.into(), ..self }),
            _ => Err(Error::InvalidArmDuration),
        }
    }

    pub(crate) fn new_id(&self) -> String {
        (self.ids)()
    }

    pub(crate) fn origin(&self) -> u64 {
        self.clock.origin()
    }

    pub(crate) fn monotonic_ms(&self) -> Result<f64, Error> {
        Some(self.clock.monotonic_ms())
            .filter(|ms| ms.is_finite())
            .ok_or(Error::InvalidMonotonicClock)
    }

    fn wall_ms(&self) -> Result<f64, Error> {
        Some(self.clock.wall_ms())
            .filter(|ms| ms.abs() <= MAX_WALL_MS - self.arm_ms)
            .ok_or(Error::InvalidWallClock)
    }

    pub(crate) fn timestamp(&self) -> Result<Timestamp, Error> {
        match self.clock.iso() {
            Some(text) => text.parse(),
            None => Timestamp::from_unix_ms(self.wall_ms()? as i64),
        }
        .map_err(|_| Error::InvalidIsoClock)
    }

    /// When an arm made now ends: by the wall clock, and by the monotonic one.
    pub(crate) fn arm_deadlines(&self) -> Result<(i64, f64), Error> {
        Ok(((self.wall_ms()? + self.arm_ms) as i64, self.monotonic_ms()? + self.arm_ms))
    }
}

impl fmt::Debug for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Host").field("arm_ms", &self.arm_ms).finish_non_exhaustive()
    }
}

#[cfg(feature = "system")]
mod system {
    use std::{
        hash::{BuildHasher, RandomState},
        time::{Instant, SystemTime, UNIX_EPOCH},
    };

    /// The standard library seeds its hashers from the operating system. Ids and origins need only
    /// be distinct: neither is a secret.
    fn random() -> u64 {
        RandomState::new().hash_one(())
    }

    pub(super) fn random_id() -> String {
        format!("{:016x}{:016x}", random(), random())
    }

    pub(super) struct SystemClock {
        started: Instant,
        origin: u64,
    }

    impl SystemClock {
        pub(super) fn new() -> Self {
            Self { started: Instant::now(), origin: random() }
        }
    }

    impl super::Clock for SystemClock {
        fn wall_ms(&self) -> f64 {
            SystemTime::now()
                .duration_since(UNIX_EPOCH)
                .map_or(f64::NAN, |since| since.as_millis() as f64)
        }

        fn monotonic_ms(&self) -> f64 {
            self.started.elapsed().as_secs_f64() * 1000.0
        }

        fn origin(&self) -> u64 {
            self.origin
        }
    }
}
