//! Verbs' asynchronous events, which need the device to stay open.

use std::collections::BTreeMap;
use std::io::{self, PipeReader, PipeWriter};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::Duration;

use fabricwatch_model::Reading;
use fabricwatch_model::device::Device;
use fabricwatch_model::roce::AsyncEvent;
use fabricwatch_sys::verbs;
use rustix::event::{PollFd, PollFlags, poll};

use super::ask;
use crate::Waker;

/// The PCI drivers of mlx4, mlx5, irdma and hns, which take a device from those who have it open. With
/// any other, removal waits until it is closed. bnxt_re and erdma learned this only lately.
const REMOVABLE: [&str; 5] = ["mlx4_core", "mlx5_core", "ice", "i40e", "hns3"];
/// Events come in bursts, and one poll is enough for each.
const SETTLE: Duration = Duration::from_millis(50);

type Counts = Reading<BTreeMap<(u32, AsyncEvent), u64>>;

pub fn can_stay_open(device: &Device) -> bool {
    let driver = device.adapter.get().and_then(|adapter| adapter.identity.driver.as_ref());
    driver.is_some_and(|driver| REMOVABLE.contains(&driver.name.as_str()))
}

/// Dropping it closes the device.
#[derive(Default)]
pub struct Watch {
    counts: Arc<Mutex<Counts>>,
    /// The thread ends when the pipe is closed.
    thread: Option<(JoinHandle<()>, PipeWriter)>,
    generation: Option<u64>,
}

impl Watch {
    /// A thread that has ended is replaced when the device is registered anew, or on `retry`.
    pub fn keep_open(&mut self, device: &Device, wake: &Waker, retry: bool) -> Counts {
        let running = self.thread.as_ref().is_some_and(|(thread, _)| !thread.is_finished());
        let generation = Some(device.location.generation);
        if !running && (retry || self.generation != generation) {
            self.generation = generation;
            if let Err(error) = self.start(device.name.clone(), wake.clone()) {
                return ask::VERBS.reading(Err(error));
            }
        }
        self.counts.lock().unwrap().clone()
    }

    fn start(&mut self, name: String, wake: Waker) -> io::Result<()> {
        let ((stop, keep), counts) = (io::pipe()?, self.counts.clone());
        let thread = std::thread::Builder::new().name("verbs events".into()).spawn(move || {
            match verbs::Device::open(&name) {
                Err(error) => *counts.lock().unwrap() = ask::VERBS.reading(Err(error)),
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
