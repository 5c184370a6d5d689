//! Notices that a device is being removed, while the removal still waits for those who have it open.
//!
//! With rxe no verbs event comes, and RDMA netlink's comes only afterwards. The device's uverbs node goes first.

use std::fs;
use std::io::PipeReader;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use fabricwatch_model::text;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::net::netlink::{KOBJECT_UEVENT, SocketAddrNetlink};
use rustix::net::{self, AddressFamily, RecvFlags, SocketFlags, SocketType};

/// For a network namespace that gets no uevents.
const LOOK_EVERY: Timespec = Timespec { tv_sec: 1, tv_nsec: 0 };
const KERNEL_GROUP: u32 = 1;

pub struct Removal {
    device: String,
    /// With its inode number, since the next device may get its name. None until ib_uverbs is loaded.
    node: Option<(PathBuf, u64)>,
    uevents: Option<OwnedFd>,
}

impl Removal {
    pub fn watch(device: &str) -> Self {
        let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
        let socket = net::socket_with(AddressFamily::NETLINK, SocketType::DGRAM, flags, Some(KOBJECT_UEVENT));
        let uevents =
            socket.ok().filter(|socket| net::bind(socket, &SocketAddrNetlink::new(0, KERNEL_GROUP)).is_ok());
        Self { device: device.into(), node: node_of(device), uevents }
    }

    /// Returns when the removal begins, or when the other end of `stop` is closed.
    pub fn wait(mut self, stop: Option<&PipeReader>) {
        while !self.has_begun() {
            let descriptors = stop.map(AsFd::as_fd).into_iter().chain(self.uevents.as_ref().map(AsFd::as_fd));
            let mut waiting: Vec<_> =
                descriptors.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
            let _ = poll(&mut waiting, Some(&LOOK_EVERY));
            if stop.is_some() && !waiting[0].revents().is_empty() {
                return;
            }
            // The content of a uevent does not matter: any one makes us check the node again.
            while self
                .uevents
                .as_ref()
                .is_some_and(|socket| net::recv(socket, &mut [0; 1], RecvFlags::empty()).is_ok())
            {
            }
        }
    }

    fn has_begun(&mut self) -> bool {
        let Some((path, inode)) = &self.node else {
            self.node = node_of(&self.device);
            return false;
        };
        !path.symlink_metadata().is_ok_and(|node| node.ino() == *inode)
    }
}

fn node_of(device: &str) -> Option<(PathBuf, u64)> {
    fs::read_dir("/sys/class/infiniband_verbs").ok()?.flatten().find_map(|node| {
        let is_ours = text::name(fs::read(node.path().join("ibdev")).ok()?.trim_ascii()) == device;
        is_ours.then_some((node.path(), node.metadata().ok()?.ino()))
    })
}
