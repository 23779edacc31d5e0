//! What a person should be told about a policy that is valid.

use pawl_control::Risk;

use super::checked::Policy;
use crate::model::Subject;

impl Policy {
    /// Where a risk takes fewer approvers than a lower one, since the definition says so.
    pub fn falling_quorums(&self) -> Vec<String> {
        self.remarks_on_quorums(|subject| {
            Risk::ALL.into_iter().zip(Risk::ALL.into_iter().skip(1)).find_map(|(lower, risk)| {
                let (needs, lower_needs) =
                    (self.quorum(subject, risk), self.quorum(subject, lower));
                (needs < lower_needs).then(|| {
                    format!(
                        "the quorum for {risk} risk is {needs}, but for {lower} risk {lower_needs}"
                    )
                })
            })
        })
    }

    /// Where the first release made another policy of the same definition.
    pub fn corrections(&self) -> Vec<String> {
        let mut corrections = self.remarks_on_quorums(|subject| {
            let risk = self.quorums.get(subject)?.raised()?;
            let quorum = self.quorum(subject, risk);
            Some(format!(
                "{risk} risk has no quorum of its own, so it takes {quorum}, as a lower risk does"
            ))
        });
        for (subject, terms) in &self.document().subjects {
            if terms.target.as_ref().is_some_and(|target| target.is_masked()) {
                corrections.push(format!(
                    "{subject}: a secret is masked in the description of its target"
                ));
            }
        }
        corrections
    }

    /// What holds for the defaults is said once, and not again for all that inherit them.
    fn remarks_on_quorums(&self, remark: impl Fn(&Subject) -> Option<String>) -> Vec<String> {
        let common = remark(&Subject::Gate);
        let own = self.document().subjects.keys().filter_map(|subject| {
            let remark = remark(subject).filter(|remark| Some(remark) != common.as_ref())?;
            Some(format!("{subject}: {remark}"))
        });
        common.clone().into_iter().chain(own).collect()
    }
}
