//! `[scenarios.NAME]`.

use pawl_control::{Adapter, AdapterBuilder, AdapterError, Field, FieldChange, Risk, Values};
use pawl_gate::{Scenario, Subject};
use pawl_rules::ChangeRules;

use crate::{
    example::reasons,
    field,
    reader::{Node, Table, suggest},
    reading::Reading,
    rules::Rules,
};

impl<'a> Reading<'a> {
    pub(crate) fn scenario(&mut self, node: &Node<'a>) -> Option<()> {
        let table = node.table(&[
            "fields",
            "together",
            "rules",
            "default_risk",
            "examples",
            "target",
            "approval",
        ]);
        let approval = self.approval(&table, &[Subject::Scenario(node.key.into())]);
        let default_risk = table.get("default_risk").and_then(Node::risk).unwrap_or(Risk::Medium);
        let (rules, examples) = (
            Rules::of(&table, &self.approvers),
            table.tables_of(
                "examples",
                &["field", "proposed", "changes", "values", "time", "expect"],
            ),
        );

        let tables = Vec::from_iter(table.members_of("fields").iter().map(field::table));
        let read = Vec::from_iter(tables.iter().map(field::read));
        let known = Vec::from_iter(
            read.iter().zip(&tables).filter_map(|(field, table)| Some((field.as_ref()?, table))),
        );
        let is_together = table.get("together").and_then(Node::flag).unwrap_or(false);
        let target =
            self.target(&table, &known).map(|it| if is_together { it.together() } else { it });
        // Rules are checked against the fields, so a bad field would make good rules look bad.
        let fields: Vec<Field> = read.iter().cloned().collect::<Option<_>>()?;
        let compiled = rules
            .check(ChangeRules::compile(&fields, &rules.rules, default_risk))?
            .in_zone(self.zone.clone());

        self.note_corrections(node.key, compiled.corrections());

        let builder = fields
            .iter()
            .cloned()
            .fold(Adapter::builder(node.key), |builder, field| builder.field(field));
        let builder = if is_together { builder.together() } else { builder };
        let policy = compiled.clone();
        let adapter = match builder
            .clone()
            .policy_revision(compiled.revision())
            .policy(move |change| policy.screen(change))
        {
            Ok(adapter) => adapter,
            Err(fault) => return explain(&fault, &table, &known, &first_denial(builder, compiled)),
        };
        for example in &examples {
            self.example(example, &adapter, &compiled);
        }
        let scenario = Scenario::new(adapter)
            .judged_by(compiled)
            .approval(approval.reaching(rules.highest_risk(default_risk)));
        let scenario = match target {
            Some(target) => target.serve(scenario, node.key, &mut self.parts),
            None => scenario,
        };
        self.amend(|policy| policy.scenario(scenario));
        Some(())
    }

    fn example(&mut self, table: &Table<'_>, adapter: &Adapter, rules: &ChangeRules) -> Option<()> {
        let field_of = |node: &Node<'_>, name: &str| {
            let help = || suggest(name, adapter.fields().iter().map(Field::name));
            adapter
                .field(name)
                .or_else(|| node.mistake(format!("there is no field {name:?}"), help()))
        };
        let value_for = |field: &Field, node: &Node<'_>| {
            let value = node.scalar()?;
            node.check(
                field.check(&value).map(|()| value),
                "an example keeps within the field's bounds",
            )
        };
        let values_of = |key, mut values: Values| {
            for member in table.members_of(key) {
                values =
                    values.with(member.key, value_for(field_of(&member, member.key)?, &member)?);
            }
            Some(values)
        };
        let values = values_of("values", adapter.initial_values().clone())?;
        let (wanted, assessment) =
            match (table.get("changes"), table.get("field").or(table.get("proposed"))) {
                (Some(_), Some(stray)) => {
                    return stray.key_mistake(
                        "an example has changes, or a field and its proposed value",
                        "remove one",
                    );
                }
                (Some(_), None) => {
                    let wanted = values_of("changes", Values::default())?;
                    (adapter.difference(&values, &wanted), adapter.assess_values(&values, &wanted))
                }
                (None, _) => {
                    let (field, proposed) =
                        (table.need("field", "\"NAME\""), table.need("proposed", "a value"));
                    let field = field_of(field?, field?.text()?)?;
                    let (name, proposed) = (field.name(), value_for(field, proposed?)?);
                    let assessment = adapter.assess(name, values.get(name)?, &proposed, &values);
                    (vec![FieldChange::new(name, values.get(name)?.clone(), proposed)], assessment)
                }
            };
        let (mut assessment, time) =
            (table.node.check(assessment, "check its values")?, self.time_of(table)?);
        if assessment.allowed() && rules.needs_a_gate() {
            assessment = rules.judge(&wanted, &values, time).assessment;
        }
        self.expect(table, &assessment, false)
    }
}

/// What the rules say against the initial values, which building the adapter does not tell.
fn first_denial(builder: AdapterBuilder, rules: ChangeRules) -> String {
    let (tell, told) = std::sync::mpsc::channel();
    drop(builder.try_policy(move |change| {
        let assessment = rules.screen(change);
        tell.send(assessment.clone())?;
        Ok(assessment)
    }));
    told.try_iter().last().as_ref().map(reasons).unwrap_or_default()
}

fn explain(
    fault: &AdapterError,
    scenario: &Table<'_>,
    fields: &[(&Field, &Table<'_>)],
    why: &str,
) -> Option<()> {
    let Some((field, table)) = fields.iter().find(|(field, _)| Some(field.name()) == fault.field())
    else {
        let help = if fields.is_empty() {
            "add a [scenarios.NAME.fields.NAME] table"
        } else {
            "rename it, or split it"
        };
        return scenario.is_clean.then(|| scenario.node.key_mistake(fault.rule(), help))?;
    };
    let help = format!(
        "change the value or the rule; a rule about one field needs field = \"…\". They say: {why}"
    );
    table.mistake_at(
        "initial",
        format!("the rules deny the initial value of {}", field.name()),
        help,
    )
}
