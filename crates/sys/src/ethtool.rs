//! The interface ioctls. Netlink does not carry a driver's own statistics.

use std::os::fd::{AsRawFd, OwnedFd};
use std::{io, ptr, slice};

use fabricwatch_model::text;
use fabricwatch_wire::statistics::{NAME_BYTES, VALUE_BYTES};
use rustix::io::Errno;
use rustix::mm::{MapFlags, MprotectFlags, ProtFlags, mmap_anonymous, mprotect, munmap};
use rustix::net::{AddressFamily, SocketFlags, SocketType, socket_with};

const GSTRINGS: u32 = 0x1b;
const GSTATS: u32 = 0x1d;
const SET_STATISTICS: u32 = 1;
/// Room for over 100,000 names. Pages that the kernel does not write cost nothing.
const CAPACITY: usize = 4 << 20;

/// Any socket takes these requests, and this kind passes the tightest sandbox.
fn socket() -> io::Result<OwnedFd> {
    Ok(socket_with(AddressFamily::NETLINK, SocketType::RAW, SocketFlags::CLOEXEC, None)?)
}

fn request_for(interface: &str) -> io::Result<libc::ifreq> {
    let name = text::bytes(interface);
    if name.len() >= libc::IFNAMSIZ {
        return Err(Errno::NODEV.into());
    }
    let ifr_name = std::array::from_fn(|i| name.get(i).map_or(0, |byte| *byte as libc::c_char));
    Ok(libc::ifreq { ifr_name, ifr_ifru: libc::__c_anonymous_ifr_ifru { ifru_data: ptr::null_mut() } })
}

pub fn index(interface: &str) -> io::Result<u32> {
    let (socket, mut request) = (socket()?, request_for(interface)?);
    // SAFETY: this request writes only to the `ifreq`.
    if unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCGIFINDEX as _, &raw mut request) } < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the request has set this field.
    Ok(unsafe { request.ifr_ifru.ifru_ifindex } as u32)
}

/// The values of the driver's statistics, without their names.
pub fn statistic_values(interface: &str) -> io::Result<Vec<u8>> {
    Ok(GuardedBuffer::new()?.fetch(&socket()?, interface, &[GSTATS, 0], VALUE_BYTES)?.to_vec())
}

/// All names and then all values. The list changes with the driver's settings, even between the two calls.
pub fn statistics(interface: &str) -> io::Result<Vec<u8>> {
    let (socket, mut buffer) = (socket()?, GuardedBuffer::new()?);
    for _ in 0..3 {
        let mut reply =
            buffer.fetch(&socket, interface, &[GSTRINGS, SET_STATISTICS, 0], NAME_BYTES)?.to_vec();
        let values = buffer.fetch(&socket, interface, &[GSTATS, 0], VALUE_BYTES)?;
        if values.len() / VALUE_BYTES == reply.len() / NAME_BYTES {
            reply.extend(values);
            return Ok(reply);
        }
    }
    Err(io::Error::other("the list of statistics kept changing"))
}

/// A buffer followed by an inaccessible guard page. The kernel writes as many entries as the driver has at that moment,
/// whatever size we declare. With the guard page, too many entries give EFAULT instead of corrupting memory.
struct GuardedBuffer(*mut u8);

impl GuardedBuffer {
    fn length() -> usize {
        CAPACITY + rustix::param::page_size()
    }

    fn new() -> io::Result<Self> {
        // SAFETY: a new mapping, at an address of the kernel's choice.
        let base = unsafe {
            mmap_anonymous(ptr::null_mut(), Self::length(), ProtFlags::empty(), MapFlags::PRIVATE)
        }?;
        let fenced = Self(base.cast());
        // SAFETY: the range is the start of that mapping.
        unsafe { mprotect(base, CAPACITY, MprotectFlags::READ | MprotectFlags::WRITE) }?;
        Ok(fenced)
    }

    fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: this much is mapped, writable and initialised, and only `self` refers to it.
        unsafe { slice::from_raw_parts_mut(self.0, CAPACITY) }
    }

    /// Runs a command whose header ends in a count, and returns the entries that follow the header.
    fn fetch(&mut self, socket: &OwnedFd, interface: &str, header: &[u32], size: usize) -> io::Result<&[u8]> {
        for (slot, word) in self.bytes().as_chunks_mut().0.iter_mut().zip(header) {
            *slot = word.to_ne_bytes();
        }
        let mut request = request_for(interface)?;
        request.ifr_ifru.ifru_data = self.0.cast();
        // SAFETY: both commands only write upwards from the start of the mapping, which the guard page ends.
        if unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCETHTOOL as _, &raw mut request) } < 0 {
            return Err(io::Error::last_os_error());
        }
        let (header, entries) = self.bytes().split_at(size_of_val(header));
        let count = header.last_chunk().map_or(0, |count| u32::from_ne_bytes(*count)) as usize;
        Ok(entries.get(..count.saturating_mul(size)).ok_or(Errno::MSGSIZE)?)
    }
}

impl Drop for GuardedBuffer {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and no borrow of it outlives `self`.
        unsafe { munmap(self.0.cast(), Self::length()) }.ok();
    }
}
