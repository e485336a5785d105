//! `--graph`: the topology as a diagram. Nodes are numbered, so that no name is taken for a keyword.

use crate::{
    describe::label,
    engine::plan::{Plan, Role},
};

pub(super) fn mermaid(plan: &Plan) -> String {
    let text = |text: String| {
        text.replace('#', "#35;").replace('"', "#quot;").replace('<', "#lt;").replace('>', "#gt;")
    };
    let nodes = plan.nodes.iter().enumerate().map(|(index, node)| {
        let (open, close) = match node.role {
            Role::Spout(_) => ("([", "])"),
            Role::Bolt => ("[", "]"),
            Role::State(_) => ("[(", ")]"),
            Role::Sink(_) => ("[/", "/]"),
        };
        format!(
            "    n{index}{open}\"{}\"{close}\n",
            text(format!("{}: {}", node.spec.name, node.types.node))
        )
    });
    let edges = plan.edges.iter().map(|edge| {
        let arrow = if edge.unanchored { "-.->" } else { "-->" };
        let label = label(edge).map_or(String::new(), |label| format!("|\"{}\"|", text(label)));
        format!("    n{} {arrow}{label} n{}\n", edge.from, edge.to)
    });
    format!("flowchart LR\n{}", nodes.chain(edges).collect::<String>())
}

pub(super) fn dot(plan: &Plan) -> String {
    let text = |text: &str| text.replace('\\', "\\\\").replace('"', "\\\"");
    let nodes = plan.nodes.iter().enumerate().map(|(index, node)| {
        let shape = match node.role {
            Role::Spout(_) => "oval",
            Role::Bolt => "box",
            Role::State(_) => "cylinder",
            Role::Sink(_) => "parallelogram",
        };
        format!(
            "    n{index} [label=\"{}\\n{}\", shape={shape}];\n",
            node.spec.name,
            text(&node.types.node)
        )
    });
    let edges = plan.edges.iter().map(|edge| {
        let style = if edge.unanchored { ", style=dashed" } else { "" };
        let label = text(&label(edge).unwrap_or_default());
        format!("    n{} -> n{} [label=\"{label}\"{style}];\n", edge.from, edge.to)
    });
    format!(
        "digraph \"{}\" {{\n    rankdir=LR;\n{}}}\n",
        plan.name,
        nodes.chain(edges).collect::<String>()
    )
}
