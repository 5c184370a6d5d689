//! Follows symbolic links without leaving the host's root.

use std::collections::HashMap;
use std::io;

use fabricwatch_wire::REPLIES;
use rustix::io::Errno;

use super::Host;

/// The kernel's own limit on links in one path.
const MAX_LINKS: u32 = 40;
/// `PATH_MAX`, which also bounds our recursion.
const MAX_LENGTH: usize = 4096;
const MAX_DEPTH: u32 = 128;

/// Remembers the paths that it has resolved, so that the files of one directory cost no lookups.
#[derive(Default)]
pub struct Resolver {
    /// None for a path that does not exist.
    known: HashMap<String, Option<String>>,
}

impl Resolver {
    pub fn forget(&mut self) {
        self.known.clear();
    }

    /// Keeps only the directories that never turn into links.
    pub fn forget_links(&mut self) {
        self.known.retain(|path, found| {
            let fixed = path.starts_with("/sys/devices")
                || ["/sys", "/sys/class", "/sys/class/net", "/fabricwatch", REPLIES].contains(&path.as_str());
            fixed && found.as_ref() == Some(path)
        });
    }

    /// `path` with no link and no `..` in it. The root is the empty string.
    pub fn canonical(&mut self, host: &Host, path: &str) -> io::Result<String> {
        self.walk(host, path, &mut 0, 0)
    }

    fn walk(&mut self, host: &Host, path: &str, links: &mut u32, depth: u32) -> io::Result<String> {
        let Some((dir, name)) = path.rsplit_once('/') else { return Ok(String::new()) };
        if let Some(known) = self.known.get(path) {
            return known.clone().ok_or_else(|| Errno::NOENT.into());
        }
        if path.len() > MAX_LENGTH || depth > MAX_DEPTH {
            return Err(Errno::NAMETOOLONG.into());
        }
        let mut found = self.walk(host, dir, links, depth + 1)?;
        match name {
            "" | "." => {}
            ".." => found.truncate(found.rfind('/').unwrap_or(0)),
            _ => {
                let next = format!("{found}/{name}");
                let link = host.link(&next).inspect_err(|error| {
                    // Most of the folders where configuration files could be are not there, poll after poll.
                    if error.kind() == io::ErrorKind::NotFound
                        && ["/etc", "/usr", "/lib", "/run"].iter().any(|top| path.starts_with(top))
                    {
                        self.known.insert(path.to_owned(), None);
                    }
                });
                found = match link? {
                    None => next,
                    Some(_) if *links >= MAX_LINKS => return Err(Errno::LOOP.into()),
                    Some(target) => {
                        *links += 1;
                        let target =
                            if target.starts_with('/') { target } else { format!("{found}/{target}") };
                        self.walk(host, &target, links, depth + 1)?
                    }
                };
                self.known.insert(path.to_owned(), Some(found.clone()));
            }
        }
        Ok(found)
    }
}
