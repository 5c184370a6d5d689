//! libibumad, which sends InfiniBand management packets. Ports are listed through the library and not
//! from sysfs, so that the subnet simulator's preload sees every access.

mod channel;
mod ffi;

use std::ffi::CStr;
use std::io;
use std::sync::Once;

pub use channel::Channel;
use fabricwatch_model::subnet::{Guid, LocalPort};
use fabricwatch_model::text;
use ffi::Api;
/// For the comparison with the library's header, in `tests/layout`.
#[doc(hidden)]
pub use ffi::{Adapter as RawAdapter, Port as RawPort};

const MAX_DEVICES: usize = 1024;
const STATE_ACTIVE: u32 = 4;
const PHYSICAL_LINK_UP: u32 = 5;

fn api() -> io::Result<&'static Api> {
    static INITIALISED: Once = Once::new();
    let api = Api::get()?;
    // SAFETY: it takes no arguments. Where it fails, so does opening a port, with a better reason.
    INITIALISED.call_once(|| _ = unsafe { (api.umad_init)() });
    Ok(api)
}

/// The InfiniBand ports of this host.
pub fn ports() -> io::Result<Vec<LocalPort>> {
    let api = api()?;
    let mut names = vec![[0; ffi::NAME_LEN]; MAX_DEVICES];
    // SAFETY: the array holds as many names as the call is told.
    let count = unsafe { (api.umad_get_cas_names)(names.as_mut_ptr(), MAX_DEVICES as i32) };
    names.truncate(count.try_into().unwrap_or(0));
    let devices = names.iter().filter_map(|name| CStr::from_bytes_until_nul(name).ok());
    Ok(devices.flat_map(|device| ports_of(api, device)).collect())
}

fn ports_of(api: &Api, device: &CStr) -> Vec<LocalPort> {
    let mut adapter = ffi::Adapter::default();
    // SAFETY: the name ends in a NUL, and the structure is the library's own.
    if unsafe { (api.umad_get_ca)(device.as_ptr(), &mut adapter) } < 0 {
        return Vec::new();
    }
    // SAFETY: after a successful call each pointer is null or a port, until the release below.
    let ports = adapter.ports.iter().filter_map(|port| unsafe { port.as_ref() });
    let ports = ports
        .filter(|port| port.link_layer.starts_with(b"InfiniBand") || port.link_layer.starts_with(b"IB"))
        .map(|port| LocalPort {
            device: text::name(device.to_bytes()),
            number: port.number as u8,
            guid: Guid(u64::from_be(port.guid)),
            active: port.state == STATE_ACTIVE,
            linked: port.physical_state == PHYSICAL_LINK_UP,
        })
        .collect();
    // SAFETY: it was filled in above, and nothing borrows from it any more.
    unsafe { (api.umad_release_ca)(&mut adapter) };
    ports
}
