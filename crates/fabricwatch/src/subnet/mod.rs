//! The `sweep` command, and the daemon's own sweeps.

use anyhow::{Result, bail};
use fabricwatch_collect::Waker;
use fabricwatch_model::{Snapshot, Status};

use crate::setup::Setup;

#[derive(clap::Args)]
pub struct Arguments {}

/// The `[subnet]` table of the configuration.
#[derive(Clone, Default, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {}

pub fn command(_setup: &Setup, _arguments: &Arguments) -> Result<Status> {
    bail!("this build cannot sweep")
}

pub struct Sweeper {}

impl Sweeper {
    pub fn new(_wake: Waker) -> Self {
        Self {}
    }

    /// Called on each poll, with the configuration then in force. It must not wait.
    pub fn attach(&mut self, _setup: &Setup, _snapshot: &mut Snapshot) {}
}
