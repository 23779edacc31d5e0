//! The named cases. Each is a function that gets a fresh workbench on one of the sample adapters.

use pawl_control::Adapter;

use super::bench::Bench;

/// Lists a file's cases by category, each with its adapter.
macro_rules! cases {
    ($($category:literal { $($adapter:ident: $check:ident,)+ })+) => {
        pub(super) const CASES: &[super::Case] = &[$($(super::Case {
            category: $category,
            function: stringify!($check),
            scenario: stringify!($adapter),
            adapter: pawl_adapters::$adapter,
            check: $check,
        },)+)+];
    };
}

mod authority;
mod baselines;
mod definitions;
mod hosts;
mod inputs;
mod policy;
mod receipts;
mod retries;

pub(super) struct Case {
    pub(super) category: &'static str,
    function: &'static str,
    pub(super) scenario: &'static str,
    pub(super) adapter: fn() -> Adapter,
    pub(super) check: fn(&Bench<'_>) -> anyhow::Result<()>,
}

impl Case {
    pub(super) fn name(&self) -> String {
        self.function.replace('_', " ")
    }
}

pub(super) fn all() -> impl Iterator<Item = &'static Case> {
    [
        definitions::CASES,
        inputs::CASES,
        policy::CASES,
        retries::CASES,
        authority::CASES,
        baselines::CASES,
        hosts::CASES,
        receipts::CASES,
    ]
    .into_iter()
    .flatten()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn there_are_fifty_distinct_names() {
        assert_eq!(all().count(), 50);
        assert_eq!(BTreeSet::from_iter(all().map(Case::name)).len(), 50);
    }

    #[test]
    fn each_sample_adapter_has_its_share() {
        for scenario in ["content_publication", "access_control", "spending_policy"] {
            let share = all().filter(|case| (case.adapter)().scenario() == scenario).count();
            assert!(share >= 15, "{scenario} has {share} cases");
        }
    }
}
