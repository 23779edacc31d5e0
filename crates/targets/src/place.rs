//! Where in a document a field lives.

use crate::InvalidTarget;

/// The keys of a path like `rollout.limits."a.b".0`. A number also indexes an array.
pub(crate) fn keys(path: &str) -> Result<Vec<String>, InvalidTarget> {
    split(path).ok_or_else(|| {
        InvalidTarget("a place is keys joined by dots, such as rollout.max_parallel".into())
    })
}

fn split(mut path: &str) -> Option<Vec<String>> {
    let mut keys = Vec::new();
    loop {
        let (key, rest) = match path.strip_prefix('"') {
            Some(quoted) => quoted.split_once('"')?,
            None => Some(path.split_at(path.find('.').unwrap_or(path.len())))
                .filter(|(key, _)| !key.is_empty())?,
        };
        keys.push(key.to_owned());
        match rest {
            "" => return Some(keys),
            rest => path = rest.strip_prefix('.')?,
        }
    }
}
