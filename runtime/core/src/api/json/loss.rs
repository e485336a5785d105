//! Whether a value has lost anything on its way through a type.

use std::{cell::Cell, collections::HashMap};

use serde_json::Result;

use super::read::Node;

/// Each number, text and truth value, with the path of fields that leads to it.
fn leaves(node: Node<'_>, path: &str, found: &mut Vec<(String, String)>) -> Result<()> {
    match node.json.bytes().next() {
        Some(b'[') => node.list()?.0.try_for_each(|item| leaves(item, path, found))?,
        Some(b'{') => {
            for pair in node.map()?.0.as_slice().chunks(2) {
                let dot = if path.is_empty() { "" } else { "." };
                leaves(pair[1], &format!("{path}{dot}{}", pair[0].json.trim_matches('"')), found)?;
            }
        }
        Some(b'n') => {}
        _ => {
            // Each type of float has its own spelling, and a whole one equals an integer.
            let float =
                node.json.parse::<f64>().ok().filter(|_| node.json.contains(['.', 'e', 'E']));
            found.push((path.into(), float.map_or_else(|| node.json.into(), |it| it.to_string())));
        }
    }
    Ok(())
}

/// Takes from `wanted` one match for each of `offered`, and gives both rests.
fn unmatched<K: Eq + std::hash::Hash>(
    [mut wanted, mut offered]: [Vec<(String, String)>; 2],
    key: impl Fn(&(String, String)) -> K,
) -> [Vec<(String, String)>; 2] {
    let mut surplus = HashMap::<K, isize>::new();
    wanted.iter().for_each(|leaf| *surplus.entry(key(leaf)).or_default() += 1);
    offered.iter().for_each(|leaf| *surplus.entry(key(leaf)).or_default() -= 1);
    for (leaves, sign) in [(&mut wanted, 1), (&mut offered, -1)] {
        leaves.retain(|leaf| {
            let left = surplus.get_mut(&key(leaf)).filter(|left| left.signum() == sign);
            left.map(|left| *left -= sign).is_some()
        });
    }
    [wanted, offered]
}

/// The path and the text of something that `stored` has and `kept` lacks. It may have moved, as
/// under `#[serde(alias)]` or in a set.
pub fn lost(stored: &str, kept: &str) -> Result<Option<(String, String)>> {
    let (buffered, mut both) = (Cell::new(false), [Vec::new(), Vec::new()]);
    if stored != kept {
        leaves(Node::new(stored, &buffered), "", &mut both[0])?;
        leaves(Node::new(kept, &buffered), "", &mut both[1])?;
    }
    let [lost, _] = unmatched(unmatched(both, Clone::clone), |(_, text)| text.clone());
    Ok(lost.into_iter().next())
}
