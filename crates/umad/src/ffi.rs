//! The part of libibumad's ABI that is used. `umad_get_issm_path` is left out on purpose: opening
//! `issm` marks the port as running a subnet manager.

use std::ffi::{c_char, c_int, c_long, c_uint, c_void};

use libloading::Library;

pub const NAME_LEN: usize = 20;
pub type Name = [u8; NAME_LEN];

/// `umad_port_t`. The 32- and 64-bit fields after `rate` are big-endian.
#[repr(C)]
pub struct Port {
    ca_name: Name,
    pub number: c_int,
    base_lid: c_uint,
    lmc: c_uint,
    sm_lid: c_uint,
    sm_sl: c_uint,
    pub state: c_uint,
    pub physical_state: c_uint,
    rate: c_uint,
    capabilities: u32,
    gid_prefix: u64,
    pub guid: u64,
    pkeys_size: c_uint,
    pkeys: *mut u16,
    pub link_layer: Name,
}

/// `umad_ca_t`.
#[repr(C)]
#[derive(Default)]
pub struct Adapter {
    ca_name: Name,
    node_type: c_uint,
    port_count: c_int,
    firmware: Name,
    model: [Name; 2],
    hardware: Name,
    node_guid: u64,
    system_guid: u64,
    pub ports: [*mut Port; 10],
}

macro_rules! api {
    ($($name:ident($($argument:ty),*) -> $result:ty;)*) => {
        pub struct Api {
            $(pub $name: unsafe extern "C" fn($($argument),*) -> $result,)*
            _library: Library,
        }

        impl Api {
            pub fn load(file: &str) -> Result<Self, libloading::Error> {
                // SAFETY: libibumad runs no initialiser with preconditions, the signatures are those of
                // umad.h, and the pointers live no longer than the library that is stored beside them.
                unsafe {
                    let library = Library::new(file)?;
                    Ok(Self { $($name: *library.get(stringify!($name).as_bytes())?,)* _library: library })
                }
            }
        }
    };
}

api! {
    umad_init() -> c_int;
    umad_get_cas_names(*mut Name, c_int) -> c_int;
    umad_get_ca(*const c_char, *mut Adapter) -> c_int;
    umad_release_ca(*mut Adapter) -> c_int;
    umad_open_port(*const c_char, c_int) -> c_int;
    umad_close_port(c_int) -> c_int;
    umad_register(c_int, c_int, c_int, u8, *mut c_long) -> c_int;
    umad_unregister(c_int, c_int) -> c_int;
    umad_size() -> usize;
    umad_status(*mut c_void) -> c_int;
    umad_set_addr(*mut c_void, c_int, c_int, c_int, c_int) -> c_int;
    umad_send(c_int, c_int, *mut c_void, c_int, c_int, c_int) -> c_int;
    umad_recv(c_int, *mut c_void, *mut c_int, c_int) -> c_int;
}
