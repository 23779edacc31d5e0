//! Importing artifacts and stepping the loop, each beside parsing the same bytes into a `Value`.
#![allow(clippy::unwrap_used, missing_docs)]

use criterion::{Criterion, criterion_group, criterion_main};
use xtask::workloads::{self, Pair};

fn cores(criterion: &mut Criterion) {
    for (family, pairs) in [("import", workloads::imports()), ("step", workloads::steps())] {
        for Pair { name, parse, ours } in pairs.unwrap() {
            let mut group = criterion.benchmark_group(format!("{family}/{name}"));
            group.bench_function("parse", |bencher| bencher.iter(|| assert!(parse())));
            group.bench_function(family, |bencher| bencher.iter(|| assert!(ours())));
        }
    }
}

criterion_group!(benches, cores);
criterion_main!(benches);
