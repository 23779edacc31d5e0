//! Keeping an idle lease cheap, however many queues it names.
//!
//! Nearly all of them are empty. So a backend walks the queues that hold anything, one seek for
//! each, and then looks only in those that have something due.

use std::collections::BTreeSet;

/// Up to this many queues, looking in each costs less than a survey first.
const FEW: usize = 32;

/// A queue that holds entries.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Occupied {
    pub queue: String,
    pub is_due: bool,
}

/// How many occupied queues to survey, if any. More would cost more than looking in each wanted one.
pub(crate) fn survey_size(wanted: &[String]) -> Option<usize> {
    (wanted.len() > FEW).then_some(wanted.len())
}

/// The wanted queues that may have something due, given the first occupied ones in byte order.
pub(crate) fn narrow(wanted: &[String], survey: &[Occupied]) -> Vec<String> {
    let due = BTreeSet::from_iter(survey.iter().filter(|it| it.is_due).map(|it| &it.queue));
    let cut_at = survey.last().filter(|_| survey.len() >= wanted.len());
    let is_unseen = |queue: &String| cut_at.is_some_and(|last| *queue > last.queue);
    wanted.iter().filter(|queue| due.contains(queue) || is_unseen(queue)).cloned().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_queues_that_are_due_or_past_a_cut_survey_are_looked_in() {
        let wanted = ["a", "b", "d", "z"].map(String::from);
        let survey = [("a", false), ("b", true), ("c", true), ("e", false)]
            .map(|(queue, is_due)| Occupied { queue: queue.into(), is_due });
        assert_eq!(narrow(&wanted, &[]), [""; 0]);
        assert_eq!(narrow(&wanted, &survey[..3]), ["b"]);
        assert_eq!(narrow(&wanted, &survey), ["b", "z"]);
    }
}
