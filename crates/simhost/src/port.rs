//! Ports, their counters and their GIDs.

use std::collections::BTreeMap;
use std::net::Ipv6Addr;

use crate::sysfs::Dir;
use crate::{Chip, Interface};

const PMA: &str = "VL15_dropped excessive_buffer_overrun_errors link_downed link_error_recovery \
    local_link_integrity_errors multicast_rcv_packets multicast_xmit_packets port_rcv_constraint_errors \
    port_rcv_data port_rcv_errors port_rcv_packets port_rcv_remote_physical_errors \
    port_rcv_switch_relay_errors port_xmit_constraint_errors port_xmit_data port_xmit_discards \
    port_xmit_packets port_xmit_wait symbol_error unicast_rcv_packets unicast_xmit_packets";
const MLX5: &str = "duplicate_request implied_nak_seq_err local_ack_timeout_err out_of_buffer out_of_sequence \
    packet_seq_err req_cqe_error req_cqe_flush_error req_remote_access_errors req_remote_invalid_request \
    req_rnr_retries_exceeded req_transport_retries_exceeded resp_cqe_error resp_cqe_flush_error \
    resp_local_length_error resp_remote_access_errors rnr_nak_retry_err roce_adp_retrans roce_adp_retrans_to \
    roce_slow_restart roce_slow_restart_cnps roce_slow_restart_trans rx_atomic_requests rx_dct_connect \
    rx_icrc_encapsulated rx_read_requests rx_write_requests";
const MLX5_ROCE: &str = "np_cnp_sent np_ecn_marked_roce_packets rp_cnp_handled rp_cnp_ignored";
const MLX4: &str = "rq_num_dup rq_num_lle rq_num_lpe rq_num_lqpoe rq_num_oos rq_num_rae rq_num_rire rq_num_rnr \
    rq_num_wrfe sq_num_bre sq_num_lle sq_num_lpe sq_num_lqpoe sq_num_mwbe sq_num_oos sq_num_rae sq_num_rire \
    sq_num_rnr sq_num_roe sq_num_rree sq_num_to sq_num_tree sq_num_wrfe";

/// Real tables have up to 255 slots, nearly all empty.
const GID_SLOTS: usize = 8;
const LINK_LOCAL: u128 = 0xfe80 << 112;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Active,
    /// A link without a subnet manager.
    Init,
    /// No cable.
    Down,
    Disabled,
}

#[derive(Clone, Debug)]
pub struct Port {
    pub ethernet: bool,
    pub state: State,
    /// As sysfs prints it while the link is up.
    pub rate: String,
    pub lid: u32,
    pub sm_lid: u32,
    /// The counters that are not 0. A name that the driver lacks is added to `hw_counters/`.
    pub counters: BTreeMap<String, u64>,
    pub interfaces: Vec<Interface>,
    /// The table of partition keys. None gives the default partition and those of its interfaces.
    pub partitions: Option<Vec<u16>>,
}

impl Port {
    /// An active InfiniBand port.
    pub fn new(rate: &str, interface: Interface) -> Self {
        Self {
            ethernet: false,
            state: State::Active,
            rate: rate.into(),
            lid: 1,
            sm_lid: 1,
            counters: BTreeMap::new(),
            interfaces: vec![interface],
            partitions: None,
        }
    }

    pub fn set(&mut self, counter: &str, value: u64) -> &mut Self {
        self.counters.insert(counter.into(), value);
        self
    }

    /// Sets the traffic counters from totals in bytes.
    pub fn carried(&mut self, transmitted: u64, received: u64) -> &mut Self {
        for (way, bytes) in [("xmit", transmitted), ("rcv", received)] {
            self.set(&format!("port_{way}_data"), bytes / 4)
                .set(&format!("port_{way}_packets"), bytes / 3000)
                .set(&format!("unicast_{way}_packets"), bytes / 3000);
        }
        self
    }

    pub(crate) fn write(&self, dir: &mut Dir, chip: Chip, guid: u64) {
        let no_link = if self.ethernet { "40 Gb/sec (4X QDR)" } else { "10 Gb/sec (4X SDR)" };
        let (state, physical, rate) = match self.state {
            State::Active => ("4: ACTIVE", "5: LinkUp", self.rate.as_str()),
            State::Init => ("2: INIT", "5: LinkUp", self.rate.as_str()),
            State::Down if !self.ethernet => ("1: DOWN", "2: Polling", no_link),
            State::Down | State::Disabled => ("1: DOWN", "3: Disabled", no_link),
        };
        let (lid, sm_lid) = match self.state {
            _ if self.ethernet => (0, 0),
            State::Active => (self.lid, self.sm_lid),
            _ => (0xffff, 0),
        };
        dir.put("state", state)
            .put("phys_state", physical)
            .put("rate", rate)
            .put("link_layer", if self.ethernet { "Ethernet" } else { "InfiniBand" })
            .put("lid", format_args!("{lid:#x}"))
            .put("sm_lid", format_args!("{sm_lid:#x}"))
            .put("lid_mask_count", 0)
            .put("sm_sl", 0)
            .put("cap_mask", if self.ethernet { "0x04010000" } else { "0xa651e848" });
        let mut usual = vec![0xffff];
        usual.extend(self.interfaces.iter().map(|interface| interface.pkey).filter(|key| *key != 0xffff));
        for (index, key) in self.partitions.as_ref().unwrap_or(&usual).iter().enumerate() {
            dir.put(format_args!("pkeys/{index}"), format_args!("{key:#06x}"));
        }
        self.write_counters(dir, chip);
        self.write_gids(dir, guid);
    }

    fn write_counters(&self, dir: &mut Dir, chip: Chip) {
        let driver: &[&str] = match chip {
            Chip::ConnectX3 => &[MLX4],
            _ if self.ethernet => &[MLX5, MLX5_ROCE],
            _ => &[MLX5],
        };
        let is_pma = |name: &str| PMA.split(' ').any(|other| other == name);
        dir.put("hw_counters/lifespan", 10);
        for name in PMA.split(' ') {
            dir.put(format_args!("counters/{name}"), self.counters.get(name).unwrap_or(&0));
        }
        for name in driver.iter().flat_map(|names| names.split(' ')) {
            dir.put(format_args!("hw_counters/{name}"), 0);
        }
        for (name, value) in self.counters.iter().filter(|(name, _)| !is_pma(name)) {
            dir.put(format_args!("hw_counters/{name}"), value);
        }
    }

    /// On Ethernet each address takes two slots, RoCE v1 and then v2, and the one made from the MAC is first.
    fn write_gids(&self, dir: &mut Dir, guid: u64) {
        const V1: &str = "IB/RoCE v1";
        let mut gids = Vec::new();
        if self.ethernet {
            let default = self.interfaces.first().map(|first| {
                let [a, b, c, d, e, f] = crate::interface::mac(guid);
                let id = u64::from_be_bytes([a ^ 2, b, c, 0xff, 0xfe, d, e, f]);
                (Ipv6Addr::from_bits(LINK_LOCAL | u128::from(id)), &first.name)
            });
            let assigned = self.interfaces.iter().filter_map(|i| Some((i.ip?.to_ipv6_mapped(), &i.name)));
            for (gid, name) in default.into_iter().chain(assigned) {
                gids.extend([(gid, V1, Some(name)), (gid, "RoCE v2", Some(name))]);
            }
        } else {
            gids.push((Ipv6Addr::from_bits(LINK_LOCAL | u128::from(guid)), V1, None));
        }
        for slot in 0..GID_SLOTS.max(gids.len()) {
            let entry = gids.get(slot);
            let groups = entry.map_or([0; 8], |entry| entry.0.segments());
            dir.put(format_args!("gids/{slot}"), groups.map(|group| format!("{group:04x}")).join(":"))
                .put_if(format_args!("gid_attrs/types/{slot}"), entry.map(|entry| entry.1))
                .put_if(format_args!("gid_attrs/ndevs/{slot}"), entry.and_then(|entry| entry.2));
        }
    }
}
