//! The 3,600 recorded turns of the stress matrix, beside the cost of merely parsing their file.
//!
//! Each pass defines the twelve adapters afresh, and puts every turn's JSON input to the engine.
#![allow(clippy::unwrap_used, missing_docs)]

use criterion::{Criterion, SamplingMode, Throughput, criterion_group, criterion_main};
use pawl_control::Workbench;
use xtask::{
    site::{Backend, Site},
    workloads::{self, Pair},
};

fn matrix(criterion: &mut Criterion) {
    let (scripts, Pair { parse, ours, .. }) =
        (workloads::matrix_scripts().unwrap(), workloads::matrix().unwrap());
    let mut group = criterion.benchmark_group("matrix");
    group.throughput(Throughput::Elements(3_600)).sampling_mode(SamplingMode::Flat).sample_size(30);
    group.bench_function("parse", |bencher| bencher.iter(|| assert!(parse())));
    group.bench_function("in_process", |bencher| bencher.iter(|| assert!(ours())));
    group.bench_function("with_receipts", |bencher| {
        bencher.iter(|| workloads::play(&scripts, Workbench::with_receipts).unwrap())
    });
    group.sample_size(10);
    for backend in [Backend::Memory, Backend::Sqlite] {
        group.bench_function(backend.to_string(), |bencher| {
            let open = || Site::open(backend).unwrap();
            bencher.iter_batched_ref(
                open,
                |site| workloads::play_on(site, &scripts).unwrap(),
                criterion::BatchSize::PerIteration,
            );
        });
    }
    group.finish();
}

criterion_group!(benches, matrix);
criterion_main!(benches);
