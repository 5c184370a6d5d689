//! What a month of noise leaves of the timeline.

use fabricwatch_checks::Timeline;
use fabricwatch_model::report::{Event, EventKind};

use crate::bench::*;

const DAY: u64 = 24 * HOUR;
const START: u64 = 1_800_000_000;

fn loss(time: u64, port: &str) -> Event {
    Event::new(time, EventKind::LinkLost, Event::LINK, port, "The link was lost, and is back")
}

fn losses<'a>(events: impl Iterator<Item = &'a Event>) -> u64 {
    events.filter(|event| event.check == Event::LINK).map(|event| event.count.unwrap_or(1)).sum()
}

#[track_caller]
fn assert_bounded(timeline: &Timeline) {
    assert!(timeline.size() <= Timeline::MAX_SIZE);
    assert!(serde_json::to_vec(timeline).unwrap().len() < Timeline::MAX_SIZE * 5 / 4);
}

#[test]
fn thirty_days_of_a_flapping_port_push_nothing_else_out() {
    let mut bench = Bench::started(infiniband(2));
    bench.edit(|host| _ = host.port(1).set("link_downed", 1)).poll().reboot().after(600);
    let first_day = bench.report().events.clone();
    assert_eq!(
        Vec::from_iter(first_day.iter().map(|event| event.kind)),
        [EventKind::LinkLost, EventKind::Booted]
    );

    // The engine is given the same readings again and again, but for the clocks and the port's state.
    let up = bench.snapshot().clone();
    let down = bench.edit(|host| host.port(0).state = State::Down).poll().snapshot().clone();
    let only = [fabricwatch_checks::find("port_down").unwrap()];
    let history = bench.engine().0.history();
    let mut engine =
        fabricwatch_checks::Engine::new(Default::default(), bench.baseline().clone(), bench.mode)
            .only(&only)
            .with_history(history);
    let polls = 30 * DAY / 600;
    for poll in 0..polls {
        let mut snapshot = if poll % 2 == 0 { up.clone() } else { down.clone() };
        snapshot.samples = Default::default();
        snapshot.now = Duration::from_secs(poll * 600);
        snapshot.time = bench.time + poll * 600;
        assert!(engine.judge(&snapshot).events.len() <= 200);
    }
    let timeline = engine.timeline();
    assert_eq!(Vec::from_iter(timeline.iter().take(2).cloned()), first_day);
    assert_eq!(losses(timeline.iter().filter(|event| event.subject == PORT)), 1 + polls / 2);
    let folded =
        timeline.iter().filter(|event| event.kind == EventKind::Folded && event.check == Event::LINK);
    let folded = Vec::from_iter(folded);
    assert_eq!(folded[1].summary, "72 lost links within 24 h, merged into one entry to save space");
    assert!(folded.len() < 30 && timeline.iter().len() < 1400);
    assert_bounded(timeline);
}

#[test]
fn many_noisy_subjects_and_a_storm_of_reloads_push_out_no_boot_acceptance_or_quiet_port() {
    let mut timeline = Timeline::default();
    let mut precious = Vec::new();
    for hour in 0..30 * 24 {
        let time = START + hour * HOUR;
        if hour % 24 == 0 {
            let new = [
                Event::new(time, EventKind::Booted, Event::HOST, "node7", "Rebooted"),
                Event::new(time, EventKind::Accepted, Event::ACCEPT, PORT, "Accepted"),
                loss(time, &format!("quiet{}", hour / 120)),
            ];
            precious.extend(new.clone());
            timeline.extend(new);
        }
        let reloads =
            (0..5).map(|_| Event::new(time, EventKind::Reloaded, Event::RELOAD, "node7", "Reloaded"));
        timeline.extend(
            (0..60).map(|port| loss(time, &format!("noisy{}", (hour * 60 + port) % 600))).chain(reloads),
        );
        assert!(timeline.size() <= Timeline::MAX_SIZE);
    }
    assert!(precious.iter().all(|event| timeline.iter().any(|kept| kept == event)));
    assert_eq!(losses(timeline.iter()), 30 * 24 * 60 + 30);
    assert_bounded(&timeline);
}

#[test]
fn what_is_older_than_a_month_goes_first_and_no_burst_breaks_the_bound() {
    let burst =
        |time: fn(u64) -> u64, count| (0..count).map(move |port| loss(time(port), &format!("port{port}")));
    let mut timeline = Timeline::default();
    timeline.extend(burst(|_| START, 4000));
    timeline.extend(burst(|_| START + 40 * DAY, 3000));
    assert_eq!(timeline.iter().filter(|event| event.time > START && event.count.is_none()).count(), 3000);
    timeline.extend(burst(|_| START + 41 * DAY, 20_000));
    assert_eq!(losses(timeline.iter().filter(|event| event.time > START)), 23_000);
    assert_bounded(&timeline);
    timeline.extend(burst(|port| (20_000 - port) * DAY, 20_000));
    assert_bounded(&timeline);
}
