//! What can be the value of a sample.

use std::time::Duration;

use fabricwatch_model::Reading;
use fabricwatch_model::rate::Mbps;

pub trait Value {
    /// In base units. None leaves the series out: what was not read is never 0.
    fn sample(self) -> Option<f64>;
}

macro_rules! numbers {
    ($($number:ty),*) => {$(
        impl Value for $number {
            fn sample(self) -> Option<f64> {
                Some(self as f64)
            }
        }
    )*};
}
numbers!(u8, u16, u32, u64, usize, f64);

impl Value for bool {
    fn sample(self) -> Option<f64> {
        Some(self.into())
    }
}

/// Whole microseconds: further digits are noise that does not compress.
impl Value for Duration {
    fn sample(self) -> Option<f64> {
        Some(self.as_micros() as f64 / 1e6)
    }
}

impl Value for Mbps {
    fn sample(self) -> Option<f64> {
        Some(self.bytes_per_second())
    }
}

impl<T: Value> Value for Option<T> {
    fn sample(self) -> Option<f64> {
        self?.sample()
    }
}

impl<T: Value> Value for Reading<T> {
    fn sample(self) -> Option<f64> {
        self.ok().sample()
    }
}

/// A label whose value may be missing. To Prometheus an empty label is no label.
pub fn label(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}
