//! What nearly every check's file needs.

pub use std::time::Duration;

pub use fabricwatch_model::text::{self, shell};
pub use fabricwatch_model::view::PortView;
pub use fabricwatch_model::{Intent, Reading, Snapshot, Source, Status};

pub use crate::check::NOTHING_TO_SAY;
pub use crate::context::Context;
pub use crate::families::sources;
pub(crate) use crate::family::{Hooks, Observation};
pub use crate::history::History;
pub use crate::remedy::{accept, clear};
pub use crate::subject::{Dependency, Kind, Location, Subject};
pub use crate::verdict::Verdict;
pub use crate::verdicts::{NEEDS_HISTORY, Verdicts};
pub use crate::{About, Baseline, Check, Family, Runbook, Setting};

/// A clause that says where an expectation comes from: `it ran at 200 Gb/s before`.
pub fn because(source: &Source, expected: impl std::fmt::Display) -> String {
    match source {
        Source::Config => format!("the configuration expects {expected}"),
        Source::File { .. } => format!("{source} asks for {expected}"),
        Source::Host(sign) => format!("{sign} calls for {expected}"),
        Source::Baseline => format!("it had {expected} before"),
        Source::Siblings => format!("most identical cards in this host have {expected}"),
    }
}
