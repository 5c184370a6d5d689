//! Owns libibverbs's objects, and explains why one could not be made.

use std::ffi::c_int;
use std::io;
use std::ptr::NonNull;

use rustix::process::{Resource, getrlimit};

/// An object of libibverbs. Rust drops fields in order, so a struct must declare it before the objects that it was made
/// from.
pub(super) struct Owned<T> {
    object: NonNull<T>,
    destroy: unsafe extern "C" fn(*mut T) -> c_int,
}

// SAFETY: libibverbs takes calls on any object from any thread, and does its own locking.
unsafe impl<T> Send for Owned<T> {}
// SAFETY: as above.
unsafe impl<T> Sync for Owned<T> {}

impl<T> Owned<T> {
    /// To be called straight after the function that made the object, while `errno` is its own.
    pub(super) fn new(
        object: *mut T,
        destroy: unsafe extern "C" fn(*mut T) -> c_int,
        what: &str,
    ) -> io::Result<Self> {
        let object = NonNull::new(object).ok_or_else(|| refused(what, io::Error::last_os_error()))?;
        Ok(Self { object, destroy })
    }

    pub(super) fn get(&self) -> *mut T {
        self.object.as_ptr()
    }
}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        // SAFETY: the object is live and is not used again. This fails only once the device has gone.
        unsafe { (self.destroy)(self.get()) };
    }
}

/// Adapters lock their queues in memory as well as ours. The kernel says EPERM if the limit is 0, and else ENOMEM.
pub(super) fn refused(what: &str, error: io::Error) -> io::Error {
    let advice = match (error.raw_os_error(), getrlimit(Resource::Memlock).current) {
        (Some(libc::ENOMEM | libc::EPERM), Some(limit)) => format!(
            "; the locked-memory limit is {} KiB: raise it with `ulimit -l`, or LimitMEMLOCK in a unit",
            limit / 1024
        ),
        _ => String::new(),
    };
    io::Error::new(error.kind(), format!("cannot {what}: {error}{advice}"))
}
