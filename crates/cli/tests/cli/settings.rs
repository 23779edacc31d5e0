//! Several fields in one change, from the command line to real files and services.

use super::{
    manual::{block, script},
    service::Service,
    *,
};

const PAGE: &str = "docs/settings.md";
const HELM: &str = "# Several fields";

/// With the manual's Helm chart and its scenario.
fn helm() -> Site {
    let site = Site::new(&block(PAGE, HELM, "toml"));
    site.write("values.yaml", &block(PAGE, HELM, "yaml"));
    site
}

fn propose(site: &Site, code: i32, settings: &[&str]) -> Value {
    site.expect(code, &[&["propose", "web", "--why", "A sale."], settings].concat())
}

#[test]
fn a_floor_and_a_ceiling_move_are_refused_and_roll_back_as_the_manual_says() {
    let site = helm();
    let before = site.read("values.yaml");
    site.sh(&script(PAGE, HELM))
        .says(0, &["CROSSED", "minReplicas: 6", "maxReplicas: 10 # the quota is 50"]);
    assert_eq!(site.read("values.yaml"), before);
    let export = site.expect(0, &["export"]);
    assert_eq!(export[0]["checkpoint"]["format"], 2);
    site.expect(0, &["verify"]);
}

#[test]
fn the_command_takes_both_forms_and_names_what_is_wrong_with_either() {
    let site = helm();
    assert_eq!(propose(&site, 0, &["max", "5"])["id"], propose(&site, 0, &["max=5"])["id"]);
    assert_eq!(
        propose(&site, 0, &["min=2", "max=6"])["content"]["changes"].as_array().unwrap().len(),
        1
    );
    assert_eq!(propose(&site, 1, &["min=3", "max=x=y"])["reason"], "INVALID_VALUE_TYPE");
    assert_eq!(propose(&site, 1, &["min=2", "max=4"])["reason"], "NO_EFFECT");
    assert_eq!(propose(&site, 2, &["min=3", "min=4"])["message"], "min is given twice");
    assert_eq!(propose(&site, 2, &["min=3", "max"])["message"], "give each setting as FIELD=VALUE");

    site.edit(|policy| {
        policy
            .replace("together = true", "")
            .replace("changes = { min = 6, max = 10 }", "changes = { max = 10 }")
    });
    site.expect(0, &["apply-policy"]);
    assert_eq!(propose(&site, 1, &["min=3", "max=5"])["reason"], "ONE_FIELD_AT_A_TIME");
}

#[test]
fn check_finds_each_field_and_changes_nothing() {
    let site = helm();
    let good = site.read("values.yaml");
    let files = || std::fs::read_dir(site.path("")).unwrap().count();
    let count = files();
    for (text, code, said) in [
        (good.clone(), 0, "ok: "),
        (
            good.replace("minReplicas", "minreplicas"),
            2,
            "web.min cannot be changed: values.yaml: autoscaling.minReplicas: the file has no such key",
        ),
        (good.replace(": 2", ": \"2\""), 2, "holds \"2\", which is not of the field's type"),
        (good.replace(": 2", ": &n 2") + "other: *n\n", 2, "an alias refers to it"),
        (
            good.replace(": 2", ": [2"),
            2,
            "the target of web cannot be read: values.yaml: it is not valid YAML",
        ),
        (good.replace(": 2", ": 3"), 0, "holds 3, but initial is 2"),
        (good.replace(": 2", ": 0"), 0, "min is out of range"),
    ] {
        site.write("values.yaml", &text);
        site.plain(&["check"], "").says(code, &[said]);
        assert_eq!((site.read("values.yaml"), files()), (text, count));
    }
    std::fs::remove_file(site.path("values.yaml")).unwrap();
    site.plain(&["check"], "").says(0, &["warning: the target of web is not ready here"]);
}

#[test]
fn a_file_whose_name_says_nothing_is_given_its_format() {
    let site = Site::with_target("file = \"release\"");
    site.plain(&["check"], "").says(2, &["format = \"env\""]);
    site.edit(|policy| {
        policy.replace("file = \"release\"", "file = \"release\"\nformat = \"env\"")
    });
    site.edit(|policy| policy.replace("rollout.max_parallel", "MAX_PARALLEL"));
    site.write("release", "MAX_PARALLEL=2\n");
    site.approve_expecting(0, &site.propose("3"), &[]);
    assert_eq!(site.read("release"), "MAX_PARALLEL=3\n");
}

fn served(service: &Service, keys: &str) -> Site {
    let site = helm();
    let target = format!("url = \"{0}\", {keys}", service.url).replace("URL", &service.url);
    site.edit(|policy| {
        let policy = policy.replace("file = \"values.yaml\"", &target);
        policy
            .replace("autoscaling.minReplicas", "settings.min")
            .replace("autoscaling.maxReplicas", "settings.max")
    });
    site
}

#[test]
fn a_service_gets_its_own_method_and_only_the_fields_that_move() {
    let service = Service::start(json!({ "min": 2, "max": 4 }));
    let site =
        served(&service, r#"method = "PATCH", body = "{'settings': changes}", observe = "URL""#);
    let request = propose(&site, 0, &["min=6", "max=10"]);
    assert_eq!(request["statement"]["target"], format!("PATCH {}", service.url));
    site.approve_expecting(0, &request, &[]);
    service.settings.lock().unwrap()["min"] = json!(1);
    site.approve_expecting(0, &propose(&site, 0, &["max=12"]), &[]);
    let sent = [json!({ "min": 6, "max": 10 }), json!({ "max": 12 })];
    assert_eq!(
        *service.writes.lock().unwrap(),
        sent.map(|it| ("PATCH".into(), json!({ "settings": it })))
    );
}

#[test]
fn a_body_with_every_field_is_stopped_by_drift_in_any() {
    let service = Service::start(json!({ "min": 1, "max": 4 }));
    let site = served(&service, r#"method = "PUT", body = "{'settings': after}", observe = "URL""#);
    assert_eq!(site.approve_expecting(3, &propose(&site, 0, &["max=12"]), &[])["reason"], "DRIFT");
    service.settings.lock().unwrap()["min"] = json!(2);
    site.approve_expecting(0, &propose(&site, 0, &["max=12"]), &[]);
    assert_eq!(
        *service.writes.lock().unwrap(),
        [("PUT".into(), json!({ "settings": { "min": 2, "max": 12 } }))]
    );
}

#[test]
fn a_body_that_could_not_be_sent_is_a_mistake() {
    let service = Service::start(json!({}));
    for (keys, said) in [
        (r#"body = "{'settings': after}""#, "must be observed first"),
        (r#"body = "{'floor': changes.min}""#, "when only max changes"),
        (r#"body = "{'floor': changes.mni}""#, "did you mean \"min\"?"),
        (r#"body = "{'floor': after.min}""#, "the same whatever max is"),
        (r#"body = "{1: changes}""#, "a key in JSON is a string"),
        (r#"body = "{'a': ""#, "not valid CEL"),
        (r#"method = "GET""#, "a method is POST, PUT or PATCH"),
    ] {
        served(&service, keys).plain(&["check"], "").says(2, &[said]);
    }
}
