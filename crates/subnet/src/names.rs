//! The node name map of infiniband-diags and OpenSM: lines of `0x0008f10400411a08 "leaf 3"`.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use fabricwatch_model::subnet::Topology;
use fabricwatch_model::text;

/// Over 300 bytes for each node that a subnet can address.
const MAX_BYTES: u64 = 16 << 20;

#[derive(Debug, thiserror::Error)]
#[error("node name map {}: {problem}", path.display())]
pub struct NameMapError {
    path: PathBuf,
    problem: io::Error,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NameMap(HashMap<u64, String>);

impl NameMap {
    /// Where infiniband-diags looks when it is given no file.
    pub const DEFAULT_PATH: &str = "/etc/rdma/ib-node-name-map";

    pub fn read(path: &Path) -> Result<Self, NameMapError> {
        let read = || {
            let mut bytes = Vec::new();
            File::open(path)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
            Self::parse(&bytes).map_err(io::Error::other)
        };
        read().map_err(|problem| NameMapError { path: path.to_owned(), problem })
    }

    /// As in infiniband-diags, a name ends at a quote or a `#`, even inside quotes; the first line for a
    /// GUID wins; and one bad line spoils the file.
    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        if bytes.len() as u64 > MAX_BYTES {
            return Err(format!("it is larger than {} MiB", MAX_BYTES >> 20));
        }
        if bytes.starts_with(b"\xff\xfe") || bytes.starts_with(b"\xfe\xff") {
            return Err("it is UTF-16; save it as UTF-8".into());
        }
        let mut names = HashMap::new();
        let lines = bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes).split(|byte| *byte == b'\n');
        for (index, line) in lines.map(<[u8]>::trim_ascii).enumerate() {
            if line.is_empty() || line.starts_with(b"#") {
                continue;
            }
            let end = line.iter().position(|byte| byte.is_ascii_whitespace() || *byte == b'#');
            let (guid, rest) = line.split_at(end.unwrap_or(line.len()));
            let guid = c_integer(guid).ok_or_else(|| {
                format!(
                    "line {} does not start with a GUID such as 0x0002c90300a1b2c3 and a space",
                    index + 1
                )
            })?;
            let name = rest.trim_ascii().split(|byte| b"\"#".contains(byte)).find(|part| !part.is_empty());
            if let Some(name) = name {
                names.entry(guid).or_insert_with(|| text::name(name.trim_ascii()));
            }
        }
        Ok(Self(names))
    }

    pub fn apply(&self, topology: &mut Topology) {
        for node in &mut topology.nodes {
            if let Some(name) = self.0.get(&node.guid.0) {
                node.name.clone_from(name);
            }
        }
    }
}

/// Hexadecimal, octal or decimal by its prefix, as `strtoull` has it.
fn c_integer(word: &[u8]) -> Option<u64> {
    let word = str::from_utf8(word).ok()?.to_ascii_lowercase();
    match word.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => u64::from_str_radix(&word, if word.starts_with('0') { 8 } else { 10 }).ok(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_saved_on_windows_reads_like_a_clean_one() {
        let clean = NameMap::parse(b"0x10 \"leaf 1\"\n0xab \"spine\"\n").unwrap();
        let saved = b"\xef\xbb\xbf# names\r\n\r\n  16\t\"leaf 1\" # rack 4\r\n0XAB spine \r\n0x10 \"again\"\r\n0x11\r\n";
        assert_eq!(NameMap::parse(saved).unwrap(), clean);
        assert_eq!(clean.0[&16], "leaf 1");
    }

    #[test]
    fn a_bad_file_names_the_cause() {
        let problem = |bytes: &[u8]| NameMap::parse(bytes).unwrap_err();
        assert!(problem(b"0x1 \"a\"\n0002c90300a1b2c3 \"b\"").starts_with("line 2 "));
        assert!(problem(b"0x1\"a\"").starts_with("line 1 "));
        assert!(problem(b"\xff\xfe0\0x\0").contains("UTF-16"));
        assert!(
            NameMap::read(Path::new("/dev/zero")).unwrap_err().to_string().contains("larger than 16 MiB")
        );
    }
}
