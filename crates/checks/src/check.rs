//! What a check declares about itself. Alerts, `explain` and the manual are generated from this.

use std::fmt::{self, Write};
use std::time::Duration;

use fabricwatch_model::{SourceId, Status};

use crate::context::Context;
use crate::history::History;
use crate::verdicts::Verdicts;

/// The `skip_reason` of a check on something that most hosts lack. Their reports do not mention it.
pub const NOTHING_TO_SAY: &str = "";

pub struct Check {
    pub id: &'static str,
    pub title: &'static str,
    /// The worst status that it can give.
    pub severity: Status,
    pub about: About,
    /// The source that shows its faults.
    pub main_source: SourceId,
    /// The other sources that it reads, in groups. It runs when any of its sources has a new sample.
    pub other_sources: &'static [&'static [SourceId]],
    /// How long a fault must last before the daemon reports it. Unless this is zero, a second sample of the main
    /// source must show it too.
    pub hold: Duration,
    /// The checks whose faults, on the same port or device, explain this one's.
    pub explained_by: &'static [&'static str],
    pub settings: &'static [Setting],
    pub runbook: Runbook,
    /// Why it is skipped on a host where it finds no subject.
    pub(crate) skip_reason: &'static str,
    /// Records the counters whose history `judge` needs. Such a check has a setting named `window`.
    pub(crate) observe: Option<fn(&Context, &mut History)>,
    pub(crate) judge: fn(&Context, &mut Verdicts),
}

/// A cable of this host is also a link of the subnet, so two checks can report one fault of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum About {
    /// The link at one of this host's ports.
    OwnLink,
    /// The state or rate of a link, as a sweep sees it.
    SubnetLink,
    Other,
}

/// Markdown, for someone who is new to RDMA and has just been woken.
pub struct Runbook {
    pub meaning: &'static str,
    pub impact: &'static str,
    /// Shell commands, with comments.
    pub diagnose: &'static str,
    pub fix: &'static str,
}

impl Runbook {
    pub fn markdown(&self) -> String {
        let Self { meaning, impact, diagnose, fix } = self;
        format!(
            "## Meaning\n\n\
             {meaning}\n\n\
             ## Impact\n\n\
             {impact}\n\n\
             ## Diagnosis\n\n\
             Replace placeholders in CAPITALS with your own values.\n\n\
             ```sh\n\
             {diagnose}\n\
             ```\n\n\
             ## Fix\n\n\
             {fix}\n"
        )
    }
}

/// A key of `[checks.ID]`.
pub struct Setting {
    pub name: &'static str,
    pub default: Value,
    /// What it is, and why the default is what it is.
    pub help: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value {
    Number(f64),
    Span(Duration),
}

impl Setting {
    pub const fn number(name: &'static str, default: f64, help: &'static str) -> Self {
        Self { name, default: Value::Number(default), help }
    }

    pub const fn seconds(name: &'static str, seconds: u64, help: &'static str) -> Self {
        Self { name, default: Value::Span(Duration::from_secs(seconds)), help }
    }

    pub const fn minutes(name: &'static str, minutes: u64, help: &'static str) -> Self {
        Self::seconds(name, minutes * 60, help)
    }
}

/// As it is written in the configuration.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) if (1e-3..1e5).contains(number) => write!(f, "{number}"),
            Self::Number(number) => write!(f, "{number:e}"),
            Self::Span(span) => write!(f, "\"{}\"", humantime::format_duration(*span)),
        }
    }
}

impl Check {
    /// Whether a report lists it as skipped on a host where it finds no subject.
    pub fn is_always_mentioned(&self) -> bool {
        self.skip_reason != NOTHING_TO_SAY
    }

    pub fn sources(&self) -> impl Iterator<Item = SourceId> + use<> {
        std::iter::once(self.main_source).chain(self.other_sources.iter().copied().flatten().copied())
    }

    /// The runbook in Markdown, without its heading.
    pub fn manual(&self) -> String {
        let mut text = format!(
            "{}\n## Settings\n\nThese go under `[checks.{}]` in the configuration. The values shown are the defaults.\n\n\
             - `hold = {}`: how long the fault must last before the daemon reports it.\n",
            self.runbook.markdown(),
            self.id,
            Value::Span(self.hold),
        );
        for Setting { name, default, help } in self.settings {
            let _ = writeln!(text, "- `{name} = {default}`: {help}");
        }
        text
    }
}
