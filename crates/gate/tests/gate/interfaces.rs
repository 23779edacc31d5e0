//! A tool's interface, where that is known only at run time.

use pawl_receipts::Digest;

use crate::rig::*;

#[tokio::test(start_paused = true)]
async fn a_tool_whose_interface_changes_makes_its_waiting_calls_stale() {
    let rig = Rig::new().await;
    let declare = async |schema: Value| rig.declare_interface("refund", &schema).await.granted();
    declare(json!({ "unit": "cents" })).await;
    let call = rig.approved(refund(1)).await;
    assert!(!declare(json!({ "unit": "cents" })).await);
    assert_eq!(rig.state(&call).await, "approved");
    assert!(declare(json!({ "unit": "euros" })).await);
    assert_eq!((rig.send(&call).await.status, rig.writes()), (Status::Stale, 0));
    assert_eq!(rig.declare_interface("wire", &json!({})).await.refused(), "UNKNOWN_TOOL");
}

#[tokio::test(start_paused = true)]
async fn a_tools_first_interface_is_no_change_and_its_second_is() {
    let rig = Rig::new().await;
    rig.plan.payments.set_interface(&json!("cents"));
    let waiting = rig.ask(refund(1)).await;
    assert_eq!(rig.cycle(refund(2)).await.status, Status::Done);
    assert_eq!(rig.state(&waiting).await, "pending");

    rig.plan.payments.set_interface(&json!("euros"));
    assert_eq!(state(&rig.cycle(refund(3)).await), "stale POLICY_CHANGED");
    assert_eq!((rig.state(&waiting).await, rig.writes()), ("stale POLICY_CHANGED".into(), 1));
    assert_eq!(rig.cycle(refund(4)).await.status, Status::Done);
}

#[tokio::test(start_paused = true)]
async fn two_processes_that_see_two_interfaces_leave_each_others_calls_alone() {
    let rig = Rig::new().await;
    let mut processes = Vec::new();
    for interface in [json!("cents"), json!("euros")] {
        let plan = Plan::default();
        plan.payments.set_interface(&interface);
        let desk = Desk::open(plan.gate(rig.store.clone())).await;
        desk.notice_interface("refund", &interface).await.granted();
        processes.push((desk, interface));
    }
    let mut calls = Vec::new();
    for (order, (desk, interface)) in (0..6).zip(processes.iter().cycle()) {
        desk.notice_interface("refund", interface).await.granted();
        calls.push(desk.approved(refund(order).under_interface(Digest::of_json(interface))).await);
    }
    let [(cents, _), (euros, _)] = &processes[..] else { panic!() };
    assert_eq!(cents.send(&calls[0]).await.status, Status::Done);
    assert_eq!(state(&cents.send(&calls[1]).await), "stale POLICY_CHANGED");
    assert_eq!(cents.send(&calls[2]).await.status, Status::Done);
    assert_eq!(euros.send(&calls[3]).await.status, Status::Done);

    cents.notice_interface("refund", &json!("pounds")).await.granted();
    assert_eq!(rig.state(&calls[4]).await, "stale POLICY_CHANGED");
}
