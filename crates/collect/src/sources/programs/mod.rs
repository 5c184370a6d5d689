//! What programs need in order to use RDMA.

mod libraries;
mod locked_memory;
mod verbs_access;

pub use locked_memory::LockedMemorySource;
pub use verbs_access::VerbsAccessSource;

use crate::Reader;

/// A fact about where we run, which a capture keeps under `key`. None for a tree that does not say.
fn surroundings(reader: &mut Reader, key: &str, find_out: fn(&mut Reader) -> bool) -> Option<bool> {
    let live = reader.host().is_kernel() && find_out(reader);
    let answer = reader.ask(key, || Ok(live.to_string().into_bytes())).ok()?;
    str::from_utf8(&answer).ok()?.trim().parse().ok()
}
