//! What reaches the terminal.

use super::*;

const HIDDEN: &str = "\u{1b}[2J\u{7}\r\n  Risk       low\u{202e}\u{200b}\u{2066}\u{9b}\u{e0041}";

#[test]
fn hidden_characters_show_as_escapes_in_every_field() {
    let toml = json!(format!("x{HIDDEN}")).to_string();
    let site = Site::new(&format!(
        "[scenarios.site.fields.banner]\nlabel = {toml}\ndescription = {toml}\ntype = \"string\"\nmax_length = 99\ninitial = {toml}\n\
         [[scenarios.site.rules]]\nwhen = \"true\"\nrisk = \"high\"\nreason = {toml}\n\
         [scenarios.site.target]\ncommand = [\"sh\", \"-c\", 'echo \"$0\" >&2; exit 1', {toml}]\n"
    ));
    let request = site.expect(0, &["propose", "site", "banner", HIDDEN, "--why", HIDDEN]);
    let id = text(&request["id"]);
    assert_eq!(request["content"]["rationale"], HIDDEN);
    site.write(
        "broken.toml",
        &format!("store = 7 # {}", HIDDEN.replace(|c: char| c.is_control(), "")),
    );

    let commands: [&[&str]; 10] = [
        &["approve", id, "--why", HIDDEN],
        &["show", id],
        &["list"],
        &["status"],
        &["resolve", id, "happened", "--why", HIDDEN],
        &["show", HIDDEN],
        &["propose", "site", HIDDEN, "1", "--why", "-"],
        &["propose", "site", "banner", "1", "--why", "-", "--agent", HIDDEN],
        &["--config", "broken.toml", "check"],
        &["--json", "show", id],
    ];
    for command in commands {
        let printed = site.plain(command, "y\n").text;
        assert!(printed.contains("202e"), "{command:?}: {printed}");
        assert!(
            printed.chars().all(|c| c == '\n' || c.is_ascii_graphic() || " →│…".contains(c)),
            "{command:?}: {printed:?}"
        );
        assert!(!printed.contains("\n  Risk       low"), "{command:?}: {printed}");
    }
}

#[test]
fn output_that_nobody_reads_ends_quietly() {
    let site = Site::new("");
    site.propose("3");
    for command in ["list", "log", "export", "status"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = site.program("pawl").arg(command).stdout(writer).output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{command}: {output:?}");
    }
}

#[test]
fn every_command_has_an_example_and_a_completion() {
    let site = Site::empty();
    let (help, completions) =
        (site.plain(&["--help"], "").text, site.plain(&["completions", "bash"], "").text);
    let listed = help
        .lines()
        .skip_while(|line| *line != "Commands:")
        .skip(1)
        .take_while(|line| !line.is_empty());
    let commands = Vec::from_iter(
        listed.filter_map(|line| line.split_whitespace().next()).filter(|name| *name != "help"),
    );
    assert!(commands.len() >= 22, "{help}");
    for command in commands {
        site.plain(&[command, "--help"], "").says(0, &["Example"]);
        assert!(completions.contains(command), "{command}");
    }
}
