//! `gpu_direct_blocked`, `gpu_link_degraded`, and which GPU is nearest.

use std::sync::Arc;

use fabricwatch_collect::{Collector, Options, Reader, acs_record};
use fabricwatch_model::gpu::{AcsPorts, Distance};
use fabricwatch_model::inventory::Inventory;
use fabricwatch_simhost::{Gpu, PcieLink};

use crate::bench::*;

const BLOCKED: &str = "gpu_direct_blocked";
const DEGRADED: &str = "gpu_link_degraded";
const ADAPTER: &str = "mlx5_0";
const ADAPTER_PORT: &str = "0000:12:00.0";
const GPU: &str = "0000:19:00.0";
const GPU_PORT: &str = "0000:12:01.0";
const SWITCH: &str = "/sys/devices/pci0000:10/0000:10:01.0/0000:11:00.0";
/// What Linux sets when the IOMMU is on.
const KERNEL_DEFAULT: u16 = 0x001d;

fn host() -> Host {
    Host { gpus: vec![Gpu::beside(0)], ..Host::new([Adapter::infiniband(0).behind_switch()]) }
}

fn with(change: impl FnOnce(&mut Gpu)) -> Bench {
    let mut bench = Bench::new(host());
    change(&mut bench.host.gpus[0]);
    bench
}

fn redirecting() -> Bench {
    with(|gpu| gpu.acs = [KERNEL_DEFAULT; 2])
}

fn mentions(bench: &Bench, check: &str) -> bool {
    let report = bench.report();
    report.findings.iter().any(|f| f.check == check) || report.skipped.iter().any(|s| s.check == check)
}

#[test]
fn either_redirect_on_either_side_is_a_fault_until_it_is_cleared() {
    for (acs, port) in [([0x04, 0], GPU_PORT), ([0x08, 0], GPU_PORT), ([0x01, KERNEL_DEFAULT], ADAPTER_PORT)]
    {
        let mut bench = Bench::started(host());
        bench.edit(|host| host.gpus[0].acs = acs).after(70).quiet();
        bench.after(70).after(70).pages(&[&format!("{BLOCKED} {ADAPTER}")]);
        let seen = bench.is(BLOCKED, ADAPTER, Warning).says(GPU);
        assert_eq!(seen.0.fact("switch_ports"), Some(port));
        seen.advises(&format!("`setpci -s {port} ECAP_ACS+6.w=0000:000c`"));
        bench.edit(|host| host.gpus[0].acs = [0; 2]).after(70).after(70).quiet();
    }
}

#[test]
fn the_other_controls_are_harmless() {
    with(|gpu| gpu.acs = [0x0001, 0x0013]).once().quiet().is(BLOCKED, ADAPTER, Ok);
}

#[test]
fn without_a_shared_switch_no_port_is_read() {
    let mut bench = redirecting();
    bench.edit(|host| host.adapters[0].pcie.truncate(1)).once().quiet();
    assert!(!mentions(&bench, BLOCKED) && bench.snapshot().samples.all::<AcsPorts>().next().is_none());
}

#[test]
fn only_downstream_ports_below_the_shared_switch_are_read() {
    let mut bench = with(|gpu| gpu.pcie.push(PcieLink::new(link(32.0, 16))));
    bench.edit(|host| host.adapters[0] = host.adapters[0].clone().behind_switch()).once().quiet();
    let ports = bench.snapshot().samples.read::<AcsPorts>("").ok().unwrap();
    assert_eq!(Vec::from_iter(ports.0.keys()), [ADAPTER_PORT, GPU_PORT, "0000:14:00.0", "0000:1a:00.0"]);
}

#[test]
fn each_sign_of_a_virtual_machine_is_enough() {
    let flags = |last| format!("cpu:type:x86,ven0000fam0006mod009F:feature:,0000,009E,{last},00C0\n");
    for (path, virtual_machine, bare_metal) in [
        ("/sys/devices/system/cpu/modalias", flags("009F"), flags("00A0")),
        ("/sys/class/dmi/id/sys_vendor", "QEMU".into(), "Supermicro".into()),
        ("/sys/class/dmi/id/product_name", "Virtual Machine".into(), "PowerEdge XE9680".into()),
        (&format!("{SWITCH}/{GPU_PORT}/vendor"), "0x1b36".into(), "0x1000".into()),
    ] {
        redirecting().edit(|host| _ = host.file(path, bare_metal)).once().is(BLOCKED, ADAPTER, Warning);
        let mut bench = redirecting();
        bench.edit(|host| _ = host.file(path, virtual_machine)).once();
        bench.skips(BLOCKED, "virtual machine").skips(DEGRADED, "virtual machine");
    }
}

#[test]
fn a_gpu_that_a_guest_has_needs_acs() {
    redirecting().edit(|host| host.gpus[0].driver = "vfio-pci").once().skips(BLOCKED, "passed to");
}

#[test]
fn a_host_without_gpus_hears_nothing() {
    // ASPEED's, Matrox's and ATI's console chips, and an NVSwitch.
    let others =
        [((0x1a03, 0x2000), 0x03_0000), ((0x102b, 0x0536), 0x03_0000), ((0x1002, 0x515e), 0x03_0000)];
    for (id, class) in others.into_iter().chain([((0x10de, 0x22a3), 0x06_8000)]) {
        let mut bench = redirecting();
        (bench.host.gpus[0].id, bench.host.gpus[0].class) = (id, class);
        bench.once().quiet();
        assert!(!mentions(&bench, BLOCKED) && !mentions(&bench, DEGRADED), "{id:x?}");
        assert_eq!(Inventory::of(bench.snapshot()).ports[0].nearest_gpus, None);
    }
}

#[test]
fn what_cannot_be_read_is_not_called_healthy() {
    with(|gpu| gpu.read_with_privilege = false).once().quiet().skips(BLOCKED, "gpu-acs.conf");
    redirecting().remove("/config").once().quiet().skips(BLOCKED, "not available");
    redirecting().put("/config", Node::File(vec![0; 256])).once().skips(BLOCKED, "extended registers");
    let circle = 0x1001_0001_u32.to_le_bytes().repeat(1024);
    for config in [EIO, Node::File(vec![0xff; 4096]), Node::File(circle)] {
        with(|_| {}).put("/config", config).once().is(BLOCKED, ADAPTER, Unknown);
    }
    // One port that redirects is enough to know.
    redirecting().put(&format!("{GPU_PORT}/config"), EIO).once().is(BLOCKED, ADAPTER, Warning);
    with(|_| {}).put(&format!("{GPU}/current_link_width"), EIO).once().is(DEGRADED, GPU, Unknown);
    with(|_| {}).remove(&format!("{GPU}/max_link")).once().skips(DEGRADED, "no PCIe link");
}

#[test]
fn what_sleeps_is_not_read() {
    let mut bench = with(|_| {});
    for function in [GPU_PORT, GPU] {
        bench.put(&format!("{function}/power/runtime_status"), file("suspended"));
    }
    bench.put(&format!("{GPU_PORT}/config"), EIO).put(&format!("{GPU}/current_link"), EIO);
    bench.once().skips(BLOCKED, "asleep").skips(DEGRADED, "asleep");
}

#[test]
fn the_recorder_s_file_stands_in_for_the_privilege_while_it_is_fresh() {
    let record = |host: &Host| {
        acs_record::contents(&mut Reader::new(Arc::new(fabricwatch_collect::Host::tree(host.tree()))))
    };
    let mut bench = redirecting();
    let contents = record(&bench.host).unwrap();
    bench.host.gpus[0].read_with_privilege = false;
    assert!(record(&bench.host).unwrap_err().contains("CAP_SYS_ADMIN"));
    bench.edit(|host| _ = host.file(acs_record::PATH, contents)).once().is(BLOCKED, ADAPTER, Warning);

    let mut later = Bench::new(bench.host.clone());
    later.host.uptime += Duration::from_secs(HOUR);
    later.once().is(BLOCKED, ADAPTER, Unknown).says("restart fabricwatch-acs.service");
    Bench::new(bench.host)
        .put(acs_record::PATH, file("{"))
        .once()
        .is(BLOCKED, ADAPTER, Unknown)
        .says("damaged");
}

#[test]
fn a_capture_gives_the_same_readings() {
    for read_with_privilege in [true, false] {
        let mut host = redirecting().host;
        host.gpus[0].read_with_privilege = read_with_privilege;
        let read = |tree| {
            let host = Arc::new(fabricwatch_collect::Host::tree(tree).recording());
            let options = Options { deadline: Duration::from_secs(HOUR), ..Options::default() };
            let snapshot = Collector::new(host.clone(), options).poll(Duration::ZERO, 0);
            let ports = snapshot.samples.read::<AcsPorts>("").ok().unwrap().clone();
            ((ports, snapshot.gpus().ok().cloned()), host.recorded())
        };
        let (first, capture) = read(host.tree());
        assert_eq!(read(capture).0, first);
    }
}

#[test]
fn the_iommu_and_the_peer_memory_module_are_notes() {
    let with_mode = |mode: &str| {
        let mut bench = with(|_| {});
        bench.host.file(&format!("{SWITCH}/{GPU_PORT}/{GPU}/iommu_group/type"), mode);
        bench
    };
    with_mode("DMA-FQ").once().quiet().is(BLOCKED, "GPUs", Ok).note().says("iommu=pt");
    assert_eq!(with_mode("identity").once().report().finding(BLOCKED, "GPUs"), None);
    with(|_| {}).remove("nvidia_peermem").once().quiet().is(BLOCKED, "GPUs", Ok).note().says("dma-buf");
}

#[test]
fn lanes_count_and_speed_does_not() {
    with(|gpu| gpu.pcie[0].current = link(2.5, 16)).once().quiet().is(DEGRADED, GPU, Ok);
    let in_small_slot =
        |gpu: &mut Gpu| (gpu.pcie[0].slot, gpu.pcie[0].current) = (link(32.0, 8), link(32.0, 8));
    with(in_small_slot).once().quiet();
    let mut bench = with(|gpu| gpu.pcie[0].current = link(2.5, 8));
    bench.poll().after(70).is(DEGRADED, GPU, Warning).gap("x8", "x16").says(GPU_PORT);
    bench.edit(|host| host.gpus[0].pcie[0].current = link(2.5, 16)).after(70).after(70).quiet();
}

#[test]
fn the_slot_of_a_card_with_its_own_bridge_is_judged() {
    let slot = PcieLink { current: link(32.0, 4), ..PcieLink::new(link(32.0, 16)) };
    let mut bench = with(|gpu| gpu.pcie.push(slot));
    bench
        .once()
        .is(DEGRADED, "0000:1b:00.0", Warning)
        .gap("x4", "x16")
        .says("from 0000:19:00.0 to 0000:12:01.0");
}

#[test]
fn the_link_that_a_gpu_shares_with_an_adapter_is_reported_once() {
    let mut bench = with(|_| {});
    bench.edit(|host| host.adapters[0].pcie[1].current = link(16.0, 8)).once().is(DEGRADED, GPU, Ok);
}

#[test]
fn a_desktop_s_card_gets_a_note_and_a_server_s_a_warning() {
    let narrow = |id, class, links| {
        let mut bench = with(|gpu| (gpu.id, gpu.class, gpu.pcie[0].current) = (id, class, link(2.5, 8)));
        bench.edit(|host| host.adapters[0].pcie.truncate(links)).once();
        bench
    };
    narrow((0x10de, 0x2684), 0x03_0000, 1).is(DEGRADED, GPU, Ok).note();
    narrow((0x10de, 0x2684), 0x03_0000, 2).is(DEGRADED, GPU, Warning);
    narrow((0x1002, 0x744c), 0x03_0000, 2).is(DEGRADED, GPU, Ok).note();
    narrow((0x1002, 0x74a1), 0x12_0000, 1).is(DEGRADED, GPU, Warning);
}

#[test]
fn the_nearest_gpu_is_on_the_switch_or_else_on_the_numa_node() {
    // Adapters 0 and 2 are on NUMA node 0.
    let adapters = (0..3).map(|index| Adapter::infiniband(index).behind_switch());
    let mut bench = Bench::new(Host { gpus: vec![Gpu::beside(0)], ..Host::new(adapters) });
    let nearest = |bench: &mut Bench| {
        let rows = Inventory::of(bench.after(70).snapshot()).ports.into_iter();
        Vec::from_iter(
            rows.map(|row| row.nearest_gpus.unwrap())
                .map(|near| (near.pci_addresses.join(" "), near.distance)),
        )
    };
    let distances = [Distance::SameSwitch, Distance::OtherNumaNode, Distance::SameNumaNode];
    assert_eq!(nearest(&mut bench), distances.map(|distance| (GPU.to_owned(), distance)));
    bench.host.gpus.push(Gpu::beside(2));
    let found = nearest(&mut bench);
    assert_eq!([&found[0].0, &found[1].0, &found[2].0], [GPU, "0000:19:00.0 0000:39:00.0", "0000:39:00.0"]);
}

/// A real host with 8 adapters on 8 switches. Its listing leaves the GPUs out, so we put one below each switch port
/// that has 16 lanes and nothing listed below it. Four ports of a ninth switch redirect, and must not count.
#[test]
fn on_a_real_host_the_ports_that_redirect_lead_to_no_adapter() {
    let Some(corpus) = fabricwatch_testkit::optional_folder("FABRICWATCH_CORPUS") else { return };
    let listing = std::fs::read_to_string(corpus.join("texts/lspci/gpud-cx7-vvv.txt")).unwrap();
    let entries: Vec<_> =
        listing.split("\n\n").map(str::trim_start).filter(|entry| !entry.is_empty()).collect();
    let line = |entry: &str, start: &str| {
        entry.lines().find(|line| line.trim().starts_with(start)).unwrap_or_default().to_owned()
    };
    let leads_to = |bridge: &str, entry: &str| bridge.contains(&format!("secondary={}", &entry[..2]));
    let bridges_above = |entry| {
        let parent = |entry: &&str| entries.iter().copied().find(|bridge| leads_to(bridge, entry));
        let mut chain =
            Vec::from_iter(std::iter::successors(parent(&entry), parent).map(|bridge| &bridge[..7]));
        chain.reverse();
        chain
    };
    let redirecting: Vec<_> =
        entries.iter().filter(|entry| line(entry, "ACSCtl").contains("Redir+")).collect();
    assert_eq!(redirecting.len(), 4);

    let example = with(|_| {}).once().snapshot().gpus().ok().unwrap().all[0].clone();
    let free_ports = entries.iter().copied().filter(|port| {
        port.contains("Downstream Port")
            && line(port, "LnkCap:").contains("x16")
            && !entries.iter().any(|entry| leads_to(port, entry))
    });
    let gpus = Vec::from_iter(free_ports.map(|port| {
        let bridges = bridges_above(port).into_iter().chain([&port[..7]]).map(String::from).collect();
        fabricwatch_model::gpu::Gpu { bridges, ..example.clone() }
    }));
    let adapters = Vec::from_iter(entries.iter().filter(|entry| entry.contains("[ConnectX-7]\n")));
    assert_eq!(adapters.len(), 8);
    for adapter in adapters {
        let bridges = bridges_above(adapter);
        let ports: Vec<_> = gpus.iter().flat_map(|gpu| gpu.ports_towards(&bridges)).collect();
        assert!(ports.contains(bridges.last().unwrap()), "{bridges:?}");
        for port in ports {
            let entry = entries.iter().find(|entry| entry.starts_with(port)).unwrap();
            assert!(entry.contains("Downstream Port") && !redirecting.contains(&entry), "{port}");
        }
    }
}
