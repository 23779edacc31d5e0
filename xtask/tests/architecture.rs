//! The pure crates reach no runtime and no database, whatever features are on.
#![allow(clippy::unwrap_used)]

use std::process::Command;

/// The packages of tokio or SQLite that `package` depends on, however indirectly.
fn impurities(package: &str) -> Vec<String> {
    let output = Command::new(env!("CARGO"))
        .args(["tree", "--package", package, "--edges", "normal", "--all-features"])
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
        assert_eq!(impurities(package), [""; 0], "{package} must stay pure");
    }
}

#[test]
fn the_check_finds_both_under_the_store() {
    let found = impurities("pawl-store");
    for name in ["tokio", "libsqlite3-sys"] {
        assert!(found.iter().any(|found| found == name), "{name} is not among {found:?}");
    }
}
