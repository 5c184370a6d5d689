//! Standard output and files.

use std::fs::{File, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result};
use fabricwatch_ui::Style;

/// The prefix of files that are still being written. The textfile collector reads only `*.prom`.
pub const TEMPORARY: &str = ".fabricwatch-new-";

pub fn style() -> Style {
    let width = terminal_size::terminal_size_of(io::stdout()).map_or(80, |(width, _)| width.0.into());
    Style { color: anstream::AutoStream::choice(&io::stdout()) != anstream::ColorChoice::Never, width }
}

/// Ignores a closed pipe: a reader such as `head -1` must not change the exit code.
pub fn print(bytes: impl AsRef<[u8]>) -> Result<()> {
    match io::stdout().write_all(bytes.as_ref()).and_then(|()| io::stdout().flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write to standard output"),
    }
}

pub fn json(value: &impl serde::Serialize) -> Result<()> {
    print(serde_json::to_string_pretty(value)? + "\n")
}

/// A reader, or a crash, sees either the old contents or the new.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> io::Result<()> {
    replace(path, bytes, |_| Ok(()))
}

/// The same, where `prepare` may set the new file's owner and mode before it takes the old one's place.
pub fn replace(path: &Path, bytes: &[u8], prepare: impl FnOnce(&File) -> io::Result<()>) -> io::Result<()> {
    replace_with_mode(path, bytes, 0o644, prepare)
}

/// As [`write_atomically`], for a file that nobody else may open at any moment.
pub fn write_privately(path: &Path, bytes: &[u8]) -> io::Result<()> {
    replace_with_mode(path, bytes, 0o600, |_| Ok(()))
}

fn replace_with_mode(
    path: &Path,
    bytes: &[u8],
    mode: u32,
    prepare: impl FnOnce(&File) -> io::Result<()>,
) -> io::Result<()> {
    // The rename would replace a device such as /dev/null.
    if path.metadata().is_ok_and(|metadata| !metadata.is_file()) {
        return Err(io::Error::other("it is not a regular file"));
    }
    let dir = path.parent().filter(|dir| !dir.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let mut file = tempfile::Builder::new()
        .prefix(TEMPORARY)
        .permissions(Permissions::from_mode(mode))
        .tempfile_in(dir)?;
    prepare(file.as_file())?;
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    File::open(dir)?.sync_all()
}
