//! `--graph`: the topology as a diagram. Nodes are numbered, so that no name is taken for a keyword.

use crate::metrics::Outline;

pub(super) fn mermaid(outline: &Outline) -> String {
    let text = |text: String| {
        text.replace('#', "#35;").replace('"', "#quot;").replace('<', "#lt;").replace('>', "#gt;")
    };
    let nodes = outline.nodes.iter().enumerate().map(|(index, node)| {
        let (open, close) = match node.kind {
            "spout" => ("([", "])"),
            "bolt" => ("[", "]"),
            "state" => ("[(", ")]"),
            _ => ("[/", "/]"),
        };
        format!(
            "    n{index}{open}\"{}\"{close}\n",
            text(format!("{}: {}", node.name, node.type_name))
        )
    });
    let edges = outline.edges.iter().map(|edge| {
        let arrow = if edge.marks.contains(&"unanchored") { "-.->" } else { "-->" };
        let label =
            edge.label.clone().map_or(String::new(), |label| format!("|\"{}\"|", text(label)));
        format!("    n{} {arrow}{label} n{}\n", edge.from, edge.to)
    });
    format!("flowchart LR\n{}", nodes.chain(edges).collect::<String>())
}

pub(super) fn dot(outline: &Outline) -> String {
    let text = |text: &str| text.replace('\\', "\\\\").replace('"', "\\\"");
    let nodes = outline.nodes.iter().enumerate().map(|(index, node)| {
        let shape = match node.kind {
            "spout" => "oval",
            "bolt" => "box",
            "state" => "cylinder",
            _ => "parallelogram",
        };
        format!(
            "    n{index} [label=\"{}\\n{}\", shape={shape}];\n",
            node.name,
            text(&node.type_name)
        )
    });
    let edges = outline.edges.iter().map(|edge| {
        let style = if edge.marks.contains(&"unanchored") { ", style=dashed" } else { "" };
        let label = text(&edge.label.clone().unwrap_or_default());
        format!("    n{} -> n{} [label=\"{label}\"{style}];\n", edge.from, edge.to)
    });
    format!(
        "digraph \"{}\" {{\n    rankdir=LR;\n{}}}\n",
        outline.topology,
        nodes.chain(edges).collect::<String>()
    )
}
