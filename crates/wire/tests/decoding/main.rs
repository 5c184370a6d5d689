//! The decoders, on simulated replies, damaged replies and other people's dumps.

mod damage;
mod dumps;
mod modules;
mod round_trip;

use proptest::test_runner::{Config, RngSeed};

fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Config::default() }
}
