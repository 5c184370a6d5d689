//! Memory that an adapter may read and write.

use std::{io, ptr};

use rustix::mm::{MapFlags, ProtFlags};

use crate::queues::Bytes;

/// Fresh pages of zeros. The adapter writes to them at any time, so no reference to them is ever made.
pub(super) struct Pages {
    pub(super) start: *mut u8,
    length: usize,
}

// SAFETY: the mapping belongs to this value alone.
unsafe impl Send for Pages {}

impl Pages {
    pub(super) fn new(length: usize) -> io::Result<Self> {
        let access = ProtFlags::READ | ProtFlags::WRITE;
        // SAFETY: the kernel chooses the address, so nothing is replaced.
        let start =
            unsafe { rustix::mm::mmap_anonymous(ptr::null_mut(), length, access, MapFlags::PRIVATE)? };
        Ok(Self { start: start.cast(), length })
    }

    pub(super) fn at(&self, bytes: &Bytes) -> *mut u8 {
        assert!(bytes.start <= bytes.end && bytes.end <= self.length, "{bytes:?} is outside the memory");
        self.start.wrapping_add(bytes.start)
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and is no longer registered.
        let _ = unsafe { rustix::mm::munmap(self.start.cast(), self.length) };
    }
}
