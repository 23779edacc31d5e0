//! `[upstreams.NAME.previews]`.

use pawl_rules::Template;
use pawl_server::Gateway;

use crate::reader::{Node, Table, suggest};

const ARGUMENTS: &str = "{'path': args.path}";

/// Gives the gateway the previews of its table.
pub(crate) fn add(
    gateway: Gateway,
    upstream: &Table<'_>,
    gated: &[&str],
    passed: &[&str],
) -> Gateway {
    let previews = upstream.members_of("previews");
    let read = previews.iter().filter_map(|node| Some((node.key, read(node, gated, passed)?)));
    read.fold(gateway, |gateway, (gated, (tool, arguments, against))| {
        gateway.preview(gated, tool, arguments, against)
    })
}

fn read<'a>(
    node: &Node<'a>,
    gated: &[&str],
    passed: &[&str],
) -> Option<(&'a str, Template, Option<&'a str>)> {
    let table = node.table(&["tool", "args", "against"]);
    if !gated.contains(&node.key) {
        let help = suggest(node.key, gated.iter().copied());
        return node.key_mistake(
            format!("{} is not under gate, so nobody would see its preview", node.key),
            help,
        );
    }
    let named = table.need("tool", "\"read_text_file\"")?;
    let tool = named.text()?;
    if !passed.contains(&tool) {
        let help = match gated.contains(&tool) {
            true => format!("if {tool} has no effect, move it from gate to pass"),
            false => suggest(tool, passed.iter().copied()),
        };
        return named
            .mistake("a preview runs with no approval, so its tool must be under pass", help);
    }
    let source = table.get("args").map_or(Some("{}"), Node::text)?;
    let arguments = match Template::compile(source, ARGUMENTS) {
        Ok(arguments) => arguments,
        Err(fault) => return table.mistake_at("args", fault.message, fault.help),
    };
    Some((tool, arguments, table.get("against").and_then(Node::text)))
}
