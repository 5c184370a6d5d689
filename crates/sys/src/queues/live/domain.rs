//! Protection domains and address handles.

use std::io;
use std::mem::zeroed;
use std::sync::Arc;

use fabricwatch_wire::rdma_cm::AddressVector;
use rdma_sys::*;

use super::Api;
use super::owned::Owned;
use crate::queues::{Origin, ROUTING_HEADER};
use crate::verbs::{Device, check};

/// An open device with a protection domain of its own. Clones share both, across threads too.
#[derive(Clone)]
pub struct Domain(pub(super) Arc<Opened>);

pub(super) struct Opened {
    pub(super) api: &'static Api,
    pub(super) domain: Owned<ibv_pd>,
    pub(super) device: Device,
}

/// Where datagrams go.
pub struct Address {
    pub(super) handle: Owned<ibv_ah>,
    pub(super) domain: Domain,
}

impl Domain {
    pub fn open(device: &str) -> io::Result<Self> {
        let (device, api) = (Device::open(device)?, Api::get()?);
        // SAFETY: the context is open.
        let domain = unsafe { (api.ibv_alloc_pd)(device.context()) };
        let domain = Owned::new(domain, api.ibv_dealloc_pd, "make a protection domain")?;
        Ok(Self(Arc::new(Opened { api, domain, device })))
    }

    /// For its MTUs and its events.
    pub fn device(&self) -> &Device {
        &self.0.device
    }

    /// The way back to the sender of a datagram. It searches the port's GID table.
    pub fn way_back(
        &self,
        port: u8,
        origin: Origin,
        header: [u8; ROUTING_HEADER],
    ) -> io::Result<AddressVector> {
        // SAFETY: the context is open. All three structures hold only integers, and the header has the size of its own.
        let (path, destination_gid) = unsafe {
            let Origin { lid: slid, service_level: sl, path_bits: dlid_path_bits, has_header } = origin;
            let wc_flags = if has_header { ibv_wc_flags::IBV_WC_GRH.0 } else { 0 };
            let mut completion = ibv_wc { slid, sl, dlid_path_bits, wc_flags, ..zeroed() };
            let mut header = std::mem::transmute::<[u8; ROUTING_HEADER], ibv_grh>(header);
            let mut path: ibv_ah_attr = zeroed();
            let context = self.0.device.context();
            check((self.0.api.ibv_init_ah_from_wc)(context, port, &mut completion, &mut header, &mut path))?;
            let gid = path.grh.dgid.raw;
            (path, gid)
        };
        Ok(AddressVector {
            destination_gid,
            flow_label: path.grh.flow_label,
            source_gid_index: path.grh.sgid_index,
            // The library would copy what remained of the request's hop limit, which may be too little for the way
            // back.
            hop_limit: 64,
            traffic_class: path.grh.traffic_class,
            destination_lid: path.dlid,
            service_level: path.sl,
            source_path_bits: path.src_path_bits,
            static_rate: path.static_rate,
            is_global: path.is_global != 0,
            port,
        })
    }

    /// On RoCE this blocks for a second if the peer does not answer ARP.
    pub fn address(&self, path: &AddressVector) -> io::Result<Address> {
        let api = self.0.api;
        // SAFETY: the domain is live, and the attributes are only read.
        let handle = unsafe { (api.ibv_create_ah)(self.0.domain.get(), &mut address_attributes(path)) };
        Ok(Address {
            handle: Owned::new(handle, api.ibv_destroy_ah, "address the peer")?,
            domain: self.clone(),
        })
    }
}

pub(super) fn address_attributes(path: &AddressVector) -> ibv_ah_attr {
    ibv_ah_attr {
        grh: ibv_global_route {
            dgid: ibv_gid { raw: path.destination_gid },
            flow_label: path.flow_label,
            sgid_index: path.source_gid_index,
            hop_limit: path.hop_limit,
            traffic_class: path.traffic_class,
        },
        dlid: path.destination_lid,
        sl: path.service_level,
        src_path_bits: path.source_path_bits,
        static_rate: path.static_rate,
        is_global: path.is_global.into(),
        port_num: path.port,
    }
}
