//! The conventions of sysfs: one value to a file, and relative links.

use std::fmt::Display;

use fabricwatch_model::tree::{Node, Tree};

/// What a read gives for an attribute that has no value at present.
pub const EINVAL: i32 = 22;

pub struct Dir<'a> {
    pub tree: &'a mut Tree,
    pub path: String,
}

impl<'a> Dir<'a> {
    pub fn new(tree: &'a mut Tree, path: impl Into<String>) -> Self {
        Self { tree, path: path.into() }
    }

    pub fn sub(&mut self, name: impl Display) -> Dir<'_> {
        Dir { path: format!("{}/{name}", self.path), tree: self.tree }
    }

    pub fn put(&mut self, name: impl Display, value: impl Display) -> &mut Self {
        self.tree.line(format!("{}/{name}", self.path), value);
        self
    }

    /// A file that opens, and fails to read while it has no value.
    pub fn put_if(&mut self, name: impl Display, value: Option<impl Display>) -> &mut Self {
        match value {
            Some(value) => self.tree.line(format!("{}/{name}", self.path), value),
            None => self.tree.insert(format!("{}/{name}", self.path), Node::Error(EINVAL)),
        }
        self
    }

    pub fn link(&mut self, name: impl Display, target: &str) -> &mut Self {
        self.tree.link(format!("{}/{name}", self.path), relative(&self.path, target));
        self
    }

    /// Lists this directory in `index`, such as `/sys/class/net`.
    pub fn list_in(&mut self, index: &str) -> &mut Self {
        Dir::new(self.tree, index).link(last(&self.path), &self.path);
        self
    }
}

pub fn last(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

/// The kernel always ends a link with the target's own name, even where `..` alone would reach it.
fn relative(from: &str, target: &str) -> String {
    let (from, target): (Vec<_>, Vec<_>) = (from.split('/').collect(), target.split('/').collect());
    let shared = from.iter().zip(&target[..target.len() - 1]).take_while(|(a, b)| a == b).count();
    "../".repeat(from.len() - shared) + &target[shared..].join("/")
}

/// `0c:42:a1`.
pub fn octets(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().join(":")
}
