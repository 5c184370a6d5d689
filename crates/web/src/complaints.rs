//! Logs errors that a client can cause as often as it likes. Each kind gives one warning a minute, and the rest is
//! logged at debug level.

use std::collections::HashMap;
use std::fmt::Arguments;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

const BETWEEN_WARNINGS: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Complaint {
    CannotAccept,
    TableFull,
    Handshake,
    Password,
    Rate,
    NotReading,
}

/// When each kind was last a warning.
#[derive(Default)]
pub struct Complaints(Mutex<HashMap<Complaint, Instant>>);

impl Complaints {
    pub fn log(&self, kind: Complaint, message: Arguments) {
        let mut warned = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if warned.get(&kind).is_none_or(|last| last.elapsed() > BETWEEN_WARNINGS) {
            warned.insert(kind, Instant::now());
            tracing::warn!("{message}");
        } else {
            tracing::debug!("{message}");
        }
    }
}
