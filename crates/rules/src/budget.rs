//! What one assessment may spend, and how a condition fails. Work is counted, never timed, so that
//! one call always gets one verdict.

use std::fmt;

/// A step is about what one operator costs.
const MAX_STEPS: usize = 20_000_000;
const MAX_HELD_BYTES: usize = 32 << 20;
/// Of text that is compared, counted or copied.
const BYTES_PER_STEP: usize = 16;
const ALLOCATION_STEPS: usize = 4;

/// Why a condition has no value.
#[derive(Debug)]
pub(crate) enum Failure {
    /// CEL's error, which `&&`, `||`, `all` and `exists` pass over when their answer does not
    /// depend on it. It quotes no argument, since an argument may be a secret.
    Error(String),
    TooManySteps,
    TooMuchMemory,
}

pub(crate) type Outcome<T> = Result<T, Failure>;

pub(crate) fn fail<T>(why: impl Into<String>) -> Outcome<T> {
    Err(Failure::Error(why.into()))
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Error(why) => why,
            Self::TooManySteps => "the rules went past their limit of 20,000,000 steps",
            Self::TooMuchMemory => "the rules went past their limit of 32 MiB of memory",
        })
    }
}

#[derive(Debug, Default)]
pub(crate) struct Budget {
    steps: usize,
    /// The bytes of the strings, lists and maps that were built, and may still be in use.
    pub(crate) held: usize,
}

impl Budget {
    #[inline]
    pub(crate) fn spend(&mut self, steps: usize) -> Outcome<()> {
        self.steps = self.steps.saturating_add(steps);
        if self.steps > MAX_STEPS { Err(Failure::TooManySteps) } else { Ok(()) }
    }

    #[inline]
    pub(crate) fn scan(&mut self, bytes: usize) -> Outcome<()> {
        self.spend(bytes / BYTES_PER_STEP)
    }

    /// To be called before the memory is taken.
    pub(crate) fn allocate(&mut self, bytes: usize) -> Outcome<()> {
        // A shared value has two counts before it, and the allocator keeps a header.
        self.held = self.held.saturating_add(bytes).saturating_add(32);
        if self.held > MAX_HELD_BYTES {
            return Err(Failure::TooMuchMemory);
        }
        self.spend(ALLOCATION_STEPS + bytes / BYTES_PER_STEP)
    }
}
