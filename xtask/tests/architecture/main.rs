//! The pure crates reach no runtime, database or clock, and the gate's modules form no circle.
#![allow(clippy::unwrap_used)]

mod imports;

use std::{collections::BTreeMap, fs, path::Path, process::Command};

/// The source of each module of a crate, by its path, with no comments and no unit tests.
fn modules(folder: &str) -> BTreeMap<Vec<String>, String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../crates").join(folder).join("src");
    let mut modules = BTreeMap::new();
    let mut paths = vec![root.clone()];
    while let Some(path) = paths.pop() {
        if path.is_dir() {
            paths.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
            continue;
        }
        let name = path.strip_prefix(&root).unwrap().with_extension("");
        let name = name.iter().map(|part| part.to_str().unwrap().to_owned());
        let source = fs::read_to_string(&path).unwrap();
        let code = source.lines().take_while(|line| *line != "#[cfg(test)]");
        let code = Vec::from_iter(code.filter(|line| !line.trim_start().starts_with("//")));
        modules.insert(name.filter(|it| it != "mod" && it != "lib").collect(), code.join("\n"));
    }
    modules
}

/// The packages of tokio or SQLite that `package` depends on, however indirectly.
fn impurities(package: &str, edges: &str) -> Vec<String> {
    let output = Command::new(env!("CARGO"))
        .args(["tree", "--package", package, "--edges", edges, "--all-features"])
        .args(["--prefix", "none", "--format", "{p}"])
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let tree = String::from_utf8(output.stdout).unwrap();
    let names = tree.lines().filter_map(|line| line.split(' ').next());
    names.filter(|name| name.contains("tokio") || name.contains("sqlite")).map(Into::into).collect()
}

#[test]
fn pure_crates_reach_no_tokio_and_no_sqlite() {
    for package in ["pawl-receipts", "pawl-control", "pawl-contracts", "pawl-loop"] {
        assert_eq!(impurities(package, "normal"), [""; 0], "{package} must stay pure");
    }
}

#[test]
fn the_check_finds_both_under_the_store() {
    let found = impurities("pawl-store", "normal");
    for name in ["tokio", "libsqlite3-sys"] {
        assert!(found.iter().any(|found| found == name), "{name} is not among {found:?}");
    }
}

#[test]
fn the_protocol_and_its_tests_have_no_runtime_executor_or_clock() {
    assert_eq!(impurities("pawl-protocol", "normal,dev"), [""; 0]);
    let worldly = [
        "async ",
        "Executor",
        "Instant",
        "SystemTime",
        "Host::system",
        "std::fs",
        "std::env",
        "std::net",
        "thread",
    ];
    for (module, code) in modules("protocol") {
        assert_eq!(worldly.iter().find(|word| code.contains(**word)), None, "in {module:?}");
    }
}

#[test]
fn no_modules_of_the_protocol_or_the_gate_import_each_other() {
    for folder in ["protocol", "gate"] {
        let modules = modules(folder);
        assert!(modules.len() > 20, "{folder} was not found");
        assert_eq!(imports::circles(&modules), [""; 0], "in {folder}");
    }
}

#[test]
fn a_circle_is_found_however_it_is_spelt() {
    let circles = |sources: &[(&str, &str)]| {
        let module = |(name, code): &(&str, &str)| {
            (name.split_terminator('/').map(String::from).collect(), code.to_string())
        };
        imports::circles(&sources.iter().map(module).collect())
    };
    let (root, a) = (("", "pub use a::A;"), ("a", "use crate::{b::{self, B}, c};"));
    assert_eq!(circles(&[root, a, ("b", ""), ("c", "use super::b::B;")]), [""; 0]);
    assert_eq!(circles(&[root, a, ("b", "fn f() { crate::a::g() }"), ("c", "")]), ["a", "b"]);
    assert_eq!(circles(&[root, a, ("b", ""), ("c", ""), ("c/d", "use crate::a::A;")]), ["a", "c"]);
    assert_eq!(circles(&[root, a, ("b", "use crate::A;"), ("c", "")]), ["b"]);
}
