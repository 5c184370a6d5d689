//! The input is the kernel's reply to every netlink, ethtool, verbs and RDMA-CM request, and a card's VPD.

#![no_main]

use fabricwatch_wire::{
    Bus, KernelQuery, Request, dcb, devlink, ethtool, link, netlink, rdma, rdma_cm, statistics, transceiver,
    verbs, vpd,
};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let host: &mut dyn KernelQuery = &mut |_: &Request| Ok(input.to_vec());
    drop((netlink::is_last(input), rdma::devices(input), ethtool::family(input), verbs(host, "x")));
    drop((rdma::counters(host, "x", 1), rdma::resources(host, "x")));
    drop((rdma::queue_pairs(host, "x"), rdma::listeners(host, "x")));
    drop((link::link(host, "x"), dcb::dcb(host, "x"), statistics::statistics(host, "x")));
    drop((ethtool::link_modes(host, "x"), ethtool::pause(host, "x"), ethtool::fec(host, "x")));
    // The address is that of the demonstration's first adapter, whose reply is among the seeds.
    drop((devlink::reporters(host, Bus::Pci, "0000:13:00.0"), ethtool::link_down_reason(host, "x")));
    drop(transceiver::transceiver(host, "x"));
    drop(fabricwatch_wire::route::leaves_by(host, "x", [0; 4].into(), [0; 4].into(), None));
    drop(vpd::decode(input));
    // RDMA-CM writes into a buffer of ours, so its replies are never short.
    let mut buffer = input.to_vec();
    buffer.resize(1024, 0);
    drop((
        rdma_cm::Event::decode(&buffer),
        rdma_cm::Route::decode(&buffer),
        rdma_cm::QueuePairAttributes::decode(&buffer),
    ));
});
