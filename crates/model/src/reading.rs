//! The three outcomes of asking the host for something.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

/// Why a reading has no value, worded for the user.
pub type Reason = Cow<'static, str>;

/// Neither `Absent` nor `Failed` is ever exported as 0 or taken for health.
#[derive(Clone, Debug, PartialEq)]
pub enum Reading<T> {
    Present(T),
    /// The platform does not offer it. A check that needs it is skipped.
    Absent(Reason),
    /// It should be readable and is not. A check that needs it is `unknown`.
    Failed(Reason),
}

impl<T> Reading<T> {
    pub fn absent(reason: impl Into<Reason>) -> Self {
        Self::Absent(reason.into())
    }

    pub fn failed(reason: impl Into<Reason>) -> Self {
        Self::Failed(reason.into())
    }

    pub fn get(&self) -> Option<&T> {
        match self {
            Self::Present(value) => Some(value),
            _ => None,
        }
    }

    pub fn ok(self) -> Option<T> {
        match self {
            Self::Present(value) => Some(value),
            _ => None,
        }
    }

    pub fn value(&self) -> Option<T>
    where
        T: Copy,
    {
        self.get().copied()
    }

    pub fn is_failed(&self) -> bool {
        matches!(self, Self::Failed(_))
    }

    pub fn is_absent(&self) -> bool {
        matches!(self, Self::Absent(_))
    }

    pub fn reason(&self) -> Option<&str> {
        match self {
            Self::Present(_) => None,
            Self::Absent(reason) | Self::Failed(reason) => Some(reason),
        }
    }

    pub fn as_ref(&self) -> Reading<&T> {
        match self {
            Self::Present(value) => Reading::Present(value),
            Self::Absent(reason) => Reading::Absent(reason.clone()),
            Self::Failed(reason) => Reading::Failed(reason.clone()),
        }
    }

    pub fn map<U>(self, f: impl FnOnce(T) -> U) -> Reading<U> {
        self.and_then(|value| Reading::Present(f(value)))
    }

    pub fn and_then<U>(self, f: impl FnOnce(T) -> Reading<U>) -> Reading<U> {
        match self {
            Self::Present(value) => f(value),
            Self::Absent(reason) => Reading::Absent(reason),
            Self::Failed(reason) => Reading::Failed(reason),
        }
    }

    /// Rewords an absence, for callers that know what the missing file means.
    pub fn absent_means(self, reason: &'static str) -> Self {
        if self.is_absent() { Self::absent(reason) } else { self }
    }
}

impl<T> Default for Reading<T> {
    fn default() -> Self {
        Self::absent("not collected")
    }
}

/// What one collector delivered, and when.
#[derive(Debug)]
pub struct Sample<T> {
    /// When the read began, on the monotonic clock that [`crate::Snapshot::now`] uses.
    pub at: Duration,
    pub reading: Reading<Arc<T>>,
}

impl<T> Sample<T> {
    pub fn get(&self) -> Option<&T> {
        self.reading.get().map(Arc::as_ref)
    }

    pub fn read(&self) -> Reading<&T> {
        self.reading.as_ref().map(Arc::as_ref)
    }
}

impl<T> Clone for Sample<T> {
    fn clone(&self) -> Self {
        Self { at: self.at, reading: self.reading.clone() }
    }
}

impl<T> Default for Sample<T> {
    fn default() -> Self {
        Self { at: Duration::ZERO, reading: Reading::default() }
    }
}
