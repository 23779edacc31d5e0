//! `[budgets.NAME]`.

use pawl_gate::Budget;
use pawl_rules::Template;
use serde_json::Value;

use crate::{reader::Node, reading::Reading};

impl<'a> Reading<'a> {
    pub(crate) fn budget(&mut self, node: &Node<'a>) -> Option<()> {
        let table = node.table(&["tools", "amount", "per", "limit", "window", "over"]);
        let tools =
            table.need("tools", "[\"refund\"]").and_then(|it| it.each("[\"refund\"]", Node::text));
        let window = table.need("window", "\"24h\"").and_then(|it| it.duration("366d"));
        let limit = table.need("limit", "500").and_then(limit);
        let over = match table.get("over") {
            Some(node) if node.text()? != "deny" => Some(node.risk()?),
            _ => None,
        };
        let tools = tools?;
        let template = |key, default, example| {
            let source = table.get(key).map_or(Some(default), Node::text)?;
            Template::for_tools(&tools, source, example)
                .map_or_else(|fault| table.mistake_at(key, fault.message, fault.help), Some)
        };
        let (amount, per) =
            (template("amount", "1", "args.amount"), template("per", "''", "args.order"));
        let (amount, per) = (amount?, per?);

        self.budgeted.extend(tools.iter().map(|tool| (*tool, over)));
        let revision = format!("{:?}", [amount.revision(), per.revision()]);
        let budget = Budget::new(node.key, tools, limit?, window?).measure(revision, move |call| {
            let value = |template: &Template| template.build(call.tool, call.arguments, call.agent);
            let amount = value(&amount)?.as_f64().ok_or("its amount is no number")?;
            match value(&per)? {
                Value::String(holder) => Ok((amount, holder)),
                mut holder => {
                    holder.sort_all_objects();
                    Ok((amount, holder.to_string()))
                }
            }
        });
        self.amend(|policy| policy.budget(over.into_iter().fold(budget, Budget::over)));
        Some(())
    }
}

fn limit(node: &Node<'_>) -> Option<f64> {
    let limit = node.scalar()?.as_f64().filter(|limit| *limit >= 0.0);
    limit.or_else(|| node.mistake("a limit is a number, and not negative", "write it like 500"))
}
