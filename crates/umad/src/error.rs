//! What can be missing between this process and the subnet, and how to supply it.

use std::io;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot load libibumad ({0}); install libibumad3 (Debian, Ubuntu, SUSE) or libibumad (RHEL)")]
    NoLibrary(#[from] libloading::Error),
    #[error("this host has no InfiniBand port")]
    NoPort,
    #[error("this host has no InfiniBand port {wanted}; it has {present}")]
    NoSuchPort { wanted: String, present: String },
    #[error("no link on {0}")]
    NoLink(String),
    #[error("{0} has no umad device; load the kernel module with `modprobe ib_umad`")]
    NoModule(String),
    #[error("the /dev/infiniband/umad* file of {0} is missing; in a container, pass /dev/infiniband in")]
    NoDeviceFile(String),
    #[error(
        "no permission to open the /dev/infiniband/umad* file of {0}; run as root, or give this user read \
         and write access to it (for the service: 70-fabricwatch-umad.rules and subnet-sweep.conf)"
    )]
    NoPermission(String),
    #[error("{0} may not send subnet management packets ({1}); a virtual function usually may not")]
    NoManagement(String, io::Error),
    #[error("cannot use {0}: {1}")]
    Io(String, io::Error),
}

impl Error {
    /// `umad_open_port` returns EIO for any failure of `open`, and leaves the reason in `errno`.
    pub(crate) fn of_open(port: String, returned: i32, errno: io::Error) -> Self {
        use io::ErrorKind::{InvalidInput, NotFound, PermissionDenied, Unsupported};
        match (io::Error::from_raw_os_error(-returned).kind(), errno.kind()) {
            (InvalidInput | Unsupported, _) => Self::NoModule(port),
            (_, PermissionDenied) => Self::NoPermission(port),
            (_, NotFound) => Self::NoDeviceFile(port),
            _ => Self::Io(port, errno),
        }
    }
}
