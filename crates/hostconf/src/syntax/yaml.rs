//! A YAML document as a tree that remembers lines.

use std::collections::HashMap;
use std::rc::Rc;

use saphyr_parser::{Event, Parser};

use super::UNKNOWN;

pub const MAX_DEPTH: usize = 32;
/// Counted with each alias expanded, which bounds any walk of the tree.
pub const MAX_NODES: usize = 100_000;

/// A scalar, or a collection. A mapping's children alternate between keys and values.
#[derive(Default)]
pub struct Node {
    pub line: usize,
    pub text: String,
    pub children: Vec<Rc<Node>>,
    is_mapping: bool,
}

impl Node {
    /// A scalar that is short enough for a name or a number.
    pub fn word(&self) -> &str {
        if self.text.len() < 256 && self.children.is_empty() { &self.text } else { UNKNOWN }
    }

    pub fn pairs(&self) -> impl Iterator<Item = (&Node, &Node)> {
        self.children.chunks_exact(2).filter(|_| self.is_mapping).map(|pair| (&*pair[0], &*pair[1]))
    }
}

/// The first document, or the line at which it is malformed or passes a limit.
pub fn parse(bytes: &[u8]) -> Result<Rc<Node>, usize> {
    let text = String::from_utf8_lossy(bytes);
    let mut count = 0;
    // The collections being read, each with its anchor and the count before it.
    let mut open: Vec<(Node, usize, usize)> = Vec::new();
    // The nodes that have an anchor, each with its size.
    let mut anchors: HashMap<usize, (Rc<Node>, usize)> = HashMap::new();
    for event in Parser::new_from_str(&text) {
        let (event, span) = event.map_err(|error| error.marker().line())?;
        let line = span.start.line();
        let is_mapping = matches!(event, Event::MappingStart(..));
        let (node, anchor, before, added) = match event {
            Event::MappingStart(anchor, _) | Event::SequenceStart(anchor, _) => {
                open.push((Node { line, is_mapping, ..Node::default() }, anchor, count));
                if open.len() > MAX_DEPTH {
                    return Err(line);
                }
                continue;
            }
            Event::MappingEnd | Event::SequenceEnd => {
                let (node, anchor, before) = open.pop().ok_or(line)?;
                (Rc::new(node), anchor, before, 1)
            }
            Event::Scalar(text, _, anchor, _) => {
                (Rc::new(Node { line, text: text.into(), ..Node::default() }), anchor, count, 1)
            }
            Event::Alias(anchor) => {
                anchors.get(&anchor).map(|(node, size)| (node.clone(), 0, count, *size)).ok_or(line)?
            }
            _ => continue,
        };
        count += added;
        if count > MAX_NODES {
            return Err(line);
        }
        if anchor != 0 {
            anchors.insert(anchor, (node.clone(), count - before));
        }
        let Some((parent, ..)) = open.last_mut() else { return Ok(node) };
        parent.children.push(node);
    }
    Ok(Rc::default())
}
