//! A dishonest gate that stretches a grant.

use pawl_gate::{Approval, Content, Grant, Motion};

use super::{
    tampering::{first_bad, forge},
    *,
};

/// A grant of two uses, and the calls that it covered.
async fn granted(uses: usize) -> World {
    let terms = Approval::new().grants(Duration::from_secs(600), Risk::High);
    let world =
        World::with(policy(&["lead"]).approval(terms).tool(Tool::new("post", Risk::High, Echo)))
            .await;
    let grant = Grant::new("bot", ["post"]).uses(2).when("under(args.path, '/docs')");
    let draft = world.gate.draft("lead", &Motion::grant(grant), "").await.unwrap().unwrap();
    let vote = Vote::new(Act::Approve, draft.statement.digest()).signed_by("lead", &key("lead"));
    world.gate.submit(&draft, &vote.unwrap()).await.unwrap().unwrap();
    for number in 0..uses {
        let request =
            world.propose(Intent::call("post", json!({ "path": format!("/docs/{number}") }))).await;
        assert_eq!(request.status, Status::Approved);
    }
    world
}

fn statement(row: &mut Value) -> &mut Value {
    let events = row["input"]["events"].as_array_mut().unwrap();
    events.iter_mut().find_map(|event| event.pointer_mut("/requested/statement")).unwrap()
}

/// What the audit says once the last covered request's row has been stretched.
async fn fault(uses: usize, stretch: impl FnOnce(&mut Vec<Value>, Value) -> Value) -> String {
    let mut rows = lines(&granted(uses).await.export(true).await);
    let last = rows.pop().unwrap();
    let artifacts = last["artifacts"].clone();
    let mut last = stretch(&mut rows, last);
    last["artifacts"] = artifacts;
    let content: Content = serde_json::from_value(last["content"].clone()).unwrap();
    statement(&mut last)["content"] = json!(content.digest());
    rows.push(last);
    first_bad(audit(&forge(&mut rows, "gate"))).1
}

#[tokio::test]
async fn an_audit_counts_what_was_covered_and_the_conditions_that_it_could_not_check() {
    let world = granted(2).await;
    for (with_values, unchecked) in [(true, 0), (false, 2)] {
        let report = audit(&forge(&mut lines(&world.export(with_values).await), "gate")).unwrap();
        assert_eq!((report.covered, report.unchecked_conditions), (2, unchecked));
    }
}

#[tokio::test]
async fn a_grant_that_was_stretched_in_any_way_is_refused() {
    type Stretch = fn(&mut Value);
    let stretches: [(Stretch, &str); 4] = [
        (|row| statement(row)["requester"]["name"] = json!("other"), "is for another agent"),
        (|row| statement(row)["risk"] = json!("critical"), "is for a lower risk"),
        (|row| row["content"]["arguments"]["path"] = json!("/docs/../etc"), "does not hold"),
        (
            |row| row["receipt"]["ts"] = json!("2026-09-21T14:23:21.000Z"),
            "outside the time of the grant",
        ),
    ];
    for (stretch, expected) in stretches {
        let fault = fault(1, |_, mut row| {
            stretch(&mut row);
            row
        });
        let fault = fault.await;
        assert!(fault.contains(expected), "{expected}: {fault}");
    }

    let third_use = fault(2, |rows, row| {
        let id = request_of(&row);
        rows.push(row.clone());
        serde_json::from_str(&row.to_string().replace(&id, &format!("{}zz", &id[..id.len() - 2])))
            .unwrap()
    });
    let fault_of_third = third_use.await;
    assert!(fault_of_third.ends_with("has no use left"), "{fault_of_third}");

    let other_tool = fault(1, |rows, row| {
        rows.retain(|it| it["input"]["stream"] != "tool/post");
        serde_json::from_str(&row.to_string().replace("post", "mail")).unwrap()
    });
    assert!(other_tool.await.ends_with("is for another subject, or other terms"));
}

fn request_of(row: &Value) -> String {
    row["result"][0]["request"].as_str().unwrap().into()
}
