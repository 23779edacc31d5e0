//! The pure crates, against parsing.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde::Serialize;
use xtask::workloads::{self, Pair, Work};

use super::{median, report::Report};

const TURNS: usize = 41;
const TURN: Duration = Duration::from_millis(5);

#[derive(Serialize)]
pub(super) struct Timed {
    pub(super) name: String,
    pub(super) parse_us: f64,
    pub(super) ours_us: f64,
    /// The median of each turn's own ratio, so that a noisy moment weighs on both sides alike.
    pub(super) ratio: f64,
}

/// Microseconds for each piece of work, over at least one turn's time.
fn turn(work: &Work) -> Result<f64> {
    let (began, mut count) = (Instant::now(), 0);
    while began.elapsed() < TURN {
        // Batches grow, so that reading the clock costs next to nothing.
        let batch = count / 4 + 1;
        ensure!((0..batch).all(|_| work()), "a workload failed");
        count += batch;
    }
    Ok(began.elapsed().as_secs_f64() * 1e6 / f64::from(count))
}

fn time(Pair { name, parse, ours }: Pair) -> Result<Timed> {
    let turns =
        (0..TURNS).map(|_| Ok((turn(&parse)?, turn(&ours)?))).collect::<Result<Vec<_>>>()?;
    let of = |part: fn(&(f64, f64)) -> f64| median(turns.iter().map(part));
    Ok(Timed { name, parse_us: of(|it| it.0), ours_us: of(|it| it.1), ratio: of(|it| it.1 / it.0) })
}

pub(super) fn measure(report: &mut Report) -> Result<()> {
    eprintln!("the pure crates");
    for (family, pairs) in [
        ("matrix", vec![workloads::matrix()?]),
        ("matrix_receipts", vec![workloads::matrix_with_receipts()?]),
        ("matrix_memory", vec![workloads::matrix_on_memory()?]),
        ("import", workloads::imports()?),
        ("step", workloads::steps()?),
    ] {
        report.cores.push((family, pairs.into_iter().map(time).collect::<Result<_>>()?));
    }
    Ok(())
}
