//! The daemon's own health.

use std::collections::BTreeMap;
use std::time::Duration;

use fabricwatch_model::Snapshot;

use crate::DaemonStats;
use crate::table::Writer;

pub fn write(out: &mut Writer, snapshot: &Snapshot, stats: &DaemonStats) {
    let offered = snapshot.collectors.iter().filter(|health| !health.outcome.is_absent());
    let mut collectors = out.table("Collectors", ["collector", "target"], offered.clone(), |health| {
        [health.collector, &health.target]
    });
    collectors.row("fabric_collector_success", "0 if the last read failed or is overdue.", |health| {
        !health.outcome.is_failed()
    });

    let mut worst = BTreeMap::<_, (Duration, Duration)>::new();
    for (health, age) in offered.filter_map(|health| Some((health, health.age?))) {
        let (slowest, oldest) = worst.entry(health.collector).or_default();
        (*slowest, *oldest) = (health.duration.max(*slowest), age.max(*oldest));
    }
    let mut times = out.table("Collector times", ["collector"], worst, |(collector, _)| [*collector]);
    times.row(
        "fabric_collector_duration_seconds",
        "How long the collector's latest read took, for its slowest target.",
        |(_, (slowest, _))| *slowest,
    );
    times.row(
        "fabric_collector_age_seconds",
        "The age of the collector's oldest reading at the last poll.",
        |(_, (_, oldest))| Duration::from_millis(oldest.as_millis() as u64),
    );

    let mut daemon = out.single("Daemon", Some(stats));
    daemon.info("fabric_build_info", ["version"], "The version of fabricwatch.", |stats| {
        Some([stats.version.to_owned()])
    });
    daemon.row("fabric_polls_total", "Polls finished.", |stats| stats.polls);
    daemon
        .row("fabric_polls_missed_total", "Polls left out because one ran late.", |stats| stats.polls_missed);
    daemon.row("fabric_poll_duration_seconds", "How long the last poll took.", |stats| stats.poll_duration);
    daemon.row("fabric_poll_interval_seconds", "The poll period.", |stats| stats.interval);
    daemon.row("fabric_last_poll_timestamp_seconds", "When the last poll ran.", |_| snapshot.time);
    daemon.row(
        "fabric_boot_time_seconds",
        "When the host booted. It may vary by a second between polls.",
        |_| snapshot.uptime.map(|uptime| snapshot.time.saturating_sub(uptime.as_secs())),
    );
    daemon.row("fabric_config_ok", "0 if the last reload was refused.", |stats| stats.config_ok);
    daemon.row(
        "fabric_state_ok",
        "0 if the state file cannot be written, or the baseline is lost.",
        |stats| stats.state_ok,
    );

    let mut process = out.single("Process", stats.process);
    process.row("process_cpu_seconds_total", "User and system CPU time.", |process| process.cpu_seconds);
    process.row("process_resident_memory_bytes", "Resident memory.", |process| process.resident_bytes);
    process.row("process_start_time_seconds", "When the process started.", |process| process.start_time);
}
