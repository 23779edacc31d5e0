//! Single operations: one change from proposal to apply at two ages, and verifying a chain.
#![allow(clippy::unwrap_used, missing_docs)]

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use pawl_control::{
    Adapter, Assessment, Decision, Field, Host, Proposal, Recorder, Risk, Workbench,
};
use pawl_receipts::Verifier;

fn workbench() -> Workbench {
    let adapter = Adapter::builder("bench")
        .field(Field::integer("level", 0..=1, 0).describe("Level", "Goes up and down."))
        .policy(|_| Assessment::allow(Risk::Low, "Harmless."));
    Workbench::new(adapter.unwrap(), Host::system()).without_session_limits()
}

fn change(bench: &mut Workbench<impl Recorder>) {
    let next = bench.policy_version() as i64 + 1;
    let id = bench
        .propose(Proposal::new(&next.to_string(), "level", next % 2, "Why not."))
        .unwrap()
        .unwrap()
        .id;
    bench.arm(&id, Decision::Apply).unwrap().unwrap();
    bench.apply(&id).unwrap().unwrap();
}

fn history(criterion: &mut Criterion) {
    const CHANGES: u64 = 1_000;
    let mut group = criterion.benchmark_group("changes_after");
    group.throughput(Throughput::Elements(CHANGES)).sample_size(10);
    for age in [2_000, 200_000] {
        group.bench_function(age.to_string(), |bencher| {
            let aged = || {
                let mut bench = workbench();
                (0..age).for_each(|_| change(&mut bench));
                bench
            };
            bencher.iter_batched_ref(
                aged,
                |bench| (0..CHANGES).for_each(|_| change(bench)),
                criterion::BatchSize::PerIteration,
            );
        });
    }
}

fn verify(criterion: &mut Criterion) {
    let mut bench = workbench().with_receipts();
    (0..1_000).for_each(|_| change(&mut bench));
    let chain = bench.recorder();
    let mut group = criterion.benchmark_group("receipts");
    group.throughput(Throughput::Elements(chain.checkpoint().count()));
    group.bench_function("verify", |bencher| {
        bencher.iter(|| Verifier::ending_at(chain.checkpoint()).verify(chain.rows()).unwrap())
    });
}

criterion_group!(benches, history, verify);
criterion_main!(benches);
