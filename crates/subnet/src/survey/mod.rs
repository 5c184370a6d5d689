//! Asks the switches that a sweep found about themselves and their cables.
//!
//! Each request is answered by the switch's firmware, so a switch gets one at a time, while many switches are asked in
//! parallel. A lost request is not sent again. It ends the questions to that switch, so a silent switch costs one
//! timeout.

mod interview;
mod panel;
mod recording;
mod rounds;
#[cfg(test)]
mod tests;

use std::io;
use std::time::Duration;

use fabricwatch_model::subnet::switch::SwitchSurvey;
use fabricwatch_model::subnet::{Statistics, Topology};
use fabricwatch_wire::mad::Transport;

use self::interview::Interview;
pub use self::recording::replay;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Options {
    /// The most requests a second, to all switches together.
    pub rate: u32,
    /// How long to wait for each reply.
    pub timeout: Duration,
    /// After this long the survey ends with what it has.
    pub deadline: Duration,
    /// The VS_Key, where the subnet manager protects the vendor class with one.
    pub vendor_key: u64,
}

/// Leaves out the key.
impl std::fmt::Debug for Options {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Options")
            .field("rate", &self.rate)
            .field("timeout", &self.timeout)
            .field("deadline", &self.deadline)
            .finish_non_exhaustive()
    }
}

impl Default for Options {
    fn default() -> Self {
        Self {
            rate: 10_000,
            timeout: Duration::from_millis(500),
            deadline: Duration::from_secs(60),
            vendor_key: 0,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Progress {
    /// The switches that have nothing more to be asked.
    pub done: usize,
    pub of: usize,
    pub requests: u64,
}

/// Surveys the switches of `subnet`, which lies behind `transport`. `watch` is called several times a second.
/// Only a failure of the local port is an error.
pub fn survey(
    transport: &mut dyn Transport,
    subnet: &Topology,
    options: Options,
    watch: &mut dyn FnMut(Progress),
) -> io::Result<SwitchSurvey> {
    let mut interviews = Interview::all(subnet);
    let statistics = rounds::run(transport, &mut interviews, options, watch)?;
    Ok(conclude(subnet, interviews, statistics))
}

fn conclude(subnet: &Topology, mut interviews: Vec<Interview>, statistics: Statistics) -> SwitchSurvey {
    interviews.iter_mut().for_each(Interview::run_out_of_time);
    let switches = interviews.into_iter().map(Interview::finish).collect();
    SwitchSurvey { subnet: subnet.name(), switches, statistics }
}
