//! A safe wrapper around libibumad. The library is loaded at run time, so that a host which never
//! sweeps its subnet does not need it. Ports are listed through the library and not from sysfs, so
//! that the subnet simulator's preload sees every access.

mod channel;
mod error;
mod ffi;

use std::ffi::{CStr, CString};
use std::fmt;

pub use channel::{Channel, Destination, PACKET_SIZE, Packet, Received};
pub use error::Error;

const LIBRARY: &str = "libibumad.so.3";
const MAX_DEVICES: usize = 1024;

/// An InfiniBand port of this host.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LocalPort {
    device: CString,
    pub number: u8,
    pub guid: u64,
    pub active: bool,
    /// The cable has trained, which is all that a directed route needs.
    pub linked: bool,
}

impl LocalPort {
    pub fn device(&self) -> String {
        self.device.to_string_lossy().into_owned()
    }
}

impl fmt::Display for LocalPort {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.device(), self.number)
    }
}

pub struct Umad(ffi::Api);

impl Umad {
    pub fn load() -> Result<Self, Error> {
        Self::load_from(LIBRARY)
    }

    fn load_from(file: &str) -> Result<Self, Error> {
        let api = ffi::Api::load(file)?;
        // SAFETY: it takes no arguments. Where it fails, so does opening a port, with a better reason.
        unsafe { (api.umad_init)() };
        Ok(Self(api))
    }

    /// The linked ports among `wanted` (`mlx5_0` or `mlx5_0/1`; none means all), active ones first.
    pub fn linked_ports(&self, wanted: &[String]) -> Result<Vec<LocalPort>, Error> {
        let mut names = vec![[0; ffi::NAME_LEN]; MAX_DEVICES];
        // SAFETY: the array holds as many names as the call is told.
        let count = unsafe { (self.0.umad_get_cas_names)(names.as_mut_ptr(), MAX_DEVICES as i32) };
        names.truncate(count.try_into().unwrap_or(0));
        let devices = names.iter().filter_map(|name| CStr::from_bytes_until_nul(name).ok());
        choose(devices.flat_map(|device| self.ports_of(device)).collect(), wanted)
    }

    fn ports_of(&self, device: &CStr) -> Vec<LocalPort> {
        let mut adapter = ffi::Adapter::default();
        // SAFETY: the name ends in a NUL, and the structure is the library's own.
        if unsafe { (self.0.umad_get_ca)(device.as_ptr(), &mut adapter) } < 0 {
            return Vec::new();
        }
        // SAFETY: after a successful call each pointer is null or a port, until the release below.
        let ports = adapter.ports.iter().filter_map(|port| unsafe { port.as_ref() });
        let ports = ports
            .filter(|port| port.link_layer.starts_with(b"InfiniBand") || port.link_layer.starts_with(b"IB"))
            .map(|port| LocalPort {
                device: device.to_owned(),
                number: port.number as u8,
                guid: u64::from_be(port.guid),
                active: port.state == 4,
                linked: port.physical_state == 5,
            })
            .collect();
        // SAFETY: it was filled in above, and nothing borrows from it any more.
        unsafe { (self.0.umad_release_ca)(&mut adapter) };
        ports
    }
}

fn choose(mut ports: Vec<LocalPort>, wanted: &[String]) -> Result<Vec<LocalPort>, Error> {
    let list = |ports: &[LocalPort]| ports.iter().map(LocalPort::to_string).collect::<Vec<_>>().join(", ");
    let is = |port: &LocalPort, name: &String| *name == port.device() || *name == port.to_string();
    if ports.is_empty() {
        return Err(Error::NoPort);
    }
    if let Some(name) = wanted.iter().find(|name| !ports.iter().any(|port| is(port, name))) {
        return Err(Error::NoSuchPort { wanted: name.clone(), present: list(&ports) });
    }
    ports.retain(|port| wanted.is_empty() || wanted.iter().any(|name| is(port, name)));
    if !ports.iter().any(|port| port.linked) {
        return Err(Error::NoLink(list(&ports)));
    }
    ports.retain(|port| port.linked);
    ports.sort_by_key(|port| !port.active);
    Ok(ports)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(wanted: &[&str]) -> String {
        let port = |device: &CStr, number, active, linked| LocalPort {
            device: device.into(),
            number,
            guid: 1,
            active,
            linked,
        };
        let ports = vec![
            port(c"mlx4_0", 1, false, false),
            port(c"mlx4_0", 2, false, true),
            port(c"mlx5_0", 1, true, true),
        ];
        match choose(ports, &wanted.iter().map(|name| name.to_string()).collect::<Vec<_>>()) {
            Ok(ports) => ports.iter().map(|port| format!("{port} ")).collect(),
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn active_ports_come_first_and_a_wrong_choice_is_explained() {
        assert_eq!(chosen(&[]), "mlx5_0/1 mlx4_0/2 ");
        assert_eq!(chosen(&["mlx4_0"]), "mlx4_0/2 ");
        assert_eq!(chosen(&["mlx4_0/1"]), "no link on mlx4_0/1");
        assert_eq!(
            chosen(&["ib0"]),
            "this host has no InfiniBand port ib0; it has mlx4_0/1, mlx4_0/2, mlx5_0/1"
        );
        assert!(matches!(choose(Vec::new(), &[]), Err(Error::NoPort)));
    }

    #[test]
    fn a_missing_library_names_its_package() {
        let message = Umad::load_from("libibumad.so.0-absent").err().unwrap().to_string();
        assert!(
            message.contains("libibumad.so.0-absent") && message.contains("install libibumad3"),
            "{message}"
        );
    }
}
