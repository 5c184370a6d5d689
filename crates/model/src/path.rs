//! Follows symbolic links by hand, so that none can lead out of a folder or a container's view of the host.

use std::io::{self, ErrorKind};

/// The kernel's own limit on links in one path.
const MAX_LINKS: u32 = 40;
/// `PATH_MAX`.
const MAX_LENGTH: usize = 4096;
/// No real path is as deep, and each step costs a lookup of the whole path so far.
const MAX_DEPTH: usize = 128;
const ELOOP: i32 = 40;

/// `path` with no link and no `..` in it. The root is the empty string.
///
/// `link` is asked about each step, always by a path that is free of links. It gives the target of a link and None
/// for anything else, and an error from it ends the walk.
pub fn resolve(path: &str, mut link: impl FnMut(&str) -> io::Result<Option<String>>) -> io::Result<String> {
    let mut found = String::with_capacity(path.len());
    let mut rest = path.to_owned();
    let mut links = 0;
    'follow: loop {
        if rest.len() > MAX_LENGTH {
            return Err(ErrorKind::InvalidFilename.into());
        }
        let mut names = rest.split('/');
        while let Some(name) = names.next() {
            let parent_length = found.len();
            match name {
                "" | "." => continue,
                ".." => {
                    found.truncate(found.rfind('/').unwrap_or(0));
                    continue;
                }
                _ => found.extend(["/", name]),
            }
            if found.len() > MAX_LENGTH
                || found.len() > 2 * MAX_DEPTH && found.matches('/').count() > MAX_DEPTH
            {
                return Err(ErrorKind::InvalidFilename.into());
            }
            let Some(mut target) = link(&found)? else { continue };
            links += 1;
            if links > MAX_LINKS {
                return Err(io::Error::from_raw_os_error(ELOOP));
            }
            found.truncate(if target.starts_with('/') { 0 } else { parent_length });
            target.extend(names.flat_map(|name| ["/", name]));
            rest = target;
            continue 'follow;
        }
        return Ok(found);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn follow(path: &str) -> io::Result<String> {
        resolve(path, |step| {
            let links = [("/a/up", "../../../b"), ("/a/absolute", "/b/c"), ("/loop", "loop")];
            Ok(links.iter().find(|(from, _)| *from == step).map(|(_, to)| (*to).to_owned()))
        })
    }

    #[test]
    fn links_stay_below_the_root_and_loops_end() {
        assert_eq!(follow("/a/up/./x").unwrap(), "/b/x");
        assert_eq!(follow("/a//absolute/../d/").unwrap(), "/b/d");
        assert_eq!(follow("/").unwrap(), "");
        assert_eq!(follow("/loop/x").unwrap_err().raw_os_error(), Some(ELOOP));
        assert_eq!(follow(&"/deep".repeat(200)).unwrap_err().kind(), ErrorKind::InvalidFilename);
    }
}
