//! The live host's answers to the requests of `fabricwatch-wire`.

mod ethtool;
mod netlink;
#[cfg_attr(not(feature = "verbs"), path = "no_verbs.rs")]
pub mod verbs;

use std::io;

use fabricwatch_wire::{self as wire, Ask, DeviceQuery, InterfaceQuery, Request};
use netlink::exchange;
use rustix::io::Errno;
use rustix::net::netlink::{GENERIC, RDMA};

/// Holds no descriptor between requests, so it keeps nothing from being removed.
#[derive(Default)]
pub struct Kernel {
    /// The name and index of the RDMA device that was last asked about.
    device: Option<(String, u32)>,
    ethtool_family: Option<u16>,
}

impl Ask for Kernel {
    fn ask(&mut self, request: &Request) -> io::Result<Vec<u8>> {
        match *request {
            Request::Device(name, DeviceQuery::Verbs) => {
                Ok(wire::verbs_reply(&verbs::Device::open(name)?.query()?))
            }
            Request::Device(name, query) => self.ask_device(name, query),
            Request::Interface(name, query) => self.ask_interface(name, query),
        }
    }
}

impl Kernel {
    /// Opening an RDMA socket loads `ib_core`, so ask only about a device that sysfs lists.
    fn ask_device(&mut self, name: &str, query: DeviceQuery) -> io::Result<Vec<u8>> {
        let send = |index| exchange(Some(RDMA), &wire::rdma::query(index, query).ok_or(Errno::OPNOTSUPP)?);
        if let Some((_, index)) = self.device.as_ref().filter(|(known, _)| known == name) {
            // An index dies with its device, which the kernel reports as EINVAL, and follows a rename.
            match send(*index) {
                Err(error) if error.kind() == io::ErrorKind::InvalidInput => {}
                Ok(reply) if wire::rdma::subject(&reply).is_some_and(|other| other != name) => {}
                outcome => return outcome,
            }
        }
        let devices = wire::rdma::devices(&exchange(Some(RDMA), &wire::rdma::devices_query())?)?;
        let index = *devices.get(name).ok_or(Errno::NODEV)?;
        self.device = Some((name.to_owned(), index));
        send(index)
    }

    fn ask_interface(&mut self, name: &str, query: InterfaceQuery) -> io::Result<Vec<u8>> {
        match query {
            InterfaceQuery::Link => exchange(None, &wire::link::link_query(ethtool::index(name)?)),
            InterfaceQuery::Addresses => exchange(None, &wire::link::addresses_query(ethtool::index(name)?)),
            InterfaceQuery::Dcb => exchange(None, &wire::dcb::query(name)),
            InterfaceQuery::Statistics => ethtool::statistics(name),
            _ => {
                let family = match self.ethtool_family {
                    Some(family) => family,
                    None => wire::ethtool::family(&exchange(Some(GENERIC), &wire::ethtool::family_query())?)?,
                };
                self.ethtool_family = Some(family);
                exchange(Some(GENERIC), &wire::ethtool::query(family, name, query).ok_or(Errno::OPNOTSUPP)?)
            }
        }
    }
}
