//! Asks for a poll as soon as a carrier or the mount table changes.

use std::collections::BTreeSet;
use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::net::netlink::SocketAddrNetlink;
use rustix::net::{AddressFamily, RecvFlags, SocketFlags, SocketType, bind, recv, socket_with};

use crate::{Reader, Waker};

const RTMGRP_LINK: u32 = 1;
/// Where `ifi_index` is in a link message: after the netlink header, the family and the type.
const INDEX_OFFSET: usize = 20;
/// Changes come in bursts, and this thread must not spin through a storm of them.
const SETTLE: Duration = Duration::from_millis(50);

/// The indexes of the interfaces that matter. A host full of containers changes the others all day.
pub type Watched = Arc<Mutex<BTreeSet<u32>>>;

/// Starts a thread that lasts as long as the process. Without it, changes wait for the next poll.
pub fn start(mut reader: Reader, watched: Watched, wake: Waker) -> std::io::Result<()> {
    let mounts = reader.open("/proc/self/mounts")?;
    let links = socket_with(
        AddressFamily::NETLINK,
        SocketType::RAW,
        SocketFlags::CLOEXEC | SocketFlags::NONBLOCK,
        None,
    )?;
    bind(&links, &SocketAddrNetlink::new(0, RTMGRP_LINK))?;
    std::thread::Builder::new().name("triggers".into()).spawn(move || {
        loop {
            let mut waiting = [PollFd::new(&mounts, PollFlags::PRI), PollFd::new(&links, PollFlags::IN)];
            let mounted = poll(&mut waiting, None).is_ok() && !waiting[0].revents().is_empty();
            std::thread::sleep(SETTLE);
            if link_changed(&links, &watched) | mounted {
                wake();
            }
        }
    })?;
    Ok(())
}

/// Drains the socket.
fn link_changed(links: &OwnedFd, watched: &Watched) -> bool {
    let mut changed = false;
    // The rest of each message is cut off, unread.
    let mut head = [0; INDEX_OFFSET + 4];
    for _ in 0..4096 {
        match recv(links, &mut head, RecvFlags::empty()) {
            Ok(_) => {
                changed |= head
                    .last_chunk()
                    .is_some_and(|index| watched.lock().unwrap().contains(&u32::from_ne_bytes(*index)))
            }
            // Messages were dropped, and ours may have been among them.
            Err(rustix::io::Errno::NOBUFS) => changed = true,
            Err(_) => break,
        }
    }
    changed
}
