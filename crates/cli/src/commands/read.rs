//! `status`, `list`, `show` and `log`.

use std::collections::{BTreeMap, VecDeque};

use pawl_gate::{Allowances, Filter, LogRow, Status, Subject};
use serde_json::{Value, json};

use super::decide::effect_in_doubt;
use crate::{
    args::List,
    desk::Desk,
    failure::{Exit, Result},
    out::{Line, Out, Tone},
    show,
};

pub async fn status(desk: &Desk<'_>, out: &Out) -> Result {
    let overview = desk.overview().await?;
    let mut lines =
        vec![Line::new(format!("Gate {}, policy epoch {}", overview.gate, overview.epoch))];
    if overview.frozen {
        lines.extend(show::frozen(overview.freeze.as_ref()));
    }
    if !overview.policy_is_active {
        lines.push(Line::toned(
            Tone::Bad,
            "This policy file is not the active policy; see pawl apply-policy --dry-run.",
        ));
    }
    let forgetfulness = match desk {
        Desk::Here(session) => session.forgetfulness().await?,
        Desk::Remote(_) => None,
    };
    lines.extend(forgetfulness.iter().map(|why| Line::toned(Tone::Wary, why)));
    let mut scenarios = BTreeMap::new();
    for name in desk.scenarios().await? {
        lines.extend([Line::default(), Line::toned(Tone::Strong, &name)]);
        let state = scenario(desk, &name, &mut lines).await?;
        scenarios.insert(name, state);
    }

    // They are read under the active policy.
    let allowances =
        if overview.policy_is_active { desk.allowances().await? } else { Allowances::default() };
    for (heading, listed) in
        [("Grants", show::grants(&allowances)), ("Budgets", show::budgets(&allowances))]
    {
        if !listed.is_empty() {
            lines.extend(
                [Line::default(), Line::toned(Tone::Strong, heading)].into_iter().chain(listed),
            );
        }
    }

    let (mut open, mut filter) = (
        BTreeMap::from(
            [Status::Pending, Status::Approved, Status::Unknown].map(|it| (it.as_str(), 0)),
        ),
        Filter::new().open().limit(100),
    );
    let mut unknown = Vec::new();
    loop {
        let page = desk.rows(&filter).await?;
        for (request, row) in page.requests.iter().zip(show::rows(&page.requests)) {
            *open.entry(request.status.as_str()).or_default() += 1;
            unknown.extend((request.status == Status::Unknown).then_some(row));
        }
        let Some(next) = page.next else { break };
        filter = filter.after(next);
    }
    let counts = Vec::from_iter(open.iter().map(|(status, count)| format!("{count} {status}")));
    lines.extend(
        [Line::default(), Line::new(format!("Open requests: {}", counts.join(", ")))]
            .into_iter()
            .chain(unknown),
    );

    let mut value = json!(overview);
    (value["scenarios"], value["open"]) = (json!(scenarios), json!(open));
    (value["grants"], value["budgets"]) = (json!(allowances.grants), json!(allowances.budgets));
    if let Some(why) = forgetfulness {
        value["memory_trouble"] = json!(why);
    }
    out.result(&value, lines)?;
    Ok(Exit::Done)
}

async fn scenario(desk: &Desk<'_>, name: &str, lines: &mut Vec<Line>) -> Result<Value> {
    let Ok(state) = desk.scenario(name).await? else {
        lines.push(Line::toned(Tone::Faint, "  not in the active policy"));
        return Ok(Value::Null);
    };
    let (observed, trouble) = match desk.observe(name).await? {
        Ok(observed) => (observed, None),
        Err(refusal) => (None, Some(refusal.message().to_owned())),
    };
    let width = state.desired.iter().map(|(field, _)| field.len()).max().unwrap_or(0);
    for (field, desired) in state.desired.iter() {
        let line = Line::new(format!("  {field:width$}  "))
            .tone(Tone::Faint, "desired ")
            .text(format!("{desired:14}"));
        let observed = observed.as_ref().map(|observed| observed.values.get(field));
        lines.push(match observed {
            None => line,
            Some(Some(held)) if held == desired => line.tone(Tone::Faint, " observed ").text(held),
            Some(Some(held)) if !state.unfinished.is_empty() => {
                line.tone(Tone::Faint, " observed ").tone(Tone::Wary, held)
            }
            Some(Some(held)) => {
                line.tone(Tone::Faint, " observed ").tone(Tone::Bad, format!("{held} (drift)"))
            }
            Some(None) => line.tone(Tone::Bad, " the target has no such value"),
        });
    }
    lines.extend(trouble.iter().map(|why| Line::toned(Tone::Bad, format!("  {why}"))));
    lines.extend(
        state
            .unfinished
            .iter()
            .map(|id| Line::toned(Tone::Wary, format!("  the effect of {id} is unfinished"))),
    );

    let mut value = json!(state);
    value["observed"] = json!(observed.as_ref().map(|it| &it.values));
    value["drift"] =
        json!(observed.iter().flat_map(|it| &it.drift).map(|it| &it.field).collect::<Vec<_>>());
    value["observe_error"] = json!(trouble);
    Ok(value)
}

pub async fn list(desk: &Desk<'_>, args: &List, out: &Out) -> Result {
    let limit = args.limit.unwrap_or(usize::MAX);
    let filter = if args.open { Filter::new().open() } else { Filter::new() }.limit(limit.min(100));
    let filter = args.status.into_iter().fold(filter, Filter::status);
    let filter = args.agent.iter().fold(filter, Filter::agent);
    let filter = args.approver.iter().fold(filter, Filter::approver);
    let filter = args.since.into_iter().fold(filter, Filter::since);
    let filter = args.until.into_iter().fold(filter, Filter::until);
    let filter = args.text.iter().fold(filter, Filter::text);
    let (mut filter, mut stream) =
        (args.subject.iter().cloned().fold(filter, Filter::subject), out.stream());
    while stream.count < limit {
        let page =
            if out.is_json() { desk.list(&filter).await? } else { desk.rows(&filter).await? };
        let rows = page.requests.iter().zip(show::rows(&page.requests));
        for (request, row) in rows.take(limit - stream.count) {
            stream.push(request, row)?;
        }
        let Some(next) = page.next else { break };
        filter = filter.after(next);
    }
    if !out.is_json() && stream.count > 1 {
        out.aside(Line::toned(Tone::Faint, format!("{} requests", stream.count)));
    }
    stream.finish("There are no such requests.")?;
    Ok(Exit::Done)
}

pub async fn show(desk: &Desk<'_>, id: &str, unfolds: bool, out: &Out) -> Result {
    let request = desk.request(&id.parse()?).await?;
    let result = desk.result(&request.id).await?;
    let mut lines = Vec::new();
    if !out.is_json() {
        lines.extend(show::in_full(&request, unfolds));
        lines.extend(result.iter().flat_map(show::result).chain(show::timeline(&request)));
        lines.extend(effect_in_doubt(desk, &request.statement).await?);
        lines.extend(show::outlook(&desk.outlook(None, &request).await?.0));
        lines.extend(show::advice(&request));
    }
    let mut value = json!(request);
    if let Some(result) = result {
        value["result"] = result;
    }
    out.result(&value, lines)?;
    Ok(Exit::Done)
}

/// Merges the chains by time, holding one page of each.
pub async fn log(desk: &Desk<'_>, only: Option<&Subject>, out: &Out) -> Result {
    let page = async |subject: &Subject, after| desk.log(subject, after).await.map(VecDeque::from);
    // By the time of each chain's next row.
    let (mut fronts, mut stream) = (BTreeMap::new(), out.stream());
    let hold = |fronts: &mut BTreeMap<_, _>, subject: Subject, end: u64, rows: VecDeque<LogRow>| {
        if let Some(first) = rows.front().filter(|first| first.receipt.seq() <= end) {
            fronts.insert((first.receipt.ts(), subject), (end, rows));
        }
    };
    for (subject, end) in desk
        .chains()
        .await?
        .into_iter()
        .filter(|(subject, _)| only.is_none_or(|only| only == subject))
    {
        let rows = page(&subject, 0).await?;
        hold(&mut fronts, subject, end.count(), rows);
    }
    while let Some(((_, subject), (end, mut rows))) = fronts.pop_first() {
        let Some(row) = rows.pop_front() else { continue };
        stream.push(&row, log_line(&subject, &row))?;
        if rows.is_empty() {
            rows = page(&subject, row.receipt.seq()).await?;
        }
        hold(&mut fronts, subject, end, rows);
    }
    stream.finish("There is no such chain.")?;
    Ok(Exit::Done)
}

fn log_line(subject: &Subject, LogRow { receipt, input, result, .. }: &LogRow) -> Line {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let events = Vec::from_iter(
        input["events"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|event| event.as_object()?.values().next()),
    );
    let voters = events
        .iter()
        .filter_map(|event| event["signed"]["approver"].as_str())
        .map(|name| format!(" by {name}"));
    let moved = Vec::from_iter(
        result
            .as_array()
            .into_iter()
            .flatten()
            .map(|it| format!("{} {}", text(&it["request"]), text(&it["status"]))),
    );
    let about = if moved.is_empty() {
        events.first().map(|event| text(&event["request"])).unwrap_or_default()
    } else {
        moved.join(", ")
    };
    Line::toned(Tone::Faint, format!("{}  {:.8}  ", receipt.ts(), receipt.hash()))
        .text(format!("{subject} #{}  ", receipt.seq()))
        .tone(Tone::Strong, receipt.tool())
        .text(format!("{}  {about}", String::from_iter(voters)))
}
