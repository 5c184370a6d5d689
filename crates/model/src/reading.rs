//! The three outcomes of asking the host for something.

use std::borrow::Cow;
use std::fmt;
use std::ops::Deref;

pub use crate::sample::Sample;

/// Why a reading has no value. Code decides by the kind, and people read the text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reason {
    pub kind: ReasonKind,
    pub text: Cow<'static, str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReasonKind {
    /// We lack a privilege.
    Denied,
    /// The path names a folder.
    IsFolder,
    /// It is past one of our limits.
    TooLarge,
    /// The interface or device belongs to another network namespace.
    OtherNamespace,
    /// The configuration says not to read it.
    TurnedOff,
    /// The first read is under way in the background.
    Pending,
    /// A read has not returned.
    Stuck,
    /// Any reason that no code needs to recognise.
    Other,
}

impl Reason {
    pub fn new(kind: ReasonKind, text: impl Into<Cow<'static, str>>) -> Self {
        Self { kind, text: text.into() }
    }
}

impl From<&'static str> for Reason {
    fn from(text: &'static str) -> Self {
        Self::new(ReasonKind::Other, text)
    }
}

impl From<String> for Reason {
    fn from(text: String) -> Self {
        Self::new(ReasonKind::Other, text)
    }
}

impl Deref for Reason {
    type Target = str;

    fn deref(&self) -> &str {
        &self.text
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text.fmt(f)
    }
}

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

    /// Whether it has no value, for a reason of this kind.
    pub fn lacks_because(&self, kind: ReasonKind) -> bool {
        matches!(self, Self::Absent(reason) | Self::Failed(reason) if reason.kind == kind)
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

/// All the values, or else the first reading that has none.
impl<T> FromIterator<Reading<T>> for Reading<Vec<T>> {
    fn from_iter<I: IntoIterator<Item = Reading<T>>>(readings: I) -> Self {
        let mut values = Vec::new();
        for reading in readings {
            match reading {
                Reading::Present(value) => values.push(value),
                Reading::Absent(reason) => return Self::Absent(reason),
                Reading::Failed(reason) => return Self::Failed(reason),
            }
        }
        Self::Present(values)
    }
}
