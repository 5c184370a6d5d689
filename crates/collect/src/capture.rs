//! The capture format: a gzipped tar of a tree laid out as under `/`, with a manifest.
//!
//! A capture is untrusted. It is read into memory and never unpacked. People do unpack one and pack it again,
//! so it may come without compression, under a top folder, with hard links or with macOS's files of metadata.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use fabricwatch_model::text;
use fabricwatch_model::tree::{Node, Tree};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde::{Deserialize, Serialize};
use tar::{EntryType, Header};

use crate::Host;
pub use crate::sources::kernel_log::excerpt::drop_foreign_messages;

pub const FORMAT: u32 = 1;
const MANIFEST: &str = "/fabricwatch/capture.json";
/// File contents and path names together.
const MAX_BYTES: u64 = 128 << 20;
const MAX_ENTRIES: usize = 500_000;
const MAX_DEPTH: usize = 64;
const MAX_PATH: usize = 4096;
const MAX_MANIFEST: usize = 16 << 20;
const UNSUPPORTED: &str = "is not a file, a folder or a symbolic link";
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
/// A tar ends with two of these, filled with zeros.
const TAR_BLOCK: u64 = 512;

/// What a tar file cannot hold, or could not be unpacked safely with.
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
    #[error("not a readable .tar.gz or .tar")]
    Io(#[from] io::Error),
    #[error("its manifest is damaged")]
    Manifest(#[from] serde_json::Error),
    #[error("it has format {0}, and this fabricwatch reads up to {FORMAT}: upgrade fabricwatch")]
    Newer(u32),
    #[error("it holds more than {} MiB", MAX_BYTES >> 20)]
    TooLarge,
    #[error("it has more than {MAX_ENTRIES} entries")]
    TooMany,
    #[error("it holds more than one host: unpack it, and give the folder of one")]
    Several,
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
pub fn read(mut input: impl Read) -> Result<Tree, Error> {
    let mut magic = [0; 2];
    input.read_exact(&mut magic)?;
    let is_gzip = magic == GZIP_MAGIC;
    let input = magic.chain(input);
    let inner: Box<dyn Read + '_> = if is_gzip { Box::new(GzDecoder::new(input)) } else { Box::new(input) };
    // tar keeps a long name or a PAX record in memory before we see its size, and pads each entry to 1 KiB.
    let allowance = std::cell::Cell::new(0);
    let mut archive = tar::Archive::new(Rationed { inner, allowance: &allowance });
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
            EntryType::Link => {
                let target = text::name(&entry.link_name_bytes().unwrap_or_default());
                loader.copy_of(&target)?.ok_or_else(|| Error::Entry(path.clone(), UNSUPPORTED))?
            }
            EntryType::XGlobalHeader => {
                io::copy(&mut entry, &mut io::sink())?;
                loader.add("", Node::Dir)?;
                continue;
            }
            EntryType::Regular => {
                let mut bytes = Vec::with_capacity(entry.size() as usize);
                entry.read_to_end(&mut bytes)?;
                Node::File(bytes)
            }
            _ => return Err(Error::Entry(path, UNSUPPORTED)),
        };
        if path.starts_with('/') || matches!(&node, Node::Link(target) if leaves(&path, target)) {
            return Err(Error::Entry(path, "leads out of the capture"));
        }
        loader.add(&path, node)?;
    }
    // The checksum comes last. Without it, a damaged file could pass for a host with odd readings.
    allowance.set(1 << 20);
    let trailer = io::copy(&mut archive.into_inner(), &mut io::sink())?;
    if !is_gzip && trailer < TAR_BLOCK {
        return Err(io::Error::other("it is cut short").into());
    }
    let root = root_of(&loader.tree)?;
    loader.tree = loader.tree.into_subtree(&root, |path| !is_added_by_macos(path));
    loader.apply_manifest()?;
    Ok(loader.tree)
}

/// A folder laid out as under `/`. If it is an unpacked capture, its manifest gives back what a tar cannot hold.
pub fn open_folder(folder: &Path) -> Result<Host, Error> {
    let Some(root) = unpacked_root(folder) else { return Ok(Host::folder(folder)) };
    let mut manifest = Vec::new();
    let file = std::fs::File::open(manifest_in(&root))?;
    file.take(MAX_MANIFEST as u64 + 1).read_to_end(&mut manifest)?;
    let mut loader = Loader::default();
    loader.tree.insert(MANIFEST, Node::File(manifest));
    loader.apply_manifest()?;
    Ok(Host::unpacked(&root, loader.tree))
}

fn manifest_in(folder: &Path) -> PathBuf {
    folder.join(MANIFEST.trim_start_matches('/'))
}

/// The folder itself if it is a capture, or else the only capture directly in it.
fn unpacked_root(folder: &Path) -> Option<PathBuf> {
    let is_capture = |root: &Path| manifest_in(root).symlink_metadata().is_ok_and(|file| file.is_file());
    if is_capture(folder) {
        return Some(folder.to_owned());
    }
    if folder.join("sys").exists() {
        return None;
    }
    let children = folder.read_dir().ok()?.flatten().map(|entry| entry.path());
    let mut captures = children.filter(|child| is_capture(child));
    captures.next().filter(|_| captures.next().is_none())
}

/// The folder that stands for `/`: the highest with a manifest or a sysfs.
fn root_of(tree: &Tree) -> Result<String, Error> {
    let roots = || {
        tree.iter()
            .filter(|(path, _)| !is_added_by_macos(path))
            .filter_map(|(path, _)| path.strip_suffix(MANIFEST).or_else(|| path.strip_suffix("/sys/class")))
    };
    let depth = |root: &str| parts(root).count();
    let highest = roots().min_by_key(|root| depth(root)).unwrap_or_default();
    if roots().any(|other| other != highest && depth(other) == depth(highest)) {
        return Err(Error::Several);
    }
    Ok(highest.to_owned())
}

/// macOS adds metadata files to archives. Among a host's devices or ports, one would be mistaken for another device or
/// port.
pub(crate) fn is_added_by_macos(path: &str) -> bool {
    parts(path).any(|name| name.starts_with("._") || matches!(name, ".DS_Store" | "__MACOSX"))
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

    /// What a hard link to an earlier entry stands for. The copy counts against the limit like any file.
    fn copy_of(&mut self, target: &str) -> Result<Option<Node>, Error> {
        let path: String = parts(target).flat_map(|part| ["/", part]).collect();
        match self.tree.get(&path) {
            Some(Node::File(bytes)) => self.spend(bytes.len() as u64)?,
            Some(Node::Link(_)) => {}
            _ => return Ok(None),
        }
        Ok(self.tree.get(&path).cloned())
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
        if bytes.len() > MAX_MANIFEST {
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
