//! A request's values. Others' lines stand in boxes, where only we can draw a sign or a fold.

use maud::{Markup, html};
use pawl_control::Adapter;
use pawl_gate::Content;
use pawl_protocol::readable::{Body, Entry, Passage, Sheet, Shown, Side};

use super::parts::text;

pub(super) fn values(content: &Content, adapter: Option<&Adapter>) -> Markup {
    let Sheet { changes, arguments, preview } = Sheet::of(content);
    html! {
        @for Entry { name, body, .. } in &changes {
            div.change {
                h3 {
                    code { (text(name)) }
                    @if let Some(field) = adapter.and_then(|it| it.field(name)).filter(|it| it.label() != it.name()) {
                        " " span.faint { (text(field.label())) }
                    }
                }
                (value(body))
            }
        }
        @if content.arguments.is_some() { (entries("Arguments", &arguments)) }
        @if let Some(Shown { call, answer, is_error, warning }) = &preview {
            div.preview {
                p.faint { "Preview: " code { (text(call)) } }
                @if let Some(answer) = answer {
                    @if *is_error { p { strong.error { "It answered with an error." } } }
                    (passage(answer))
                }
                @if let Some(warning) = warning { p.notice { (warning) } }
                p.faint { "A call is sent only while its preview still gives this." }
            }
        }
    }
}

pub(super) fn entries(label: &str, entries: &[Entry<'_>]) -> Markup {
    html! {
        div.sheet role="group" aria-label=(label) {
            @for Entry { depth, name, body } in entries {
                div class={ "entry-" (depth) } { code.name { (text(name)) } " " (value(body)) }
            }
            @if entries.is_empty() { p.faint { "None." } }
        }
    }
}

fn value(body: &Body<'_>) -> Markup {
    html! {
        @match body {
            Body::Json(json) => code.value { (text(json)) },
            Body::Moved(before, after) => dl {
                div.before { dt { "Before" } dd { (text(before)) } }
                div.after { dt { "After" } dd { (text(after)) } }
            },
            Body::Group => {},
            Body::Lines(lines) => (passage(lines)),
        }
    }
}

fn passage(Passage { note, runs }: &Passage<'_>) -> Markup {
    let each = |lines: &[&str]| html! { @for line in lines { (text(line)) } };
    html! {
        span.faint.note { (note) }
        @if !runs.is_empty() {
            div.lines { @for run in runs {
                @match run.side {
                    Side::Same => div { (each(&run.lines)) },
                    Side::Removed => del { (each(&run.lines)) },
                    Side::Added => ins { (each(&run.lines)) },
                    Side::Folded => details { summary { (run.summary()) } div { (each(&run.lines)) } },
                }
            } }
        }
    }
}
