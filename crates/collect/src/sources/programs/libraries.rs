//! The host's libibverbs and its providers, found as files. Loading them would show only what our own container
//! has, and libibverbs looks for providers just once in the life of a process.

use fabricwatch_model::Reading;
use fabricwatch_model::programs::Missing;

use crate::Reader;

const LIBRARY: &str = "libibverbs.so.1";
/// Each file here has lines such as `driver mlx5`, and libibverbs loads no other provider.
const ENTRIES: &str = "/etc/libibverbs.d";
const FOLDERS: [&str; 6] = [
    "/usr/lib/x86_64-linux-gnu",
    "/usr/lib64",
    "/usr/lib/aarch64-linux-gnu",
    "/usr/lib/powerpc64le-linux-gnu",
    "/usr/lib/riscv64-linux-gnu",
    "/usr/lib",
];
const SITE_FOLDERS: [&str; 2] = ["/usr/local/lib", "/usr/local/lib64"];

/// The folder of the distribution's libibverbs.
pub fn folder(reader: &mut Reader) -> Option<&'static str> {
    FOLDERS.into_iter().find(|folder| is_installed(reader, &format!("{folder}/{LIBRARY}")))
}

/// One that was built on the site keeps its providers wherever it was told to.
pub fn is_built_on_site(reader: &mut Reader) -> bool {
    SITE_FOLDERS.iter().any(|folder| is_installed(reader, &format!("{folder}/{LIBRARY}")))
}

/// A link that leads nowhere does not count.
pub fn is_installed(reader: &mut Reader, path: &str) -> bool {
    reader.canonical(path).is_ok()
}

/// What keeps the libibverbs in `folder` from loading the provider `name`, if anything.
pub fn missing(reader: &mut Reader, folder: &str, name: &str) -> Reading<Option<Missing>> {
    entry(reader, name).and_then(|entry| {
        // An entry may give the library's whole path, without its ending.
        let elsewhere = entry.as_deref().and_then(|entry| entry.rsplit_once('/')).map(|(dir, _)| dir);
        let dir = elsewhere.map_or(format!("{folder}/libibverbs"), str::to_owned);
        names_in(reader, &dir).map(|files| {
            let start = format!("lib{name}-rdmav");
            let mut candidates =
                files.iter().filter(|file| file.starts_with(&start) && file.ends_with(".so"));
            // Before rdma-core, providers lay beside libibverbs.
            let installed = candidates.any(|file| is_installed(reader, &format!("{dir}/{file}")))
                || is_installed(reader, &format!("{folder}/{start}2.so"));
            match (installed, &entry) {
                (false, _) => Some(Missing::Provider(name.into())),
                (true, None) => Some(Missing::ProviderEntry(name.into())),
                (true, Some(_)) => None,
            }
        })
    })
}

/// The value of the `driver` line that names this provider.
fn entry(reader: &mut Reader, name: &str) -> Reading<Option<String>> {
    names_in(reader, ENTRIES).and_then(|mut files| {
        // The file is nearly always named after the provider, which spares reading the others.
        files.sort_by_key(|file| !file.starts_with(name));
        let mut outcome = Reading::Present(None);
        for file in files {
            let path = format!("{ENTRIES}/{file}");
            match reader.unrecorded_file(&path, 64 << 10) {
                Reading::Present(bytes) => {
                    let text = String::from_utf8_lossy(&bytes);
                    let lines = || drivers(&text).map(|driver| format!("driver {driver}\n"));
                    reader.record(&path, || String::from_iter(lines()).into_bytes());
                    let is_ours = |driver: &&str| *driver == name || driver.ends_with(&format!("/lib{name}"));
                    if let Some(driver) = drivers(&text).find(is_ours) {
                        return Reading::Present(Some(driver.to_owned()));
                    }
                }
                Reading::Failed(reason) if reason.kind != fabricwatch_model::ReasonKind::IsFolder => {
                    outcome = Reading::Failed(reason);
                }
                _ => {}
            }
        }
        outcome
    })
}

/// Split as libibverbs splits them: a carriage return becomes part of the name, and the provider is not found.
fn drivers(text: &str) -> impl Iterator<Item = &str> {
    text.split('\n').filter_map(|line| {
        let mut words = line.split([' ', '\t']).filter(|word| !word.is_empty());
        (words.next() == Some("driver")).then(|| words.next())?
    })
}

fn names_in(reader: &mut Reader, dir: &str) -> Reading<Vec<String>> {
    match reader.list(dir) {
        Reading::Absent(_) => Reading::Present(Vec::new()),
        names => names,
    }
}
