//! A YAML document as a tree that remembers lines. Its size is bounded, and serde can read it.

mod deserialize;

use std::collections::HashMap;
use std::rc::Rc;

use saphyr_parser::{Event, Parser, ScalarStyle};

pub const MAX_DEPTH: usize = 32;
/// Counted with each alias expanded, which bounds any walk of the tree.
pub const MAX_NODES: usize = 100_000;

/// The reason never quotes a value, which may be a password or a private key.
#[derive(Debug, thiserror::Error)]
#[error("line {line}: {reason}")]
pub struct Error {
    pub line: usize,
    reason: String,
}

impl Error {
    fn new(line: usize, reason: impl Into<String>) -> Self {
        Self { line, reason: reason.into() }
    }
}

/// A mapping's key, made safe for an error message. After a syntax mistake, a password hash or a line of a private key
/// can be parsed as a key.
pub fn shown_name(name: &str) -> String {
    let is_word = |word: &str| {
        let letters = word.trim_end_matches(|c: char| c.is_ascii_digit());
        word.len() <= 20 && letters.bytes().all(|byte| byte.is_ascii_alphabetic())
    };
    match name.len() <= 40 && name.split(['_', '-', '.']).all(is_word) {
        true => format!("`{name}`"),
        false => "(not shown, since it may be a secret)".into(),
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Kind {
    /// A scalar without quotes, which may stand for a null, a number or a boolean.
    #[default]
    Plain,
    Quoted,
    Sequence,
    Mapping,
}

/// A scalar, or a collection. A mapping's children alternate between keys and values.
#[derive(Default)]
pub struct Node {
    /// Counts from 1.
    pub line: usize,
    pub text: String,
    pub children: Vec<Rc<Node>>,
    kind: Kind,
}

impl Node {
    pub fn is_mapping(&self) -> bool {
        self.kind == Kind::Mapping
    }

    pub fn is_null(&self) -> bool {
        self.kind == Kind::Plain && matches!(self.text.as_str(), "" | "~" | "null" | "Null" | "NULL")
    }

    /// The keys and values of a mapping. Any other node has none.
    pub fn pairs(&self) -> impl Iterator<Item = (&Node, &Node)> {
        self.children.chunks_exact(2).filter(|_| self.is_mapping()).map(|pair| (&*pair[0], &*pair[1]))
    }
}

/// The first document. Without one, the result is a null.
pub fn parse(text: &str) -> Result<Rc<Node>, Error> {
    let mut builder = Builder::default();
    for event in Parser::new_from_str(text) {
        let (event, span) = event.map_err(|error| Error::new(error.marker().line(), error.info()))?;
        let line = span.start.line();
        builder.add(event, line).map_err(|reason| Error::new(line, reason))?;
        if let Some(root) = builder.root {
            return Ok(root);
        }
    }
    Ok(Rc::default())
}

#[derive(Default)]
struct Builder {
    /// The collections that have begun and not ended, outermost first.
    open: Vec<Subtree<Node>>,
    anchored: HashMap<usize, Subtree<Rc<Node>>>,
    count: usize,
    root: Option<Rc<Node>>,
}

#[derive(Clone)]
struct Subtree<N> {
    node: N,
    /// The parser's number for the node's anchor, or 0.
    anchor: usize,
    /// Its nodes, with each alias expanded.
    size: usize,
}

impl Builder {
    fn add(&mut self, event: Event, line: usize) -> Result<(), String> {
        let start = |kind, text, anchor| {
            let node = Node { line, text, children: Vec::new(), kind };
            Subtree { node, anchor, size: 1 }
        };
        match event {
            Event::MappingStart(anchor, _) => self.open.push(start(Kind::Mapping, String::new(), anchor)),
            Event::SequenceStart(anchor, _) => self.open.push(start(Kind::Sequence, String::new(), anchor)),
            Event::MappingEnd | Event::SequenceEnd => {
                let collection = self.open.pop().ok_or("a collection ends that never began")?;
                self.finish(collection);
            }
            Event::Scalar(text, style, anchor, _) => {
                let kind = if style == ScalarStyle::Plain { Kind::Plain } else { Kind::Quoted };
                self.finish(start(kind, text.into(), anchor));
            }
            Event::Alias(anchor) => {
                let original = self.anchored.get(&anchor).ok_or("an alias is inside its own anchor")?.clone();
                self.count += original.size;
                self.attach(original);
            }
            _ => {}
        }
        if self.open.len() > MAX_DEPTH {
            return Err(format!("nested more than {MAX_DEPTH} deep"));
        }
        if self.count > MAX_NODES {
            return Err(format!("more than {MAX_NODES} values"));
        }
        Ok(())
    }

    fn finish(&mut self, Subtree { node, anchor, size }: Subtree<Node>) {
        self.count += 1;
        let finished = Subtree { node: Rc::new(node), anchor, size };
        if anchor != 0 {
            self.anchored.insert(anchor, finished.clone());
        }
        self.attach(finished);
    }

    fn attach(&mut self, child: Subtree<Rc<Node>>) {
        match self.open.last_mut() {
            Some(parent) => {
                parent.size += child.size;
                parent.node.children.push(child.node);
            }
            None => self.root = Some(child.node),
        }
    }
}
