//! Echoes on a real port, for the mesh and for `ping`.

mod client;
pub(crate) mod greeting;
pub(crate) mod socket;

use std::hash::{BuildHasher, RandomState};

pub use self::client::Client;

/// An id that differs for each run of a process, so that peers notice a restart.
pub(crate) fn new_instance() -> u64 {
    RandomState::new().hash_one(std::process::id())
}
