//! How much each port's error counters rose in the last hour, for people to read beside their totals.
//!
//! The checks' windows would not do: they hold only the counters that are judged, leave out the burst that comes
//! with a lost link, and are emptied by `clear`.

use std::time::Duration;

use fabricwatch_model::Snapshot;
use fabricwatch_model::error_counters::ErrorRise;

use crate::history::History;
use crate::port_key::{generation, history_key};

/// The name of these windows in the state file, beside those of the checks.
pub const NAME: &str = "recent_errors";
const SPAN: Duration = Duration::from_secs(3600);

/// Takes in a snapshot. Returns the rise of each counter that is not zero and has been read twice.
pub fn follow(history: &mut History, snapshot: &Snapshot, clock_offset: Duration) -> Vec<ErrorRise> {
    history.advance(snapshot.now, clock_offset, SPAN);
    let mut rises = Vec::new();
    // A host can have thousands of virtual functions and representors, and none of them has a cable.
    let ports =
        snapshot.ports().filter(|view| !view.device.location.kind.is_derived() && !view.is_representor());
    for view in ports {
        let port_key = history_key(view);
        for counter in snapshot.error_counters(view) {
            let key = match counter.interface {
                "" => &port_key,
                interface => &format!("{port_key} {interface}"),
            };
            history.at(key, counter.at, generation(view)).record_errors(&counter.name, counter.total);
            if counter.total > 0
                && let Some(rise) = history.rise(key, &counter.name)
            {
                rises.push(ErrorRise {
                    port: view.subject(),
                    interface: counter.interface.to_owned(),
                    counter: counter.name.into_owned(),
                    rise: rise.whole(),
                    seconds: rise.over.as_secs_f64().ceil() as u64,
                });
            }
        }
    }
    rises
}
