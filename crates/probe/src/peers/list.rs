//! The entries of `[probe] peers` and the files that they name. No name is looked up here.

use std::collections::BTreeSet;
use std::io::Read;
use std::net::IpAddr;

use fabricwatch_model::hostlist::{self, LIMIT};
use fabricwatch_model::text;

const LARGEST_FILE: u64 = 8 << 20;

/// No message quotes a name, because a wrong path may lead to a file with secrets.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("entry {0} of probe.peers: {1}")]
    Entry(usize, String),
    /// The path, perhaps with a line's number, and what is wrong there.
    #[error("{}: {}", text::printable(.0), .1)]
    File(String, String),
    #[error("probe.peers lists more than the limit of {LIMIT} ports")]
    TooMany,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Listed {
    pub addresses: BTreeSet<IpAddr>,
    /// In lower case.
    pub names: BTreeSet<String>,
    /// Repeats count too, so that the limit bounds the work.
    written: usize,
}

pub fn read(entries: &[String]) -> Result<Listed, Error> {
    let mut listed = Listed::default();
    for (number, entry) in (1..).zip(entries) {
        match entry.starts_with('/') {
            true => listed.add_file(entry)?,
            false => listed.add(entry).map_err(|problem| Error::Entry(number, problem))?,
        }
    }
    Ok(listed)
}

/// Adds an entry to `listed` unless it is a file, which need not exist yet when the configuration is read.
pub fn check_entry(entry: &str, listed: &mut Listed) -> Result<(), String> {
    match entry.trim() {
        "" => Err("it is empty".into()),
        _ if entry.starts_with('/') => Ok(()),
        _ => listed.add(entry),
    }
}

impl Listed {
    fn add_file(&mut self, path: &str) -> Result<(), Error> {
        let text = read_file(path).map_err(|problem| Error::File(path.into(), problem))?;
        for (number, line) in (1..).zip(text.trim_start_matches('\u{feff}').split('\n')) {
            let line = line.split('#').next().unwrap_or_default();
            self.add(line).map_err(|problem| Error::File(format!("{path}:{number}"), problem))?;
        }
        Ok(())
    }

    fn add(&mut self, list: &str) -> Result<(), String> {
        // An MPI host file has words such as slots=8.
        for word in hostlist::words(list).filter(|word| !word.contains("slots=")) {
            let word = word.trim_matches(['"', '\'']);
            let bare = word.trim_matches(['[', ']']);
            let word = if bare.parse::<IpAddr>().is_ok() { bare } else { word };
            for host in hostlist::expand(word).map_err(|error| error.to_string())? {
                self.written += 1;
                if self.written > LIMIT {
                    return Err(hostlist::Error::TooMany.to_string());
                }
                self.add_host(&host)?;
            }
        }
        Ok(())
    }

    fn add_host(&mut self, host: &str) -> Result<(), &'static str> {
        if let Ok(address) = host.parse::<IpAddr>().map(|address| address.to_canonical()) {
            if address.is_unspecified() || address.is_multicast() || address == IpAddr::from([255; 4]) {
                return Err("an address must be that of one port");
            }
            self.addresses.insert(address);
        } else if host.contains('/') {
            return Err(
                "write a subnet as a range, such as 192.0.2.[1-254], and a file by its absolute path",
            );
        } else if host.contains(':') {
            return Err("an IPv6 address is not valid, or a host has a port number, which belongs in `port`");
        } else if host.chars().all(|c| c.is_ascii_digit() || ".-".contains(c)) {
            // The resolver would take 010 for octal, and 10.1 for 10.0.0.1.
            return Err("an address needs four numbers up to 255 without leading zeros, as in 192.0.2.[1-5]");
        } else if host.chars().all(|c| c.is_ascii_alphanumeric() || ".-_".contains(c)) {
            self.names.insert(host.to_ascii_lowercase());
        } else {
            return Err(
                "a host name has only letters, digits, dots and dashes; write a range as node[01-16]",
            );
        }
        Ok(())
    }
}

fn read_file(path: &str) -> Result<String, String> {
    let unreadable = |error| format!("the file of peers cannot be read: {error}");
    // Opening a pipe would block.
    if !std::fs::metadata(path).map_err(unreadable)?.is_file() {
        return Err("not a regular file".into());
    }
    let mut bytes = Vec::new();
    let file = std::fs::File::open(path).map_err(unreadable)?;
    file.take(LARGEST_FILE + 1).read_to_end(&mut bytes).map_err(unreadable)?;
    if bytes.len() as u64 > LARGEST_FILE {
        return Err("larger than the limit of 8 MiB".into());
    }
    if bytes.contains(&0) {
        return Err("not UTF-8 text; save the file in that encoding".into());
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(bytes: &[u8]) -> Result<Listed, Error> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        read(&[file.path().display().to_string()])
    }

    #[test]
    fn a_file_works_as_people_save_it() {
        let saved = "\u{feff}# rack 1\r\nNode[1-2] slots=8\r\n\r\n\"192.0.2.1\", [2001:db8::1] # storage";
        assert_eq!(file(saved.as_bytes()), read(&["node1 node2 192.0.2.1 2001:db8::1".into()]));
        assert!(file(b"a\nb[1\n").unwrap_err().to_string().contains(":2: a square bracket"));
        assert!(file(b"\xff\xfea\0").unwrap_err().to_string().contains("UTF-8"));
        assert!(read(&["/no/such/file".into()]).unwrap_err().to_string().starts_with("/no/such/file: "));
    }

    #[test]
    fn a_mistake_is_named() {
        for (entry, words) in [
            ("192.0.2.0/24", "as a range"),
            ("etc/peers", "absolute path"),
            ("192.0.2.[250-256]", "up to 255"),
            ("192.0.2.[01-05]", "leading zeros"),
            ("192.0.2.1-5", "192.0.2.[1-5]"),
            ("node1:19850", "`port`"),
            ("node*", "node[01-16]"),
            ("224.0.0.1", "one port"),
            ("a[1-70000] a[1-70000]", "limit of 131072"),
        ] {
            let message = read(&["a".into(), entry.into()]).unwrap_err().to_string();
            assert!(message.starts_with("entry 2 ") && message.contains(words), "{message}");
        }
    }
}
