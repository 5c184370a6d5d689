//! The `sweep` command, and the daemon's own sweeps.

mod command;
mod config;
mod render;
mod sweeper;

pub use command::{Arguments, command};
pub use config::Config;
pub use sweeper::Sweeper;

const NOT_LIVE: &str = "a sweep needs a live host, which --from and --demo are not";
