//! The 3,600 recorded turns of the stress matrix, beside the cost of merely parsing their file.
//!
//! Each pass defines the twelve adapters afresh, and puts every turn's JSON input to the engine.
#![allow(clippy::unwrap_used, missing_docs)]

use std::hint::black_box;

use criterion::{Criterion, SamplingMode, Throughput, criterion_group, criterion_main};
use pawl_control::{Recorder, Workbench};
use serde_json::Value;
use xtask::{
    site::{Backend, Site},
    vectors::{self, control::Script},
};

fn in_process<R: Recorder>(scripts: &[Script], with_recorder: impl Fn(Workbench) -> Workbench<R>) {
    for script in scripts {
        let (adapter, host, cursor) = script.start().unwrap();
        let mut bench = with_recorder(Workbench::new(adapter, host));
        for call in cursor.steps().filter_map(|step| step.call()) {
            black_box(bench.run(call).unwrap()).ok();
        }
        black_box(bench.snapshot().unwrap());
    }
}

fn on_store(scripts: &[Script], site: &Site) {
    for script in scripts {
        let (adapter, host, cursor) = script.start().unwrap();
        let session = site.session(adapter, host).unwrap();
        for call in cursor.steps().filter_map(|step| step.call()) {
            black_box(session.run(call).unwrap()).ok();
        }
        black_box(session.snapshot().unwrap());
    }
}

fn matrix(criterion: &mut Criterion) {
    let text = vectors::read("control-stress-matrix").unwrap();
    let scripts =
        Vec::from_iter(text.lines().map(|line| serde_json::from_str::<Script>(line).unwrap()));
    let turns: usize = scripts
        .iter()
        .map(|script| script.start().unwrap().2.steps().filter_map(|step| step.call()).count())
        .sum();
    assert_eq!(turns, 3_600);

    let mut group = criterion.benchmark_group("matrix");
    group
        .throughput(Throughput::Elements(turns as u64))
        .sampling_mode(SamplingMode::Flat)
        .sample_size(30);
    group.bench_function("parse", |bencher| {
        bencher.iter(|| {
            text.lines()
                .for_each(|line| drop(black_box(serde_json::from_str::<Value>(line).unwrap())))
        });
    });
    group.bench_function("in_process", |bencher| {
        bencher.iter(|| in_process(&scripts, |bench| bench))
    });
    group.bench_function("with_receipts", |bencher| {
        bencher.iter(|| in_process(&scripts, Workbench::with_receipts))
    });
    group.sample_size(10);
    for backend in [Backend::Memory, Backend::Sqlite] {
        group.bench_function(backend.to_string(), |bencher| {
            let open = || Site::open(backend).unwrap();
            bencher.iter_batched_ref(
                open,
                |site| on_store(&scripts, site),
                criterion::BatchSize::PerIteration,
            );
        });
    }
    group.finish();
}

criterion_group!(benches, matrix);
criterion_main!(benches);
