//! A tree on disk.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

use fabricwatch_model::text;
use fabricwatch_model::tree::{Node, Tree};

use crate::sysfs::EINVAL;

/// Makes `folder` hold `tree`, changing only what differs. A reader never meets a half-written file or a
/// half-built device: each is made aside and renamed into place. Entries directly in `folder` that the tree
/// lacks, such as a configuration file, are left alone.
///
/// A plain file cannot fail to read. One that gives EINVAL, the kernel's "no value now", is left out; for any
/// other error a directory stands in.
pub fn write_tree(tree: &Tree, folder: &Path) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    let mut writer = Writer { tree, folder, changed: Vec::new(), gone: Vec::new() };
    writer.compare("")?;

    // A device exists before anything links to it, and until nothing does.
    let aside = folder.join(".aside");
    writer.gone.sort_by_key(|path| path.starts_with("/sys/devices"));
    writer.changed.sort_by_key(|path| !path.starts_with("/sys/devices"));
    for path in &writer.gone {
        fs::rename(writer.on_disk(path), &aside)?;
        if aside.symlink_metadata()?.is_dir() {
            fs::remove_dir_all(&aside)
        } else {
            fs::remove_file(&aside)
        }?;
    }
    for path in &writer.changed {
        writer.build(path, &aside)?;
        fs::rename(&aside, writer.on_disk(path))?;
    }
    Ok(())
}

struct Writer<'a> {
    tree: &'a Tree,
    folder: &'a Path,
    changed: Vec<String>,
    gone: Vec<String>,
}

fn join(folder: &Path, name: &str) -> PathBuf {
    folder.join(OsStr::from_bytes(&text::bytes(name)))
}

impl<'a> Writer<'a> {
    fn on_disk(&self, path: &str) -> PathBuf {
        join(self.folder, path.trim_start_matches('/'))
    }

    fn node(&self, path: &str) -> Option<&'a Node> {
        self.tree.get(path).filter(|node| **node != Node::Error(EINVAL))
    }

    fn compare(&mut self, dir: &str) -> io::Result<()> {
        if !dir.is_empty() {
            for entry in fs::read_dir(self.on_disk(dir))? {
                let path = format!("{dir}/{}", text::name(entry?.file_name().as_bytes()));
                if self.node(&path).is_none() {
                    self.gone.push(path);
                }
            }
        }
        for name in self.tree.children(dir) {
            let path = format!("{dir}/{name}");
            let Some(node) = self.node(&path) else { continue };
            let file = self.on_disk(&path);
            let was_dir = file.symlink_metadata().ok().map(|metadata| metadata.is_dir());
            let same = match node {
                Node::Dir | Node::Error(_) if was_dir == Some(true) => {
                    self.compare(&path)?;
                    continue;
                }
                Node::Dir | Node::Error(_) => false,
                Node::File(content) => fs::read(&file).is_ok_and(|old| old == *content),
                Node::Link(target) => {
                    fs::read_link(&file).is_ok_and(|old| old == join(Path::new(""), target))
                }
            };
            // A rename cannot turn a directory into a file, or a file into a directory.
            if was_dir.is_some_and(|was_dir| was_dir || matches!(node, Node::Dir | Node::Error(_))) {
                self.gone.push(path.clone());
            }
            if !same {
                self.changed.push(path);
            }
        }
        Ok(())
    }

    fn build(&self, path: &str, at: &Path) -> io::Result<()> {
        match self.node(path) {
            None => Ok(()),
            Some(Node::File(content)) => fs::write(at, content),
            Some(Node::Link(target)) => symlink(join(Path::new(""), target), at),
            Some(Node::Dir | Node::Error(_)) => {
                fs::create_dir(at)?;
                let mut names = self.tree.children(path).into_iter();
                names.try_for_each(|name| self.build(&format!("{path}/{name}"), &join(at, name)))
            }
        }
    }
}
