//! The sample domains under the engine's conformance kit.

use pawl_adapters::{access_control, content_publication, spending_policy};

#[test]
fn each_sample_exercises_and_passes_every_check() {
    for adapter in [content_publication(), access_control(), spending_policy()] {
        let report = pawl_control::testkit::check(&adapter);
        assert!(report.is_complete(), "{report}");
    }
}
