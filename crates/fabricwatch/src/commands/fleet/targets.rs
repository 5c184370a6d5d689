//! From the words on the command line to daemons and captures. No name is looked up here.

use std::collections::HashSet;
use std::fs::File;
use std::io::Read;
use std::net::{IpAddr, Ipv6Addr};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use fabricwatch_model::hostlist::{self, LIMIT};

const LARGEST_LIST: u64 = 8 << 20;
pub const NO_PASSWORD: &str = "an address cannot hold a user or a password; use --user and --password-file";
/// People paste the address that they have, which is often that of one of these.
const ROUTES: [&str; 3] = ["/metrics", "/api/v1/report", "/api/v1/inventory"];
/// The title of a list's one column, as spreadsheets and `sinfo` write it.
const TITLES: [&str; 9] =
    ["host", "hosts", "hostname", "hostnames", "name", "nodes", "nodelist", "target", "targets"];

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    /// The URL below which its routes are.
    Daemon(String),
    /// A file or a folder.
    Capture(PathBuf),
}

#[derive(Debug)]
pub struct Target {
    /// The shortest way to write it.
    pub name: String,
    pub place: Place,
}

impl Target {
    pub fn needs_tls(&self) -> bool {
        matches!(&self.place, Place::Daemon(url) if url.starts_with("https:"))
    }
}

/// Each target once, in the order written. `scheme` and `port` are for hosts that are named without them.
pub fn read(arguments: &[String], scheme: &str, port: u16) -> Result<Vec<Target>> {
    let mut found = Found { scheme, port, targets: Vec::new(), places: HashSet::new(), written: 0 };
    for (number, argument) in (1..).zip(arguments) {
        let path = Path::new(argument);
        if argument == "-" {
            found.add_list("standard input", std::io::stdin(), Path::new(""))?;
        } else if path.exists() && !path.is_dir() && !is_capture(path) {
            let file = File::open(path).with_context(|| format!("cannot read {argument}"))?;
            found.add_list(argument, file, path.parent().unwrap_or(Path::new("")))?;
        } else {
            let name = if argument.contains('@') { format!("target {number}") } else { argument.clone() };
            found.add_line(argument, Path::new("")).context(name)?;
        }
    }
    ensure!(!found.targets.is_empty(), "the targets name no host");
    Ok(found.targets)
}

struct Found<'a> {
    scheme: &'a str,
    port: u16,
    targets: Vec<Target>,
    places: HashSet<Place>,
    /// Repeats count too, so that the limit bounds the work.
    written: usize,
}

impl Found<'_> {
    /// No message quotes a line, because a wrong path may lead to a file with secrets.
    fn add_list(&mut self, name: &str, list: impl Read, folder: &Path) -> Result<()> {
        let mut bytes = Vec::new();
        list.take(LARGEST_LIST + 1).read_to_end(&mut bytes).with_context(|| format!("cannot read {name}"))?;
        ensure!(
            bytes.len() as u64 <= LARGEST_LIST,
            "{name} is larger than the limit of 8 MiB for a list of targets"
        );
        ensure!(
            !bytes.contains(&0),
            "{name} is neither a capture nor UTF-8 text; save a list in that encoding"
        );
        let text = String::from_utf8_lossy(&bytes);
        let before = self.written;
        for (number, line) in (1..).zip(text.trim_start_matches('\u{feff}').lines()) {
            let line = line.split('#').next().unwrap_or_default();
            let is_title = number == 1 && TITLES.contains(&unquoted(line).to_lowercase().as_str());
            if !is_title {
                self.add_line(line, folder).with_context(|| format!("{name}:{number}"))?;
            }
        }
        ensure!(self.written > before, "{name} names no host");
        Ok(())
    }

    /// A path is looked for in `folder`, and then in the working directory.
    fn add_line(&mut self, line: &str, folder: &Path) -> Result<()> {
        // Try the whole line first, because a file name may contain spaces or commas.
        if unquoted(line).is_empty() || self.add_captures(unquoted(line), folder)? {
            return Ok(());
        }
        ensure!(!line.contains('@'), NO_PASSWORD);
        // An MPI host file has words such as slots=8.
        let words = line.split(';').flat_map(hostlist::words).filter(|word| !word.contains("slots="));
        for word in words.map(unquoted).filter(|word| !word.is_empty()) {
            for one in expand(word)? {
                if !self.add_captures(&one, folder)? {
                    self.add_address(&one)?;
                }
            }
        }
        Ok(())
    }

    /// False if the word names no capture, tree, or folder of those.
    fn add_captures(&mut self, word: &str, folder: &Path) -> Result<bool> {
        for path in [folder.join(word), word.into()] {
            let mut captures = match path.read_dir() {
                _ if is_capture(&path) => vec![path],
                Ok(entries) => {
                    entries.flatten().map(|entry| entry.path()).filter(|path| is_capture(path)).collect()
                }
                Err(_) => Vec::new(),
            };
            captures.sort();
            if !captures.is_empty() {
                return captures.into_iter().try_for_each(|path| self.add_capture(path)).map(|()| true);
            }
        }
        Ok(false)
    }

    fn add_capture(&mut self, path: PathBuf) -> Result<()> {
        let real = Place::Capture(path.canonicalize().unwrap_or_else(|_| path.clone()));
        self.add(real, Target { name: path.display().to_string(), place: Place::Capture(path) })
    }

    fn add_address(&mut self, word: &str) -> Result<()> {
        if !word.contains("://") {
            // One of a range of captures may be missing, as one of a range of hosts may be down.
            if has_name_of_capture(Path::new(word)) {
                return self.add_capture(word.into());
            }
            if word.contains('/') && !word.split('/').next().is_some_and(|host| host.contains(':')) {
                bail!("there is no such list, capture, tree or folder of captures");
            }
        }
        let url = url(word, self.scheme, self.port).map_err(|problem| anyhow!(problem))?;
        let url = without_route(&url, &ROUTES);
        let name = match url.strip_prefix(&format!("{}://", self.scheme)).filter(|rest| !rest.contains('/')) {
            Some(address) => address.strip_suffix(&format!(":{}", self.port)).unwrap_or(address),
            None => url,
        };
        self.add(Place::Daemon(url.into()), Target { name: name.into(), place: Place::Daemon(url.into()) })
    }

    /// `real` is the same for every way to write the target.
    fn add(&mut self, real: Place, target: Target) -> Result<()> {
        self.written += 1;
        ensure!(self.written <= LIMIT, hostlist::Error::TooMany);
        if self.places.insert(real) {
            self.targets.push(target);
        }
        Ok(())
    }
}

fn unquoted(word: &str) -> &str {
    word.trim_matches(|c: char| c.is_whitespace() || "\"',;".contains(c))
}

fn has_name_of_capture(path: &Path) -> bool {
    let name = path.to_string_lossy().to_lowercase();
    [".tar.gz", ".tgz", ".tar"].iter().any(|end| name.ends_with(end))
}

fn is_capture(path: &Path) -> bool {
    let is_gzip = || {
        let mut start = [0; 2];
        File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == [0x1f, 0x8b]
    };
    match path.metadata() {
        Ok(found) if found.is_dir() => {
            path.join("sys").is_dir() || path.join("fabricwatch/capture.json").is_file()
        }
        Ok(found) => found.is_file() && (has_name_of_capture(path) || is_gzip()),
        Err(_) => false,
    }
}

/// Expands ranges. The brackets around an IPv6 address are not a range.
fn expand(word: &str) -> Result<Vec<String>> {
    let address = word.split_once('[').and_then(|(_, rest)| rest.split_once(']'));
    match address.filter(|(inside, _)| inside.contains(':')) {
        Some((_, "")) => Ok(vec![word.into()]),
        Some((_, rest)) => {
            let start = &word[..word.len() - rest.len()];
            Ok(hostlist::expand(rest)?.into_iter().map(|end| format!("{start}{end}")).collect())
        }
        None => Ok(hostlist::expand(word)?),
    }
}

/// `scheme://host:port/path`, spelled in one way. A word that has a scheme has that scheme's usual port.
pub fn url(word: &str, scheme: &str, port: u16) -> Result<String, &'static str> {
    let (scheme, port, rest) = match word.split_once("://") {
        Some((scheme, rest)) if scheme.eq_ignore_ascii_case("http") => ("http", 80, rest),
        Some((scheme, rest)) if scheme.eq_ignore_ascii_case("https") => ("https", 443, rest),
        Some(_) => return Err("a URL starts with http:// or https://"),
        None => (scheme, port, word),
    };
    let (address, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let (host, port) = match address.rsplit_once(':') {
        Some((host, port)) if !address.ends_with(']') && address.parse::<Ipv6Addr>().is_err() => {
            (host, port.parse().ok().filter(|port| *port > 0).ok_or("a port is a number from 1 to 65535")?)
        }
        _ => (address, port),
    };
    let is_made_of =
        |text: &str, others: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || others.contains(c));
    let host = match host.trim_matches(['[', ']']).parse() {
        Ok(IpAddr::V4(address)) => address.to_string(),
        Ok(IpAddr::V6(address)) => format!("[{address}]"),
        Err(_) if host.contains(':') => return Err("an IPv6 address is written as in [2001:db8::1]:19849"),
        // The resolver would take 010 for octal, and 10.1 for 10.0.0.1.
        Err(_) if host.chars().all(|c| c.is_ascii_digit() || ".-".contains(c)) => {
            return Err("an address needs four numbers up to 255 without leading zeros, as in 192.0.2.[1-5]");
        }
        Err(_) if is_made_of(host, ".-_") => host.to_ascii_lowercase(),
        Err(_) => {
            return Err(
                "a host name has only letters, digits, dots and dashes; write a range as node[01-16]",
            );
        }
    };
    if !is_made_of(path, "/.-_~%:+") {
        return Err("a URL has a host, a port and a plain path, and no query");
    }
    Ok(format!("{scheme}://{host}:{port}{}", path.trim_end_matches('/')))
}

pub fn without_route<'a>(url: &'a str, routes: &[&str]) -> &'a str {
    routes.iter().find_map(|route| url.strip_suffix(route)).unwrap_or(url)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(arguments: &[&str]) -> Result<Vec<String>> {
        let arguments: Vec<_> = arguments.iter().map(|word| word.to_string()).collect();
        Ok(read(&arguments, "http", 19849)?.into_iter().map(|target| target.name).collect())
    }

    #[test]
    fn every_spelling_of_a_target_counts_once() {
        for (typed, expected) in [
            ("Node1,node1:19849 http://NODE1:19849/metrics node1:19849/", &["node1"][..]),
            ("n[08-10]:9", &["n08:9", "n09:9", "n10:9"]),
            ("::1,[::1],[0::1]:19849,http://[::1]:19849/", &["[::1]"]),
            ("[::1]:[1-2] fd00::[1-2]", &["[::1]:1", "[::1]:2", "[fd00::1]", "[fd00::2]"]),
            ("https://n[1-2]/watch/api/v1/report", &["https://n1:443/watch", "https://n2:443/watch"]),
            ("gone[1-2].tar.gz", &["gone1.tar.gz", "gone2.tar.gz"]),
        ] {
            assert_eq!(names(&[typed]).unwrap(), expected, "{typed}");
        }
    }

    #[test]
    fn a_mistake_is_named_and_a_password_is_not_repeated() {
        for (typed, cause) in [
            ("n[3-1]", "backwards"),
            ("n[1-200000]", "limit"),
            ("n1:http", "a port is"),
            ("10.1", "four numbers"),
            ("ftp://n1", "http://"),
            ("no/such/list", "no such list"),
            ("http://me:hunter2,x@n1", "--password-file"),
            ("", "no host"),
        ] {
            let message = format!("{:#}", names(&[typed]).unwrap_err());
            assert!(message.contains(cause) && !message.contains("hunter2"), "{typed}: {message}");
        }
    }

    #[test]
    fn a_list_is_read_as_people_save_it() {
        let folder = tempfile::tempdir().unwrap();
        let (list, capture) = (folder.path().join("rack.csv"), folder.path().join("my node.tar.gz"));
        std::fs::write(&capture, "").unwrap();
        let read =
            |bytes: &[u8]| std::fs::write(&list, bytes).map(|()| names(&[list.to_str().unwrap()])).unwrap();
        let saved = "\u{feff}Hostname\r\n# rack 1\r\nN[1-2] slots=8\r\n;;\r\n\"n3\";'n4', n1 # me@site\r\n\"my node.tar.gz\"";
        assert_eq!(read(saved.as_bytes()).unwrap(), ["n1", "n2", "n3", "n4", capture.to_str().unwrap()]);
        assert!(format!("{:#}", read(b"n1\nn[2\n").unwrap_err()).contains("rack.csv:2: a square bracket"));
        assert!(read(b"\xff\xfen\x001\x00").unwrap_err().to_string().contains("UTF-8"));
        assert!(read(b"# nothing\n").unwrap_err().to_string().contains("names no host"));
    }
}
