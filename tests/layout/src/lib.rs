//! This crate does not compile if a structure that we hand to C code differs from the target's C headers.
//! `deploy/packages/build` compiles it for each architecture. Its tests cover what `wire` builds byte by byte.
//!
//! Most of rdma-sys is generated from the same headers. Only the structures that it writes by hand are listed here.

use std::mem::offset_of;

use fabricwatch_sys::umad::{RawAdapter, RawPort};
use fabricwatch_wire::statistics::{NAME_BYTES, VALUE_BYTES};

/// The headers' own definitions.
#[allow(warnings, clippy::all)]
pub mod c {
    include!(concat!(env!("OUT_DIR"), "/c.rs"));
}

/// Both types have the same size and alignment, and each field is at the same offset. `a = b` pairs different names.
macro_rules! same_layout {
    ($ours:ty, $theirs:ty: $($($field:ident).+ $(= $($name:ident).+)?),*) => {
        const _: () = {
            assert!(size_of::<$ours>() == size_of::<$theirs>());
            assert!(align_of::<$ours>() == align_of::<$theirs>());
            $(same_layout!(@field $ours, $theirs, $($field).+ $(= $($name).+)?);)*
        };
    };
    (@field $ours:ty, $theirs:ty, $($field:ident).+) => {
        assert!(offset_of!($ours, $($field).+) == offset_of!($theirs, $($field).+))
    };
    (@field $ours:ty, $theirs:ty, $($field:ident).+ = $($name:ident).+) => {
        assert!(offset_of!($ours, $($field).+) == offset_of!($theirs, $($name).+))
    };
}

// libibverbs
same_layout!(rdma_sys::ibv_async_event, c::ibv_async_event: element.port_num, event_type);
same_layout!(rdma_sys::ibv_ah_attr, c::ibv_ah_attr:
    grh.dgid.raw, grh.flow_label, grh.sgid_index, grh.hop_limit, grh.traffic_class,
    dlid, sl, src_path_bits, static_rate, is_global, port_num);
same_layout!(rdma_sys::ibv_send_wr, c::ibv_send_wr:
    wr_id, next, sg_list, num_sge, opcode, send_flags,
    wr.ud.ah, wr.ud.remote_qpn, wr.ud.remote_qkey, wr.rdma.remote_addr, wr.rdma.rkey);
same_layout!(rdma_sys::ibv_wc, c::ibv_wc:
    wr_id, status, byte_len, qp_num, src_qp, wc_flags, slid, sl, dlid_path_bits);

// libibumad
same_layout!(RawAdapter, c::umad_ca_t: ports);
same_layout!(RawPort, c::umad_port_t:
    number = portnum, state, physical_state = phys_state, guid = port_guid, link_layer);
// The room that `umad::Channel` leaves in front of a packet.
const _: () = assert!(size_of::<c::ib_user_mad>() == 64 && align_of::<c::ib_user_mad>() <= 8);

// The interface ioctls
same_layout!(libc::ifreq, c::ifreq: ifr_name = ifr_ifrn.ifrn_name, ifr_ifru);
const _: () = {
    assert!(libc::SIOCETHTOOL as u32 == c::SIOCETHTOOL && libc::SIOCGIFINDEX as u32 == c::SIOCGIFINDEX);
    // `sys` sends each command as a list of 32-bit words that ends in the count. The entries follow at once.
    assert!(c::ETHTOOL_GSTRINGS == 0x1b && c::ETHTOOL_GSTATS == 0x1d && c::ETH_SS_STATS == 1);
    assert!(offset_of!(c::ethtool_gstrings, string_set) == 4 && offset_of!(c::ethtool_gstrings, len) == 8);
    assert!(offset_of!(c::ethtool_gstrings, data) == 12 && NAME_BYTES == c::ETH_GSTRING_LEN as usize);
    assert!(offset_of!(c::ethtool_stats, n_stats) == 4 && offset_of!(c::ethtool_stats, data) == 8);
    assert!(VALUE_BYTES == size_of::<c::__u64>());
};
