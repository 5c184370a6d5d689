//! What differs from driver to driver: messages, counters, and cards that come and go.

use fabricwatch_model::counters::Traffic;

use crate::bench::*;

const FAULT: &str = "device_fault";
const MISSING: &str = "device_missing";
const CONGESTED: &str = "port_congested";
const TRANSPORT: &str = "rdma_transport_errors";
const DEVICE: &str = "mlx5_0";
const BRIDGE: &str = "0000:10:01.0";
const DAY: u64 = 24 * HOUR;
const EINVAL: Node = Node::Error(22);

/// The first card's driver is `module`. The device keeps its name, which must not matter.
fn driven_by(module: &str, mut host: Host) -> Bench {
    let link = format!("/sys/devices/pci0000:10/{BRIDGE}/{CARD}/driver");
    host.files.insert(link, Node::Link(format!("/sys/bus/pci/drivers/{module}")));
    Bench::new(host)
}

fn say<'a>(bench: &'a mut Bench, lines: &[&str]) -> &'a mut Bench {
    for line in lines {
        bench.host.say(line.replace("CARD", CARD).replace("BRIDGE", BRIDGE));
    }
    bench.poll()
}

#[test]
fn each_driver_s_faults_are_known_and_another_driver_s_words_are_not() {
    for (module, text, words) in [
        ("bnxt_en", "QPLIB: bnxt_re_is_fw_stalled: FW STALL Detected. cmdq[0xe]=0x3", "firmware"),
        ("bnxt_en", "Chip temperature has crossed the critical thermal threshold!", "overheated"),
        ("ice", "critical PE Error, GLPE_CRITERR=0x00011424", "firmware"),
        ("i40e", "Firmware recovery mode detected. Limiting functionality.", "firmware"),
        ("efa", "Wait for completion (polling) timeout", "timed out"),
        ("hfi1", "hfi1_0: Critical temperature reached! Forcing device into freeze mode!", "overheated"),
        ("ib_qib", "qib0: Fatal Hardware Error, no longer usable, SN 1", "firmware"),
        ("mlx4_core", "Internal error detected:", "firmware"),
    ] {
        let mut bench = driven_by(module, roce());
        say(&mut bench, &[&format!("ena CARD: {text}"), "nvme CARD: Fatal error 1"]).is(FAULT, DEVICE, Ok);
        assert!(bench.snapshot().kernel_log.get().unwrap().faults.is_empty());
        say(&mut bench, &[&format!("{module} CARD: {text}")]).is(FAULT, DEVICE, Critical).says(words);
    }
}

#[test]
fn an_unknown_driver_is_not_judged_but_its_stuck_queue_is() {
    for line in [
        "NETDEV WATCHDOG: ens0np0 (qede): transmit queue 0 timed out",
        "qede CARD ens0np0: NETDEV WATCHDOG: CPU: 3: transmit queue 1 timed out 5000 ms",
    ] {
        let mut bench = driven_by("qede", roce());
        say(&mut bench, &["NETDEV WATCHDOG: eno1 (igb): transmit queue 0 timed out"])
            .skips(FAULT, "messages of qede");
        say(&mut bench, &[line]).is(FAULT, DEVICE, Critical).says("transmit queue");
        bench.reboot().poll().quiet();
    }
}

#[test]
fn a_fault_lasts_while_its_driver_locks_up() {
    let lockup = [
        "watchdog: BUG: soft lockup - CPU#9 stuck for 26s!",
        "RIP: 0010:mlx5e_poll_ico_cq+0x8b/0x1a0 [mlx5_core]",
    ];
    let mut bench = Bench::started(infiniband(2));
    say(say(&mut bench, &["mlx5_core CARD ib0: TX timeout detected"]), &lockup).after(HOUR).quiet();
    say(&mut bench, &lockup).only(&["device_fault mlx5_0"]).is(FAULT, DEVICE, Critical).advises("reboot");
    bench.after(HOUR).quiet().is(FAULT, DEVICE, Ok).note();

    let mut bench = Bench::started(infiniband(1));
    let elsewhere = [
        lockup[0],
        "RIP: 0010:xfs_ilock+0x8b/0x1a0 [xfs]",
        " ? mlx5e_xmit+0x1/0x2 [mlx5_core]",
        " </TASK>",
        lockup[1],
    ];
    say(say(say(&mut bench, &elsewhere), &elsewhere), &lockup).quiet();
    say(&mut bench, &lockup).is(FAULT, DEVICE, Warning);
}

#[test]
fn a_failed_pcie_recovery_above_the_card_stands_until_the_card_is_back() {
    for end in
        ["pcieport BRIDGE: AER: device recovery successful", "mlx5_core CARD: firmware version: 20.39.3560"]
    {
        let mut bench =
            Bench::started(Host::new([Adapter::infiniband(0), Adapter::infiniband(1).behind_switch()]));
        say(&mut bench, &["pcieport BRIDGE: AER: device recovery failed"])
            .after(3 * DAY)
            .only(&["device_fault mlx5_0"]);
        say(&mut bench, &[end]).after(HOUR).quiet();
        say(&mut bench, &["pcieport 0000:20:01.0: AER: Device recovery failed"])
            .only(&["device_fault mlx5_1"]);
    }
}

#[test]
fn a_stall_does_not_pass_with_time() {
    let mut bench = driven_by("bnxt_en", roce());
    say(&mut bench, &["bnxt_en CARD: QPLIB: FW STALL Detected."]).after(3 * DAY).is(FAULT, DEVICE, Critical);
}

#[test]
fn heat_is_blamed_for_the_firmware_fault_that_follows_it_and_not_for_a_later_one() {
    let heat = ["mlx5_core CARD: High temperature on sensors with bit set 0 1"];
    let stall = ["mlx5_core CARD: device's health compromised - reached miss count"];
    let mut bench = Bench::started(infiniband(1));
    say(say(&mut bench, &heat), &stall)
        .after(HOUR)
        .is(FAULT, DEVICE, Critical)
        .advises("airflow")
        .does_not_advise("firmware");
    say(bench.after(2 * DAY), &stall).is(FAULT, DEVICE, Critical).does_not_advise("airflow");
}

#[test]
fn a_failed_probe_is_a_fault_on_ethernet_too() {
    for line in [
        "mlx5_core: probe of CARD failed with error -110",
        "mlx5_core CARD: probe with driver mlx5_core failed with error -110",
    ] {
        let mut bench = Bench::new(roce());
        bench.edit(|host| host.adapters[0].registered = false).remove("11:00.0/driver").once();
        bench.is(MISSING, CARD, Warning).says("mlx5_core is loaded");
        say(&mut bench, &[line])
            .once()
            .is(MISSING, CARD, Critical)
            .advises("-110")
            .does_not_advise("modprobe");
        bench.mend().once().quiet();
    }
}

#[test]
fn a_loaded_module_is_not_to_be_loaded() {
    let mut bench = Bench::new(Host::new([Adapter::mlx4(0)]));
    bench.host.file("/sys/module/mlx4_ib/initstate", "live").adapters[0].registered = false;
    bench
        .once()
        .is(MISSING, CARD, Critical)
        .says("mlx4_ib is loaded")
        .advises("firmware")
        .does_not_advise("modprobe");
    assert!(bench.report().message.as_ref().unwrap().contains("mlx4_ib is loaded"));
}

#[test]
fn a_guest_s_function_and_an_uncabled_card_may_leave_unless_they_are_expected() {
    let mut guest = Bench::new(infiniband(2));
    guest.host.file("/sys/devices/pci0000:20/0000:20:01.0/0000:21:00.0/device", "0x101c\n");
    let mut uncabled = Bench::new(infiniband(2));
    uncabled.host.port(1).state = State::Down;
    for mut bench in [guest, uncabled] {
        bench.poll().stop().host.files.clear();
        bench.edit(|host| host.adapters.truncate(1)).settle().quiet().is(MISSING, "mlx5_1", Ok).note();
        bench.configure("[[expect.device]]\ndevice = 'mlx5_1'").settle().is(MISSING, "mlx5_1", Critical);
    }
}

#[test]
fn a_card_whose_port_could_never_be_read_is_not_taken_for_uncabled() {
    let mut bench = Bench::new(infiniband(2));
    bench.put("mlx5_1/ports/1/state", EIO).poll().mend();
    bench.edit(|host| host.adapters.truncate(1)).settle().is(MISSING, "mlx5_1", Critical);
}

#[test]
fn omni_path_s_replays_are_no_errors() {
    let mut bench = driven_by("hfi1", infiniband(1));
    bench.poll().host.port(0).set("local_link_integrity_errors", 15).set("link_error_recovery", 60);
    bench.settle().quiet().is("port_error_rate", PORT, Ok);
    bench.run(1, 5, |host| add(host, "port_rcv_errors", 100)).is("port_error_rate", PORT, Warning);
}

#[test]
fn efa_s_losses_count_and_its_routine_retransmissions_do_not() {
    for counter in ["retrans_timeout_events", "unresponsive_remote_events", "impaired_remote_conn_events"] {
        let mut bench = driven_by("efa", roce());
        bench.host.port(0).set(counter, 0).set("retrans_pkts", 0);
        bench.run(5, 15, |host| add(host, "retrans_pkts", 9000)).quiet();
        bench.run(3, 15, |host| add(host, counter, 200)).is(TRANSPORT, PORT, Warning).does_not_advise("PFC");
    }
}

#[test]
fn a_peer_that_exits_is_no_fault_however_many_connections_it_had() {
    let mut bench = Bench::started(roce());
    for _ in 0..2 {
        bench.run(1, 15, |host| add(host, "local_ack_timeout_err", 241));
        bench.edit(|host| add(host, "local_ack_timeout_err", 241));
        bench.run(1, 15, |host| add(host, "req_transport_retries_exceeded", 64)).quiet();
    }
}

/// Waits that cost this share of 200 Gb/s for 15 seconds.
fn waiting(share: f64) -> impl Fn(&mut Host) {
    move |host| {
        let waits = host.port(0).counters.entry("port_xmit_wait".into()).or_default();
        *waits = (*waits + (share * 25e9 / 8.0 * 15.0) as u64).min(u32::MAX.into());
    }
}

#[test]
fn waits_are_judged_by_their_share_of_the_link() {
    Bench::started(infiniband(1)).run(60, 15, waiting(0.0005)).quiet().is(CONGESTED, PORT, Ok);
    Bench::started(infiniband(1)).run(9, 15, waiting(0.009)).quiet();
    let mut slower = Bench::new(Host::new([Adapter::mlx4(0)]));
    slower.poll().run(12, 15, waiting(0.005)).is(CONGESTED, "mlx4_0/1", Warning).says("1.00 %");

    let mut bench = Bench::started(infiniband(1));
    bench.run(6, 15, waiting(0.012)).is(CONGESTED, PORT, Warning);
    bench
        .run(60, 15, waiting(0.012))
        .quiet()
        .after_details()
        .skips(CONGESTED, "waiting can no longer be measured");

    let mut bench = Bench::new(infiniband(1));
    bench.configure("[checks.port_congested]\nwaits_per_second = 1e4").poll();
    bench.run(11, 15, waiting(0.0005)).is(CONGESTED, PORT, Warning);
}

#[test]
fn saturated_traffic_counters_give_no_figures() {
    let mut bench = Bench::new(infiniband(1));
    for counter in fabricwatch_model::counters::PMA_TRAFFIC {
        bench.host.port(0).set(counter, u32::MAX.into());
    }
    let snapshot = bench.remove("cast_").poll().snapshot();
    let view = snapshot.ports().next().unwrap();
    let mut derived = fabricwatch_model::derived::Derived::default();
    derived.update(snapshot);
    assert_eq!(view.port.traffic(), Traffic::default());
    assert_eq!(derived.port(view).unwrap().paths.rdma, Traffic::default());
}

#[test]
fn a_counter_that_the_firmware_keeps_refusing_is_left_alone_for_up_to_ten_minutes() {
    let symbols = |bench: &mut Bench| {
        bench.snapshot().ports().next().unwrap().port.pma.get().unwrap().get("symbol_error")
    };
    let mut bench = Bench::new(infiniband(1));
    assert_eq!(symbols(bench.put("symbol_error", EINVAL).poll().mend().poll()), Some(0));
    bench.put("symbol_error", EINVAL).run(6, 5, |_| {});
    assert_eq!(symbols(bench.mend().run(100, 5, |_| {})), None);
    assert_eq!(symbols(bench.run(20, 5, |_| {})), Some(0));
}
