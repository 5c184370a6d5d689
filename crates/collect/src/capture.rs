//! The capture format: a gzipped tar of a tree laid out as under `/`, with a manifest.
//!
//! A capture is untrusted. It is read into memory and never unpacked.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;

use fabricwatch_model::text;
use fabricwatch_model::tree::{Node, Tree};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde::{Deserialize, Serialize};
use tar::{EntryType, Header};

pub const FORMAT: u32 = 1;
const MANIFEST: &str = "/fabricwatch/capture.json";
/// File contents and path names together.
const MAX_BYTES: u64 = 128 << 20;
const MAX_ENTRIES: usize = 500_000;
const MAX_DEPTH: usize = 64;
const MAX_PATH: usize = 4096;

/// What a tar cannot hold, or should not.
#[derive(Default, Serialize, Deserialize)]
struct Manifest {
    format: u32,
    /// Files that failed to read, with their errno.
    #[serde(default)]
    errors: BTreeMap<String, i32>,
    /// Links that would lead out of an unpacked copy. In a replay they stay inside the tree.
    #[serde(default)]
    links: BTreeMap<String, String>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("not a readable .tar.gz: {0}")]
    Io(#[from] io::Error),
    #[error("its manifest is damaged: {0}")]
    Manifest(#[from] serde_json::Error),
    #[error("it has format {0}, and this fabricwatch reads up to {FORMAT}: upgrade fabricwatch")]
    Newer(u32),
    #[error("it holds more than {} MiB", MAX_BYTES >> 20)]
    TooLarge,
    #[error("it has more than {MAX_ENTRIES} entries")]
    TooMany,
    #[error("its entry \"{:.200}\" {}", text::printable(.0), .1)]
    Entry(String, &'static str),
}

pub fn write(tree: &Tree, out: impl Write) -> io::Result<()> {
    let mut archive = tar::Builder::new(GzEncoder::new(out, Compression::default()));
    let mut manifest = Manifest { format: FORMAT, ..Manifest::default() };
    let mut add = |path: &str, node: &Node| {
        let path = text::bytes(path.trim_start_matches('/'));
        let (path, mut header) = (OsStr::from_bytes(&path), Header::new_gnu());
        let (kind, mode, contents) = match node {
            Node::File(bytes) => (EntryType::Regular, 0o644, &bytes[..]),
            Node::Link(_) => (EntryType::Symlink, 0o777, &[][..]),
            _ => (EntryType::Directory, 0o755, &[][..]),
        };
        header.set_entry_type(kind);
        header.set_mode(mode);
        header.set_size(contents.len() as u64);
        match node {
            Node::Link(target) => {
                archive.append_link(&mut header, path, OsStr::from_bytes(&text::bytes(target)))
            }
            _ => archive.append_data(&mut header, path, contents),
        }
    };
    for (path, node) in tree.iter().filter(|(path, _)| !path.is_empty() && *path != MANIFEST) {
        match node {
            Node::Error(errno) => manifest.errors.extend([(path.to_owned(), *errno)]),
            Node::Link(target) if leaves(path, target) => {
                manifest.links.extend([(path.to_owned(), target.clone())])
            }
            _ => add(path, node)?,
        }
    }
    add(MANIFEST, &Node::File(serde_json::to_vec_pretty(&manifest)?))?;
    archive.into_inner()?.finish()?.flush()
}

/// Also reads a plain archive of a tree, which has no manifest.
pub fn read(input: impl Read) -> Result<Tree, Error> {
    // tar keeps a long name or a PAX record in memory before we see its size, and pads each entry to 1 KiB.
    let allowance = std::cell::Cell::new(0);
    let mut archive = tar::Archive::new(Rationed { inner: GzDecoder::new(input), allowance: &allowance });
    let mut loader = Loader::default();
    let mut entries = archive.entries()?;
    loop {
        allowance.set(16 * MAX_PATH as u64);
        let Some(entry) = entries.next() else { break };
        let mut entry = entry?;
        let path = text::name(&entry.path_bytes());
        loader.spend(entry.size())?;
        allowance.set(entry.size());
        let node = match entry.header().entry_type() {
            EntryType::Directory => Node::Dir,
            EntryType::Symlink => Node::Link(text::name(&entry.link_name_bytes().unwrap_or_default())),
            EntryType::Regular => {
                let mut bytes = Vec::with_capacity(entry.size() as usize);
                entry.read_to_end(&mut bytes)?;
                Node::File(bytes)
            }
            _ => return Err(Error::Entry(path, "is not a file, a folder or a symbolic link")),
        };
        if path.starts_with('/') || matches!(&node, Node::Link(target) if leaves(&path, target)) {
            return Err(Error::Entry(path, "leads out of the capture"));
        }
        loader.add(&path, node)?;
    }
    // The checksum comes last. Without it, a damaged file could pass for a host with odd readings.
    allowance.set(1 << 20);
    io::copy(&mut archive.into_inner(), &mut io::sink())?;
    loader.apply_manifest()?;
    Ok(loader.tree)
}

#[derive(Default)]
struct Loader {
    tree: Tree,
    entries: usize,
    bytes: u64,
}

impl Loader {
    fn spend(&mut self, bytes: u64) -> Result<(), Error> {
        self.bytes = self.bytes.saturating_add(bytes);
        if self.bytes > MAX_BYTES { Err(Error::TooLarge) } else { Ok(()) }
    }

    fn add(&mut self, path: &str, node: Node) -> Result<(), Error> {
        let parts: Vec<_> = parts(path).collect();
        if parts.contains(&"..") {
            return Err(Error::Entry(path.into(), "leads out of the capture"));
        }
        if parts.len() > MAX_DEPTH || path.len() > MAX_PATH {
            return Err(Error::Entry(path.into(), "is longer than 4096 bytes or deeper than 64 folders"));
        }
        // The folders above it are entries too, whether or not the archive lists them.
        let mut full = String::new();
        for (index, part) in parts.iter().enumerate() {
            full.extend(["/", part]);
            if index + 1 == parts.len() || self.tree.get(&full).is_none() {
                self.entries += 1;
                self.spend(full.len() as u64)?;
            }
        }
        if let Node::Link(target) = &node {
            self.spend(target.len() as u64)?;
        }
        self.entries += usize::from(parts.is_empty());
        if self.entries > MAX_ENTRIES {
            return Err(Error::TooMany);
        }
        if !parts.is_empty() {
            self.tree.insert(full, node);
        }
        Ok(())
    }

    fn apply_manifest(&mut self) -> Result<(), Error> {
        let Some(Node::File(bytes)) = self.tree.get(MANIFEST) else { return Ok(()) };
        #[derive(Deserialize)]
        struct Version {
            format: u32,
        }
        let Version { format } = serde_json::from_slice(bytes)?;
        if format > FORMAT {
            return Err(Error::Newer(format));
        }
        if bytes.len() > 16 << 20 {
            return Err(Error::Entry(MANIFEST.into(), "is larger than 16 MiB"));
        }
        let Manifest { errors, links, .. } = serde_json::from_slice(bytes)?;
        errors
            .into_iter()
            .try_for_each(|(path, errno)| self.add(&path, Node::Error(errno.clamp(1, 4095))))?;
        links.into_iter().try_for_each(|(path, target)| self.add(&path, Node::Link(target)))
    }
}

struct Rationed<'a, R> {
    inner: R,
    allowance: &'a std::cell::Cell<u64>,
}

impl<R: Read> Read for Rationed<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.inner.read(buffer)?;
        let left = self.allowance.get().checked_sub(length as u64);
        self.allowance.set(left.ok_or_else(|| io::Error::other("an oversized header or trailer"))?);
        Ok(length)
    }
}

fn parts(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').filter(|part| !matches!(*part, "" | "."))
}

/// Whether a link at `path` points above the root.
fn leaves(path: &str, target: &str) -> bool {
    let step = |depth: usize, part| if part == ".." { depth.checked_sub(1) } else { Some(depth + 1) };
    target.starts_with('/') || parts(target).try_fold(parts(path).count().saturating_sub(1), step).is_none()
}
