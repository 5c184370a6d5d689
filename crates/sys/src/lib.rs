//! The live host's answers to the requests of `fabricwatch-wire`. All our unsafe code is here.

pub mod cm;
mod ethtool;
mod library;
pub mod netlink;
pub mod queues;
pub mod umad;
#[cfg_attr(not(feature = "verbs"), path = "no_verbs.rs")]
pub mod verbs;

use std::collections::BTreeMap;
use std::io;
use std::sync::{Mutex, OnceLock};

use fabricwatch_wire::{self as wire, DeviceQuery, InterfaceQuery, Request};
use netlink::exchange;
use rustix::io::Errno;
use rustix::net::netlink::{GENERIC, RDMA};

/// The kernel's index of each RDMA device. Shared, so that a hundred devices take one dump and not a hundred.
static DEVICES: Mutex<BTreeMap<String, u32>> = Mutex::new(BTreeMap::new());
static ETHTOOL_FAMILY: OnceLock<u16> = OnceLock::new();
static DEVLINK_FAMILY: OnceLock<u16> = OnceLock::new();

/// Closes every descriptor before it returns, so that it never blocks the removal of a device.
pub fn ask(request: &Request) -> io::Result<Vec<u8>> {
    match *request {
        Request::Device(name, DeviceQuery::Verbs) => {
            Ok(wire::verbs_reply(&verbs::Device::open(name)?.query()?))
        }
        Request::Device(name, query) => ask_device(name, query),
        Request::Interface(name, query) => ask_interface(name, query),
        Request::HealthReporters(name, bus) => {
            exchange(Some(GENERIC), &wire::devlink::query(family("devlink", &DEVLINK_FAMILY)?, bus, name))
        }
    }
}

/// Opening an RDMA socket loads `ib_core`, so ask only about a device that sysfs lists.
fn ask_device(name: &str, query: DeviceQuery) -> io::Result<Vec<u8>> {
    let send = |index| exchange(Some(RDMA), &wire::rdma::query(index, query).ok_or(Errno::OPNOTSUPP)?);
    let known = || DEVICES.lock().unwrap().get(name).copied();
    if let Some(index) = known() {
        // The cached index may be stale: its device may be gone, which gives EINVAL, or may have been renamed.
        match send(index) {
            Err(error) if error.kind() == io::ErrorKind::InvalidInput => {}
            Ok(reply) if wire::rdma::subject(&reply).is_some_and(|other| other != name) => {}
            outcome => return outcome,
        }
    }
    let devices = wire::rdma::devices(&exchange(Some(RDMA), &wire::rdma::devices_query())?)?;
    *DEVICES.lock().unwrap() = devices;
    send(known().ok_or(Errno::NODEV)?)
}

fn ask_interface(name: &str, query: InterfaceQuery) -> io::Result<Vec<u8>> {
    match query {
        InterfaceQuery::Link => exchange(None, &wire::link::link_query(ethtool::index(name)?)),
        InterfaceQuery::Addresses => exchange(None, &wire::link::addresses_query(ethtool::index(name)?)),
        InterfaceQuery::Route { from, to, vrf } => exchange(None, &wire::route::query(from, to, vrf)),
        InterfaceQuery::Dcb => exchange(None, &wire::dcb::query(name)),
        InterfaceQuery::Statistics => ethtool::statistics(name),
        InterfaceQuery::StatisticValues => ethtool::statistic_values(name),
        _ => exchange(
            Some(GENERIC),
            &wire::ethtool::query(family("ethtool", &ETHTOOL_FAMILY)?, name, query)
                .ok_or(Errno::OPNOTSUPP)?,
        ),
    }
}

fn family(name: &str, known: &OnceLock<u16>) -> io::Result<u16> {
    if let Some(family) = known.get() {
        return Ok(*family);
    }
    let family = wire::ethtool::family(&exchange(Some(GENERIC), &wire::ethtool::family_query(name))?)?;
    Ok(*known.get_or_init(|| family))
}
