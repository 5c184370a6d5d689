//! A YAML document as a tree that remembers lines.

use std::collections::HashMap;
use std::rc::Rc;

use saphyr_parser::{Event, Parser};

const MAX_DEPTH: usize = 32;

/// A scalar, or a collection. A mapping's children alternate between keys and values.
#[derive(Default)]
pub struct Node {
    pub line: usize,
    pub text: String,
    pub children: Vec<Rc<Node>>,
    is_mapping: bool,
}

impl Node {
    pub fn pairs(&self) -> impl Iterator<Item = (&Node, &Node)> {
        self.children.chunks_exact(2).filter(|_| self.is_mapping).map(|pair| (&*pair[0], &*pair[1]))
    }
}

/// The first document, or the line at which it is malformed or nested too deeply. Aliases share their
/// anchor's node, so they cannot multiply the size.
pub fn parse(bytes: &[u8]) -> Result<Rc<Node>, usize> {
    let text = String::from_utf8_lossy(bytes);
    // The collections being read, and the finished nodes, each with its height.
    let mut open: Vec<(Node, usize, usize)> = Vec::new();
    let mut anchors: HashMap<usize, (Rc<Node>, usize)> = HashMap::new();
    for event in Parser::new_from_str(&text) {
        let (event, span) = event.map_err(|error| error.marker().line())?;
        let line = span.start.line();
        let is_mapping = matches!(event, Event::MappingStart(..));
        let (node, anchor, height) = match event {
            Event::MappingStart(anchor, _) | Event::SequenceStart(anchor, _) => {
                open.push((Node { line, is_mapping, ..Node::default() }, anchor, 0));
                if open.len() > MAX_DEPTH {
                    return Err(line);
                }
                continue;
            }
            Event::MappingEnd | Event::SequenceEnd => {
                let (node, anchor, height) = open.pop().ok_or(line)?;
                (Rc::new(node), anchor, height)
            }
            Event::Scalar(text, _, anchor, _) => {
                (Rc::new(Node { line, text: text.into(), ..Node::default() }), anchor, 0)
            }
            Event::Alias(anchor) => {
                anchors.get(&anchor).map(|(node, height)| (node.clone(), 0, *height)).ok_or(line)?
            }
            _ => continue,
        };
        if height > MAX_DEPTH {
            return Err(line);
        }
        if anchor != 0 {
            anchors.insert(anchor, (node.clone(), height));
        }
        let Some((parent, _, parent_height)) = open.last_mut() else { return Ok(node) };
        *parent_height = (*parent_height).max(height + 1);
        parent.children.push(node);
    }
    Ok(Rc::default())
}
