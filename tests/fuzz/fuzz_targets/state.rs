//! The input is a state file. If it loads, a daemon starts from it.

#![no_main]

use std::sync::LazyLock;

use fabricwatch_fuzz::{SOUND, engine, judge_with, poll};
use fabricwatch_model::Snapshot;
use serde_json::{Value, from_slice, from_value};

static POLLS: LazyLock<Vec<Snapshot>> = LazyLock::new(|| poll([SOUND.clone(), SOUND.clone()]).collect());

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Ok(state) = from_slice::<Value>(input) else { return };
    let Ok(baseline) = from_value(state["memory"].clone()) else { return };
    let history = from_value(state["history"].clone()).unwrap_or_default();
    judge_with(engine(baseline).with_history(history), POLLS.iter().cloned());
});
