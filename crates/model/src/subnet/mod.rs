//! The InfiniBand subnet, as a sweep finds it.

#[derive(Clone, Debug, Default)]
pub struct Sweeps {}
