//! Which modules of one crate import which.

use std::collections::{BTreeMap, BTreeSet};

type Module = Vec<String>;

/// The modules that are part of a circle. A folder counts as one module to those beside it, and a
/// module that imports through one above it is in a circle with that.
pub fn circles(modules: &BTreeMap<Module, String>) -> Vec<String> {
    let mut edges = BTreeSet::new();
    for (from, code) in modules {
        for mut to in paths(from, code) {
            while !modules.contains_key(&to) {
                to.pop();
            }
            match from.iter().zip(&to).take_while(|(a, b)| a == b).count() {
                shared if shared == from.len() => false,
                shared if shared == to.len() => edges.insert((from.join("/"), from.join("/"))),
                shared => edges.insert((from[..=shared].join("/"), to[..=shared].join("/"))),
            };
        }
    }
    // What is left once no edge leads from a source or to a sink.
    loop {
        let (froms, tos): (BTreeSet<_>, BTreeSet<_>) = edges.iter().cloned().unzip();
        let before = edges.len();
        edges.retain(|(from, to)| tos.contains(from) && froms.contains(to));
        if edges.len() == before {
            return froms.into_iter().collect();
        }
    }
}

/// Each path in `code` that begins with `crate::` or `super::`, from the crate's root.
fn paths(module: &Module, code: &str) -> Vec<Module> {
    let spaced = ["::", "{", "}", ",", ";", "(", ")", "<", ">", "&"]
        .iter()
        .fold(code.to_owned(), |code, mark| code.replace(mark, &format!(" {mark} ")));
    let mut tokens = spaced.split_whitespace().peekable();
    let mut paths = Vec::new();
    while let Some(token) = tokens.next() {
        let start = match token {
            "crate" => &[],
            "super" => &module[..module.len().saturating_sub(1)],
            _ => continue,
        };
        if tokens.next_if_eq(&"::").is_some() {
            tree(&mut tokens, start.to_vec(), &mut paths);
        }
    }
    paths
}

fn tree<'a>(
    tokens: &mut std::iter::Peekable<impl Iterator<Item = &'a str>>,
    mut path: Module,
    paths: &mut Vec<Module>,
) {
    if tokens.next_if_eq(&"{").is_some() {
        while tokens.next_if_eq(&"}").is_none() {
            tree(tokens, path.clone(), paths);
            while tokens.next_if(|token| !matches!(*token, "," | "}")).is_some() {}
            tokens.next_if_eq(&",");
        }
        return;
    }
    match tokens.next().unwrap() {
        "super" => drop(path.pop()),
        name => path.push(name.into()),
    }
    match tokens.next_if_eq(&"::") {
        Some(_) => tree(tokens, path, paths),
        None => paths.push(path),
    }
}
