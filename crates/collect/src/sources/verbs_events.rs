//! Verbs' asynchronous events, which need the device to stay open.
//!
//! With every driver, an open device keeps `ib_uverbs` in use. `rmmod` then fails without notifying us, so we cannot
//! close the device in time. That is why a device is kept open only if the configuration asks for it.

use std::io::{self, PipeReader, PipeWriter};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::Duration;

use fabricwatch_model::device::Device;
use fabricwatch_model::verbs::EventCounts;
use fabricwatch_model::{Reading, Snapshot};
use fabricwatch_sys::verbs;
use rustix::event::{PollFd, PollFlags, poll};

use super::device;
use super::verbs::may_open;
use crate::schedule::{Backoff, Context, Period, Source, Target};
use crate::{Events, Reader, Waker, query};

/// Events come in bursts, and one poll is enough for each.
const SETTLE: Duration = Duration::from_millis(50);

type Counts = Reading<EventCounts>;

/// Dropping it closes the device.
#[derive(Default)]
pub struct EventSource {
    counts: Arc<Mutex<Counts>>,
    /// The thread ends when the pipe is closed.
    thread: Option<(JoinHandle<()>, PipeWriter)>,
    reopening: Backoff,
}

#[derive(Clone)]
pub struct Listening {
    generation: u64,
    wake: Waker,
}

impl PartialEq for Listening {
    fn eq(&self, other: &Self) -> bool {
        self.generation == other.generation
    }
}

impl Source for EventSource {
    type Data = EventCounts;
    type Trigger = Listening;
    const NAME: &'static str = "verbs_events";
    const PERIOD: Period = Period::Fast;

    /// A device that is stuck for now stays a target, so that its counts go on.
    fn targets(snapshot: &Snapshot, context: &Context) -> Vec<Target<Listening>> {
        let Some(wake) = context.wake.as_ref().filter(|_| context.host.is_kernel()) else {
            return Vec::new();
        };
        let stays_open = |device: &&Device| {
            context.options.roce.events == Events::Always && may_open(device, context).get().is_some()
        };
        let target = |device: &Device| {
            let trigger = Listening { generation: device.location.generation, wake: wake.clone() };
            Target::new(&device.name, trigger).quiet_if(true)
        };
        snapshot.devices.iter().filter(stays_open).map(target).collect()
    }

    fn read(&mut self, _: &mut Reader, device: &str, trigger: &Listening) -> Counts {
        let running = self.thread.as_ref().is_some_and(|(thread, _)| !thread.is_finished());
        if !running && !self.reopening.skips() {
            self.reopening.failed();
            if let Err(error) = self.start(device.to_owned(), trigger.wake.clone()) {
                return query::VERBS.reading(Err(error));
            }
        }
        self.counts.lock().unwrap().clone()
    }

    fn attach(snapshot: &mut Snapshot, _: &Context) {
        device::attach(snapshot, |device| &mut device.events);
    }

    /// Keep the open device and its counts: they are not a cache.
    fn forget(&mut self) {
        self.reopening = Backoff::default();
    }
}

impl EventSource {
    fn start(&mut self, name: String, wake: Waker) -> io::Result<()> {
        let (stop, keep) = io::pipe()?;
        let counts = self.counts.clone();
        let thread = std::thread::Builder::new().name("verbs events".into()).spawn(move || {
            match verbs::Device::open(&name) {
                Err(error) => *counts.lock().unwrap() = query::VERBS.reading(Err(error)),
                // An error here means that the device is gone or reset, which the next poll will show.
                Ok(device) => listen(&device, &stop, &counts, &wake).unwrap_or_else(|_| wake()),
            }
        })?;
        self.thread = Some((thread, keep));
        Ok(())
    }
}

fn listen(device: &verbs::Device, stop: &PipeReader, counts: &Mutex<Counts>, wake: &Waker) -> io::Result<()> {
    let mut seen = counts.lock().unwrap().get().cloned().unwrap_or_default();
    let mut news = false;
    loop {
        // The last event of a dying device comes just before the error.
        let next = device.next_event();
        if let Ok(Some(event)) = next {
            *seen.entry(event).or_default() += 1;
            news = true;
            continue;
        }
        *counts.lock().unwrap() = Reading::Present(seen.clone());
        next?;
        if std::mem::take(&mut news) {
            wake();
        }
        let mut waiting = [PollFd::new(device, PollFlags::IN), PollFd::new(stop, PollFlags::IN)];
        rustix::io::retry_on_intr(|| poll(&mut waiting, None))?;
        if !waiting[1].revents().is_empty() {
            return Ok(());
        }
        std::thread::sleep(SETTLE);
    }
}
