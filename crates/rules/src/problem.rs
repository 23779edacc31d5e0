//! A mistake in a rule, before it is known which rule or part.

/// What is wrong, and the likely fix.
pub(crate) struct Problem(pub(crate) String, pub(crate) String);

impl Problem {
    pub(crate) fn new(message: impl Into<String>, help: impl Into<String>) -> Self {
        Self(message.into(), help.into())
    }

    pub(crate) fn unknown<'a>(
        what: &str,
        name: &str,
        known: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        let known = Vec::from_iter(known);
        let nearest = known.iter().min_by_key(|known| strsim::damerau_levenshtein(known, name));
        let help = match nearest
            .filter(|near| strsim::damerau_levenshtein(near, name) <= 1 + name.len() / 4)
        {
            Some(near) => format!("did you mean {near:?}?"),
            None => format!("use one of {:.300}", known.join(", ")),
        };
        Self::new(format!("there is no {what} {name:?}"), help)
    }
}
