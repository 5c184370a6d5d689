//! Routes requests to the kernel or to a tree's recorded replies, and says what a refusal means.

use std::io;

use fabricwatch_model::{Reading, Reason, ReasonKind};
use fabricwatch_wire::{KernelQuery, Request};
use rustix::io::Errno;

use crate::Reader;

pub const NOT_RECORDED: &str = "no reply to netlink, ethtool or verbs is recorded";

pub fn in_other_namespace<T>() -> Reading<T> {
    let text = "it is not in our network namespace: use the host's network";
    Reading::absent(Reason::new(ReasonKind::OtherNamespace, text))
}

pub fn if_turned_on(setting: bool) -> Reading<()> {
    match setting {
        true => Reading::Present(()),
        false => Reading::absent(Reason::new(ReasonKind::TurnedOff, "it is turned off in the configuration")),
    }
}

impl KernelQuery for Reader {
    fn ask(&mut self, request: &Request) -> io::Result<Vec<u8>> {
        let live = self.host().is_kernel();
        Reader::ask(self, &request.key(), || fabricwatch_sys::ask(request)).map_err(|error| {
            match error.kind() {
                io::ErrorKind::NotFound if !live => io::Error::new(io::ErrorKind::Unsupported, NOT_RECORDED),
                _ => error,
            }
        })
    }
}

/// How to word the errors of one kind of request in the report.
#[derive(Clone, Copy)]
pub struct ErrorContext {
    what: &'static str,
    /// What to do when we are not allowed to ask.
    grant: &'static str,
}

const SOCKETS: &str = "allow AF_NETLINK sockets";
pub const RDMA: ErrorContext = ErrorContext { what: "RDMA netlink", grant: SOCKETS };
pub const LINK: ErrorContext = ErrorContext { what: "rtnetlink", grant: SOCKETS };
pub const DEVLINK: ErrorContext = ErrorContext { what: "devlink", grant: SOCKETS };
pub const LINK_STATE: ErrorContext = ErrorContext { what: "the state of the link", grant: SOCKETS };
pub const STATISTICS: ErrorContext = ErrorContext { what: "ethtool statistics", grant: SOCKETS };
pub const SETTING: ErrorContext = ErrorContext { what: "this setting", grant: SOCKETS };
pub const MODULE: ErrorContext =
    ErrorContext { what: "access to the transceiver", grant: "grant CAP_NET_ADMIN" };
pub const VERBS: ErrorContext = ErrorContext { what: "verbs", grant: "allow /dev/infiniband/uverbs*" };

impl ErrorContext {
    pub fn reading<T>(self, result: io::Result<T>) -> Reading<T> {
        let Self { what, grant } = self;
        let error = match result {
            Ok(value) => return Reading::Present(value),
            Err(error) => error,
        };
        match Errno::from_io_error(&error) {
            Some(Errno::PERM | Errno::ACCESS | Errno::AFNOSUPPORT) => {
                Reading::absent(Reason::new(ReasonKind::Denied, format!("no permission for {what}: {grant}")))
            }
            Some(Errno::NODEV) => in_other_namespace(),
            // Netlink says EINVAL to a command that it does not know, and ENOENT to a family.
            Some(
                Errno::OPNOTSUPP
                | Errno::PROTONOSUPPORT
                | Errno::NOSYS
                | Errno::NOTTY
                | Errno::INVAL
                | Errno::NOENT,
            ) => Reading::absent(format!("the kernel or the driver does not offer {what}")),
            None if error.kind() == io::ErrorKind::Unsupported => Reading::absent(error.to_string()),
            _ => Reading::failed(format!("{what}: {error}")),
        }
    }
}
