//! The stored events, within a bounded size.
//!
//! To make room, the events of the noisiest subjects are merged ("folded") into one a day. Milestones, such as boots
//! and runs of `accept`, have their own room, which no number of faults can use up.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use fabricwatch_model::report::{Event, EventKind};
use fabricwatch_model::text;
use serde::{Deserialize, Serialize};

/// A report holds this many of the latest events.
const RECENT: usize = 200;
const DAY: u64 = 86_400;
/// Older events stay too, but are the first to go when room is short.
const KEPT_SECONDS: u64 = 31 * DAY;
/// In bytes, as [`size`] counts them.
const ROOM_FOR_MILESTONES: usize = 256 << 10;
const ROOM_FOR_THE_REST: usize = 768 << 10;
/// What an event takes as JSON, besides its three texts.
const OVERHEAD: usize = 100;
const MAX_SUMMARY_CHARS: usize = 8000;
/// One check keeps this many events of one subject unfolded while there is room.
const UNFOLDED: u64 = 500;
/// With no more events than this, a subject is not noisy.
const FEW: u64 = 20;
/// Folding goes through all events, so it waits for this many new ones unless room is short.
const BATCH: usize = 100;
/// The subject of an event into which those of many subjects are folded.
const MANY: &str = "*";

/// Oldest first. A clone shares the events, and costs nothing.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Timeline {
    events: Arc<Vec<Arc<Event>>>,
    #[serde(skip)]
    added_since_folding: usize,
}

impl PartialEq for Timeline {
    fn eq(&self, other: &Self) -> bool {
        self.events == other.events
    }
}

impl Timeline {
    /// The most that [`Timeline::size`] reaches.
    pub const MAX_SIZE: usize = ROOM_FOR_MILESTONES + ROOM_FOR_THE_REST;

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &Event> + ExactSizeIterator {
        self.events.iter().map(|event| &**event)
    }

    /// The end of it, as a report has it.
    pub fn recent(&self) -> Vec<Event> {
        self.iter().skip(self.events.len().saturating_sub(RECENT)).cloned().collect()
    }

    /// About the bytes that it takes in the state file.
    pub fn size(&self) -> usize {
        self.iter().map(size).sum()
    }

    pub fn extend(&mut self, new: impl IntoIterator<Item = Event>) {
        let new: Vec<_> = new.into_iter().map(shortened).map(Arc::new).collect();
        let Some(now) = new.last().map(|event| event.time) else { return };
        self.added_since_folding += new.len();
        let events = Arc::make_mut(&mut self.events);
        events.extend(new);

        let shares = [
            Share { milestones: true, room: ROOM_FOR_MILESTONES },
            Share { milestones: false, room: ROOM_FOR_THE_REST },
        ];
        if self.added_since_folding >= BATCH || shares.iter().any(|share| share.used(events) > share.room) {
            self.added_since_folding = 0;
            shares.iter().for_each(|share| share.make_room(events, now));
        }
    }
}

fn size(event: &Event) -> usize {
    OVERHEAD + event.check.len() + event.subject.len() + event.summary.len()
}

fn shortened(mut event: Event) -> Event {
    if let Some((end, _)) = event.summary.char_indices().nth(MAX_SUMMARY_CHARS) {
        event.summary.replace_range(end.., "...");
    }
    event
}

/// The milestones, or all other events, and the room that they have.
struct Share {
    milestones: bool,
    room: usize,
}

/// An event that could make room.
struct Candidate<'a> {
    index: usize,
    event: &'a Event,
    /// How many events of the same check and subject came after it.
    followers: u64,
}

impl Share {
    fn has(&self, event: &Event) -> bool {
        event.is_milestone() == self.milestones
    }

    fn used(&self, events: &[Arc<Event>]) -> usize {
        events.iter().filter(|event| self.has(event)).map(|event| size(event)).sum()
    }

    /// Tries steps that each lose more detail than the last, and stops losing any once there is enough room.
    fn make_room(&self, events: &mut Vec<Arc<Event>>, now: u64) {
        let is_single = |it: &Candidate| it.event.kind != EventKind::Folded;
        let noise =
            self.candidates(events).into_iter().filter(|it| is_single(it) && it.followers >= UNFOLDED);
        let noise = noise.map(|it| it.index).collect();
        fold(events, &noise, None);
        if self.used(events) <= self.room {
            return;
        }

        let expired = self.choose(events, |it| now.saturating_sub(it.event.time) > KEPT_SECONDS);
        remove(events, &expired);
        let of_noisy_subjects = self.choose(events, |it| is_single(it) && it.followers >= FEW);
        fold(events, &of_noisy_subjects, None);
        // What is folded takes some room too, so one round may not be enough.
        for _ in 0..3 {
            let of_any_subject = self.choose(events, |it| it.event.subject != MANY);
            fold(events, &of_any_subject, Some(MANY));
        }
        // Only times that are scattered over years, as from a broken clock, come this far.
        if self.used(events) > self.room {
            let any = self.choose(events, |_| true);
            remove(events, &any);
        }
    }

    /// Those with the most followers come first, and among equals the oldest.
    fn candidates<'a>(&self, events: &'a [Arc<Event>]) -> Vec<Candidate<'a>> {
        let mut seen: HashMap<_, u64> = HashMap::new();
        let mut candidates = Vec::new();
        for (index, event) in events.iter().enumerate().rev().filter(|(_, event)| self.has(event)) {
            let followers = seen.entry((&event.check, &event.subject)).or_default();
            candidates.push(Candidate { index, event, followers: *followers });
            let stands_for = event.count.filter(|_| event.kind == EventKind::Folded).unwrap_or(1);
            *followers = followers.saturating_add(stands_for);
        }
        candidates.sort_by_key(|it| (Reverse(it.followers), it.index));
        candidates
    }

    /// Chooses enough of the `eligible` events to free a quarter of the room. Chooses none if an eighth is free
    /// already.
    fn choose(&self, events: &[Arc<Event>], eligible: impl Fn(&Candidate) -> bool) -> HashSet<usize> {
        let mut used = self.used(events);
        let mut chosen = HashSet::new();
        if used > self.room / 8 * 7 {
            for candidate in self.candidates(events).into_iter().filter(eligible) {
                if used <= self.room / 4 * 3 {
                    break;
                }
                used -= size(candidate.event);
                chosen.insert(candidate.index);
            }
        }
        chosen
    }
}

fn remove(events: &mut Vec<Arc<Event>>, chosen: &HashSet<usize>) {
    let mut indexes = 0..;
    events.retain(|_| indexes.next().is_some_and(|index| !chosen.contains(&index)));
}

/// Leaves one event for each check, subject and UTC day in place of the `chosen`. With `subject`, they all get that.
fn fold(events: &mut Vec<Arc<Event>>, chosen: &HashSet<usize>, subject: Option<&str>) {
    if chosen.is_empty() {
        return;
    }
    let mut places = HashMap::new();
    for (index, event) in std::mem::take(events).into_iter().enumerate() {
        let is_chosen = chosen.contains(&index);
        if !is_chosen && event.kind != EventKind::Folded {
            events.push(event);
            continue;
        }
        let subject = subject.filter(|_| is_chosen).unwrap_or(&event.subject);
        let key = (event.check.clone(), subject.to_owned(), event.time / DAY);
        let place = *places.entry(key).or_insert_with(|| {
            events.push(Arc::new(Event::new(event.time, EventKind::Folded, &event.check, subject, "")));
            events.len() - 1
        });
        absorb(Arc::make_mut(&mut events[place]), &event);
    }
}

fn absorb(folded: &mut Event, event: &Event) {
    let count = folded.count.unwrap_or(0).saturating_add(event.count.unwrap_or(1));
    let until = event.until.unwrap_or(event.time).max(folded.until.unwrap_or(0));
    folded.count = Some(count);
    folded.until = Some(until);
    folded.time = folded.time.min(event.time);
    folded.to = folded.to.max(event.to);
    folded.summary = format!(
        "{}{} within {}, merged into one entry to save space",
        text::count(count, if folded.check == Event::LINK { "lost link" } else { "event" }),
        if folded.subject == MANY { " of any subject" } else { "" },
        text::span(std::time::Duration::from_secs(until.saturating_sub(folded.time)))
    );
}
