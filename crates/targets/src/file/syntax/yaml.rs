//! Finding scalars in YAML. What an edit could not change alone is refused.

use std::{borrow::Cow, collections::HashSet};

use saphyr_parser::{Event, Parser, ScalarStyle, Span, StrInput};

use super::{ABSENT, Found, NO_SCALAR, Place, Slot, yaml_scalar};

/// The parser holds a whole flow collection as tokens, which can take 200 times its size.
const MAX_BYTES: usize = 2 << 20;

pub(super) fn find(text: &str, slots: &[&Slot]) -> Result<Vec<Found>, String> {
    if text.len() > MAX_BYTES {
        return Err("it is YAML of over 2 MiB".into());
    }
    // The parser takes a NUL for the end of the text.
    if text.contains('\0') {
        return Err("it is not valid YAML: it holds a NUL".into());
    }
    let mut walk = Walk {
        events: Parser::new_from_str(text),
        slots,
        hits: slots.iter().map(|_| None).collect(),
        merges: vec![false; slots.len()],
        anchors: Vec::new(),
        aliased: HashSet::new(),
    };
    let all = Vec::from_iter(0..slots.len());
    loop {
        match walk.next()? {
            (Event::StreamEnd, _) => break,
            (Event::StreamStart | Event::DocumentStart(_) | Event::DocumentEnd, _) => {}
            root => walk.node(root, &all, 0)?,
        }
    }
    let Walk { hits, merges, aliased, .. } = walk;
    let place = |(index, hit): (usize, Option<Result<Hit<'_>, String>>)| match hit {
        Some(hit) => hit?.place(text, slots[index], &aliased),
        None if merges[index] => {
            Err("it is not written out there, and may come from a merge key (<<); write it out"
                .into())
        }
        None => Err(ABSENT.into()),
    };
    Ok(hits.into_iter().enumerate().map(place).collect())
}

/// A scalar at a slot's path.
struct Hit<'t> {
    value: Cow<'t, str>,
    style: ScalarStyle,
    span: Span,
    /// Its own anchor, and those of the collections around it.
    anchors: Vec<usize>,
}

impl Hit<'_> {
    fn place(self, text: &str, slot: &Slot, aliased: &HashSet<usize>) -> Found {
        let line = self.span.start.line();
        let at_line = |why: &str| format!("at line {line}, {why}");
        if self.anchors.iter().any(|anchor| aliased.contains(anchor)) {
            return Err(at_line(
                "an alias refers to it or to what holds it, so an edit would change that place too",
            ));
        }
        // The parser counts characters.
        let mut source =
            text.char_indices().nth(self.span.start.index()).map_or("", |(at, _)| &text[at..]);
        // It also counts a scalar's anchor as part of that.
        if source.starts_with('&') {
            source = source.trim_start_matches(|c: char| !c.is_whitespace()).trim_start();
        }
        let start = text.len() - source.len();
        let (value, length) =
            yaml_scalar::read(&self.value, self.style, source, slot.kind).map_err(at_line)?;
        Ok(Place { value, span: start..start + length })
    }
}

struct Walk<'t, 's> {
    events: Parser<'t, StrInput<'t>>,
    slots: &'s [&'s Slot],
    /// These two are by slot.
    hits: Vec<Option<Result<Hit<'t>, String>>>,
    merges: Vec<bool>,
    /// Of the collections that are open.
    anchors: Vec<usize>,
    aliased: HashSet<usize>,
}

impl<'t> Walk<'t, '_> {
    fn next(&mut self) -> Result<(Event<'t>, Span), String> {
        let next = self.events.next_event().ok_or("it is not valid YAML: it ends early")?;
        let (event, span) = next.map_err(|error| {
            format!("it is not valid YAML at line {}: {}", error.marker().line(), error.info())
        })?;
        if let Event::Alias(anchor) = event {
            self.aliased.insert(anchor);
        }
        Ok((event, span))
    }

    /// Reads the node that begins with `event`. The `live` slots' first `depth` keys lead to it.
    fn node(
        &mut self,
        (event, span): (Event<'t>, Span),
        live: &[usize],
        depth: usize,
    ) -> Result<(), String> {
        let (here, below): (Vec<_>, Vec<_>) =
            live.iter().partition(|it| self.slots[**it].keys.len() == depth);
        let at_line = |why: &str| Err(format!("at line {}, {why}", span.start.line()));
        for index in here {
            let hit = match &event {
                Event::Scalar(value, style, anchor, None) => {
                    let anchors = self.anchors.iter().chain([anchor]).copied().collect();
                    Ok(Hit { value: value.clone(), style: *style, span, anchors })
                }
                Event::Scalar(..) => {
                    at_line("it has a tag, which its reader gives a meaning of its own")
                }
                Event::Alias(_) => at_line("it is an alias; write the value out"),
                _ => at_line(NO_SCALAR),
            };
            self.note(index, hit);
        }
        match event {
            Event::Alias(_) => {
                for index in below {
                    self.note(index, at_line("it is behind an alias; write it out"));
                }
            }
            Event::MappingStart(anchor, _) | Event::SequenceStart(anchor, _)
                if !below.is_empty() =>
            {
                self.anchors.push(anchor);
                self.members(matches!(event, Event::MappingStart(..)), &below, depth)?;
                self.anchors.pop();
            }
            event => self.skip(event)?,
        }
        Ok(())
    }

    fn members(&mut self, is_mapping: bool, live: &[usize], depth: usize) -> Result<(), String> {
        let mut met = HashSet::new();
        let mut has_merge = false;
        for position in 0_usize.. {
            let first = self.next()?;
            let line = first.1.start.line();
            let (key, member) = match first.0 {
                Event::MappingEnd | Event::SequenceEnd => break,
                _ if !is_mapping => (Some(position.to_string().into()), first),
                Event::Alias(_) => {
                    self.refuse(
                        live,
                        line,
                        "has an alias as a key, which may be this one; write it out",
                    );
                    (None, self.next()?)
                }
                key => (self.key(key)?, self.next()?),
            };
            let leads_here =
                |index: &usize| key.as_deref() == Some(&self.slots[*index].keys[depth]);
            let next = Vec::from_iter(live.iter().copied().filter(leads_here));
            if key.as_deref() == Some("<<") {
                has_merge = true;
                let earlier = Vec::from_iter(met.iter().copied());
                self.refuse(
                    &earlier,
                    line,
                    "has a merge key after it, which some readers let win; move the << up",
                );
            }
            self.node(member, &next, depth + 1)?;
            let again = Vec::from_iter(next.into_iter().filter(|index| !met.insert(*index)));
            self.refuse(
                &again,
                line,
                "has a key for the second time, and readers may take either; remove one",
            );
        }
        for index in live.iter().filter(|index| has_merge && !met.contains(*index)) {
            self.merges[*index] = true;
        }
        Ok(())
    }

    /// The text of the key that begins with `event`, if it is a scalar.
    fn key(&mut self, event: Event<'t>) -> Result<Option<Cow<'t, str>>, String> {
        match event {
            Event::Scalar(key, ..) => Ok(Some(key)),
            other => self.skip(other).map(|()| None),
        }
    }

    /// Passes over the node that begins with `event`, however deep it is.
    fn skip(&mut self, mut event: Event<'t>) -> Result<(), String> {
        let mut open = 0_usize;
        loop {
            match event {
                Event::MappingStart(..) | Event::SequenceStart(..) => open += 1,
                Event::MappingEnd | Event::SequenceEnd => open = open.saturating_sub(1),
                _ => {}
            }
            if open == 0 {
                return Ok(());
            }
            event = self.next()?.0;
        }
    }

    fn refuse(&mut self, slots: &[usize], line: usize, why: &str) {
        slots.iter().for_each(|index| self.hits[*index] = Some(Err(format!("line {line} {why}"))));
    }

    fn note(&mut self, index: usize, hit: Result<Hit<'t>, String>) {
        self.hits[index] = Some(match self.hits[index].take() {
            None => hit,
            Some(Err(why)) => Err(why),
            Some(Ok(_)) => {
                Err("more than one document in the file has it; give that one a file of its own"
                    .into())
            }
        });
    }
}
