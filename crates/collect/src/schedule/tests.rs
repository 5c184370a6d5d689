//! The scheduler's promises, on a source that counts its own reads.

use std::sync::mpsc;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use fabricwatch_model::{Reading, ReasonKind, Sample, Snapshot, SourceId};

use super::*;
use crate::Reader;

/// The target's name says what a read does. The trigger is the snapshot's Unix time, which the test sets at will.
#[derive(Default)]
struct Counting<const BACKGROUND: bool> {
    reads_since_forgetting: u32,
}

/// While a test holds the lock that its target is named after, the read blocks.
static GATES: [Mutex<()>; 3] = [const { Mutex::new(()) }; 3];

impl<const BACKGROUND: bool> Source for Counting<BACKGROUND> {
    type Data = (u32, u64);
    type Trigger = u64;
    const NAME: &'static str = "counting";
    const PERIOD: Period = Period::Slow;
    const WAITS_FOR: &'static str = "the gate";
    const BACKGROUND: Option<fn(&Self::Trigger) -> Duration> =
        if BACKGROUND { Some(|_| Duration::from_secs(30)) } else { None };

    fn targets(snapshot: &Snapshot, _: &Context) -> Vec<Target<u64>> {
        snapshot.excluded.iter().map(|name| Target::new(name, snapshot.time)).collect()
    }

    fn read(&mut self, _: &mut Reader, target: &str, trigger: &u64) -> Reading<(u32, u64)> {
        assert!(target != "panics" || *trigger > 0, "on purpose");
        if let Ok(gate) = target.parse::<usize>() {
            drop(GATES[gate].lock());
        }
        self.reads_since_forgetting += 1;
        Reading::Present((self.reads_since_forgetting, *trigger))
    }
}

struct Rig {
    scheduler: Scheduler,
    context: Context,
    targets: Vec<String>,
}

impl Rig {
    fn new<const BACKGROUND: bool>(targets: &[&str]) -> Self {
        let host = Arc::new(Host::tree(Default::default()).with_periods());
        Self {
            scheduler: Scheduler::new(vec![vec![scheduled::<Counting<BACKGROUND>>()]]),
            context: Context::new(host, Options { deadline: Duration::from_secs(60), ..Options::default() }),
            targets: targets.iter().map(|name| (*name).to_owned()).collect(),
        }
    }

    fn poll(&mut self, seconds: f64, trigger: u64) -> Snapshot {
        let now = Duration::from_secs_f64(seconds);
        let mut snapshot =
            Snapshot { now, time: trigger, excluded: self.targets.clone(), ..Snapshot::default() };
        self.scheduler.poll(&self.context, &mut snapshot);
        snapshot
    }

    /// The sample of the first target.
    fn sample(&mut self, seconds: f64, trigger: u64) -> Sample<(u32, u64)> {
        self.poll(seconds, trigger).samples.get(&self.targets[0])
    }

    fn wait_briefly(&mut self) {
        self.context.options.deadline = Duration::from_millis(20);
    }

    /// Polls at one moment until the first target delivers this.
    fn poll_until(&mut self, seconds: f64, trigger: u64, wanted: (u32, u64)) -> Sample<(u32, u64)> {
        let mut samples = (0..3000).map(|_| {
            std::thread::sleep(Duration::from_millis(10));
            self.sample(seconds, trigger)
        });
        samples.find(|sample| sample.get() == Some(&wanted)).expect("the read never came")
    }
}

#[test]
fn a_sample_is_never_older_than_its_period_even_after_an_extra_poll() {
    let mut rig = Rig::new::<false>(&["a"]);
    let mut times = Vec::from_iter((0..60).map(|poll| f64::from(poll) * 5.0 + 0.01));
    times.insert(12, 57.6);
    let mut read_at = Vec::from_iter(times.into_iter().map(|now| rig.sample(now, 0).at.as_secs() / 5 * 5));
    read_at.dedup();
    assert_eq!(read_at, [0, 55, 115, 175, 235, 295]);
}

#[test]
fn a_trigger_brings_a_read_without_caches_and_so_do_ten_minutes() {
    let mut rig = Rig::new::<false>(&["a"]);
    assert_eq!([0.0, 5.0, 60.0].map(|now| rig.sample(now, 0).get().unwrap().0), [1, 1, 2]);
    let triggered = rig.sample(65.0, 7);
    assert_eq!((triggered.get(), triggered.sequence), (Some(&(1, 7)), 3));
    let reads = Vec::from_iter(
        (1..=10).map(|minute| rig.sample(65.0 + f64::from(minute) * 60.0, 7).get().unwrap().0),
    );
    assert_eq!(reads, [2, 3, 4, 5, 6, 7, 8, 9, 10, 1]);
}

#[test]
fn only_news_counts_as_a_change() {
    let mut rig = Rig::new::<false>(&["a", "b"]);
    let changes =
        |snapshot: Snapshot| snapshot.samples.progress(SourceId::of::<(u32, u64)>()).unwrap().changes;
    assert_eq!([0.0, 5.0, 60.0, 65.0].map(|now| changes(rig.poll(now, 0))), [1, 1, 2, 2]);
    rig.targets.pop();
    assert_eq!(changes(rig.poll(70.0, 0)), 3);
}

#[test]
fn a_target_that_is_named_twice_is_read_once_and_one_that_returns_starts_anew() {
    let mut rig = Rig::new::<false>(&["a", "a"]);
    assert_eq!(rig.poll(0.0, 0).collectors.len(), 1);
    assert_eq!(rig.sample(60.0, 0).sequence, 2);
    rig.targets.clear();
    rig.poll(65.0, 0);
    rig.targets.push("a".into());
    assert_eq!(rig.sample(70.0, 0).sequence, 1);
}

#[test]
fn a_panic_costs_one_target_one_read() {
    let mut rig = Rig::new::<false>(&["panics", "sound"]);
    let outcomes =
        Vec::from_iter(rig.poll(0.0, 0).collectors.iter().map(|health| health.outcome.is_failed()));
    assert_eq!(outcomes, [true, false]);
    assert_eq!(rig.sample(5.0, 1).get(), Some(&(1, 1)));
}

#[test]
fn a_stuck_read_is_not_repeated_and_its_sample_expires_by_its_own_period() {
    let mut rig = Rig::new::<false>(&["0"]);
    rig.poll(0.0, 0);
    let gate = GATES[0].lock().unwrap();
    rig.wait_briefly();
    assert_eq!([60.0, 65.0, 120.0].map(|now| rig.sample(now, 0).get().copied()), [Some((1, 0)); 3]);
    let expired = rig.sample(185.0, 0).reading;
    assert!(expired.lacks_because(ReasonKind::Stuck));
    let reason = expired.reason().unwrap();
    assert!(reason.ends_with("; the gate may be stuck, or this host may be short of CPU time"), "{reason}");

    drop(gate);
    // The stuck read, and the one that was due when it returned.
    assert_eq!(rig.poll_until(190.0, 0, (3, 0)).sequence, 3);
}

#[test]
fn a_change_during_a_read_is_not_lost() {
    let mut rig = Rig::new::<false>(&["1"]);
    rig.wait_briefly();
    let gate = GATES[1].lock().unwrap();
    rig.poll(0.0, 1);
    rig.poll(5.0, 2);
    drop(gate);
    assert_eq!(rig.poll_until(10.0, 2, (1, 2)).sequence, 2);
}

#[test]
fn a_daemon_does_not_wait_for_the_background_and_is_woken_by_it() {
    let mut rig = Rig::new::<true>(&["2"]);
    let (wake, woken) = mpsc::channel();
    rig.context.wake = Some(Arc::new(move || _ = wake.send(())));
    let gate = GATES[2].lock().unwrap();
    assert!(rig.sample(0.0, 0).reading.lacks_because(ReasonKind::Pending));
    assert!(rig.sample(35.0, 0).reading.lacks_because(ReasonKind::Stuck));
    drop(gate);
    woken.recv().unwrap();
    assert_eq!(rig.sample(36.0, 0).get(), Some(&(1, 0)));
}

#[test]
fn a_single_command_waits_past_its_deadline_for_a_long_read() {
    let mut rig = Rig::new::<true>(&["long"]);
    rig.context.options.deadline = Duration::ZERO;
    assert_eq!(rig.sample(0.0, 0).get(), Some(&(1, 0)));
}

#[test]
fn a_pause_doubles_and_what_is_absent_is_not_asked_again() {
    let mut backoff = Backoff::default();
    let mut tried = Vec::new();
    for read in 0..20 {
        if !backoff.skips() {
            tried.push(read);
            backoff.follow(&Reading::<()>::failed("EIO"));
        }
    }
    assert_eq!(tried, [0, 1, 3, 7, 15]);
    backoff.follow(&Reading::<()>::absent("refused"));
    assert!((0..1000).all(|_| backoff.skips()));
}
