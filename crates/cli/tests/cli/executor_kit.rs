//! The shipped targets pass the kit that other people's executors are given.

use pawl_control::{Adapter, Assessment, Field, Risk, Values};
use pawl_gate::testkit::{self, Report, Verdict};
use pawl_targets::{CommandTarget, FileTarget, HttpTarget, Program, Upstream};

use super::{service::Service, *};

fn adapter() -> Adapter {
    let field =
        |name, initial| Field::integer(name, 1..=50, initial).describe("Bound", "Replicas.");
    let builder = Adapter::builder("web").field(field("min", 2)).field(field("max", 4)).together();
    builder.policy(|_| Assessment::allow(Risk::Low, "Within bounds.")).unwrap()
}

fn wanted() -> Values {
    Values::default().with("min", 6).with("max", 10)
}

#[track_caller]
fn assert_passes(report: &Report, checks: usize) {
    let passed = report.checks().iter().filter(|check| *check.verdict() == Verdict::Passed);
    assert_eq!((passed.count(), report.failures().count()), (checks, 0), "{report}");
}

#[tokio::test]
async fn a_file_of_each_format() {
    for (name, text) in [
        ("a.toml", "min = 2\nmax = 4\n"),
        ("a.jsonc", "{\"min\": 2, \"max\": 4} // why\n"),
        ("a.yaml", "min: 2\nmax: 4\n"),
        (".env", "min=2\nmax=4\n"),
    ] {
        let (site, adapter) = (Site::empty(), adapter());
        site.write(name, text);
        let place = |file: FileTarget, field: &Field| file.field(field, field.name()).unwrap();
        let file =
            adapter.fields().iter().fold(FileTarget::new(site.path(""), name).unwrap(), place);
        assert_passes(
            &testkit::check_scenario(file, &adapter, &wanted(), async || site.read(name)).await,
            7,
        );
    }
}

#[tokio::test]
async fn a_command() {
    let site = Site::empty();
    site.write("log", "\"after\":2 \"after\":4\n");
    let sh = |script| Program::new(site.path(""), ["sh", "-c", script]).unwrap();
    let observe = r#"printf '{"min":%s,"max":%s}' $(tail -n 1 log | grep -o '"after":[0-9]*' | cut -d : -f 2)"#;
    let command = CommandTarget::new(sh("cat >> log")).observed_by(sh(observe)).together();
    assert_passes(
        &testkit::check_scenario(command, &adapter(), &wanted(), async || site.read("log")).await,
        5,
    );
}

#[tokio::test]
async fn a_url() {
    let service = Service::start(json!({ "min": 2, "max": 4 }));
    let http = HttpTarget::new(&service.url).unwrap().observed_by(&service.url).unwrap().together();
    let http = http
        .observed_at("min", "settings.min")
        .unwrap()
        .observed_at("max", "settings.max")
        .unwrap();
    let http =
        http.body("1", |effect| Ok(json!({ "settings": effect.desired }))).writes_all_fields();
    let look = async || service.writes.lock().unwrap().len();
    assert_passes(&testkit::check_scenario(http, &adapter(), &wanted(), look).await, 5);
}

#[tokio::test]
async fn a_tool_of_an_upstream() {
    let site = Site::empty().with_mock();
    let upstream = Upstream::command(Program::new(site.path(""), ["sh", "upstream.sh"]).unwrap());
    let look = async || site.read("calls.log");
    assert_passes(&testkit::check_tool(upstream.tool("act"), |n| json!({ "n": n }), look).await, 4);
}
