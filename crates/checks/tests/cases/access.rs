//! `verbs_unavailable`, `memlock_low`, `pkey_missing` and `virtual_function_down`.

use fabricwatch_simhost::programs::Memory;

use crate::bench::*;

const VERBS: &str = "verbs_unavailable";
const MEMLOCK: &str = "memlock_low";
const PKEY: &str = "pkey_missing";
const FUNCTION: &str = "virtual_function_down";
const DEVICE: &str = "mlx5_0";

#[test]
fn each_missing_part_of_verbs_is_named_and_pages_once() {
    for (part, says, advice) in [
        ("infiniband_verbs", "ib_uverbs is not loaded", "`modprobe ib_uverbs`"),
        ("/dev/infiniband", "uverbs0 is missing", "mknod -m 666 /dev/infiniband/uverbs0 c 231 192"),
        ("libmlx5-rdmav34.so", "mlx5 provider library", "ibverbs-providers"),
        ("mlx5.driver", "no file in /etc/libibverbs.d", "echo driver mlx5"),
    ] {
        let mut bench = Bench::started(infiniband(2));
        bench.quiet().remove(part).after_files().after_files().pages(&["verbs_unavailable mlx5_0"]);
        bench.is(VERBS, DEVICE, Warning).says(says).advises(advice);
        bench.mend().after_files().after_files().quiet();
    }
}

#[test]
fn the_providers_entry_is_read_as_libibverbs_reads_it() {
    for (text, status) in [
        ("# ours\n\t driver\tmlx5 and more", Ok),
        ("driver /usr/lib64/libibverbs/libmlx5", Ok),
        ("driver /opt/gone/libmlx5", Warning),
        ("#driver mlx5", Warning),
        ("driver mlx5\r", Warning),
    ] {
        let mut bench = Bench::new(infiniband(1));
        bench.remove("mlx5.driver").put("mlx4.driver", file(text)).once().is(VERBS, DEVICE, status);
    }
    Bench::new(infiniband(1)).put("mlx5.driver", EIO).once().is(VERBS, DEVICE, Unknown);
    let dangling = Node::Link("../libmlx5.so.1".into());
    Bench::new(infiniband(1)).put("libmlx5-rdmav34.so", dangling).once().is(VERBS, DEVICE, Warning);
}

#[test]
fn missing_verbs_are_no_fault_where_no_program_wants_them() {
    let mut bench = Bench::new(roce());
    bench.host.nfsd = Some(Nfsd::rdma());
    bench.host.programs.no_module = true;
    bench.once().quiet().is(VERBS, DEVICE, Ok).note().says("Only the kernel");
    bench.host.programs.slurmd = Some(Memory::default());
    bench.once().is(VERBS, DEVICE, Warning);

    let mut bench = Bench::new(infiniband(1));
    bench.remove("infiniband_verbs").remove("ibv_devinfo").once().is(VERBS, DEVICE, Ok).note();
    assert!(!bench.remove("libibverbs").once().is(VERBS, DEVICE, Ok).0.note);

    // The programs of containers need the host's node, and not its provider.
    let mut bench = Bench::new(infiniband(1));
    bench.host.roce.processes.push((DEVICE.into(), "python3".into(), 4));
    bench.remove("ibv_devinfo").remove("libmlx5").once().quiet();
    bench.remove("uverbs0/dev").remove("/dev/infiniband").once().is(VERBS, DEVICE, Warning).advises("Reload");
}

#[test]
fn our_own_container_and_an_old_capture_say_nothing_about_the_host() {
    let mut bench = Bench::new(infiniband(1));
    bench.host.programs.in_container = true;
    bench.once().quiet().skips(VERBS, "--path.rootfs");
    let mut bench = Bench::new(infiniband(1));
    bench.remove("sees-host-files").remove("infiniband_verbs").once().quiet().does_not_mention(VERBS);
}

fn running(name: &str, memory: Memory) -> Bench {
    let mut host = infiniband(1);
    host.roce.processes.push((DEVICE.into(), name.into(), 4));
    host.programs.memory = memory;
    Bench::new(host)
}

const NEARLY_FULL: Memory = Memory { limit: Some(8192), pinned: 7680, has_ipc_lock: false };

#[test]
fn a_process_near_its_limit_is_reported_until_the_limit_is_lifted() {
    let mut bench = running("python3", NEARLY_FULL);
    bench.poll().is(MEMLOCK, "python3", Warning).says("7.5 MiB of the 8 MiB").advises("prlimit --pid 4000");
    bench.edit(|host| host.programs.memory.limit = None).after_files().after_files().quiet();
}

#[test]
fn a_limit_that_does_not_bind_is_no_fault() {
    running("python3", Memory { pinned: 4096, ..NEARLY_FULL }).once().quiet().is(
        MEMLOCK,
        "RDMA programs",
        Ok,
    );
    running("fabricwatch", NEARLY_FULL).once().quiet();
    let mut bench = running("python3", Memory { has_ipc_lock: true, ..NEARLY_FULL });
    bench.once().quiet();
    // The capability of a rootless container does not count.
    bench.put("uid_map", file("0 1000 1")).once().is(MEMLOCK, "python3", Warning);
}

#[test]
fn a_launcher_is_judged_by_what_its_jobs_inherit() {
    for (limit, status) in [(Some(64), Warning), (Some(8192), Warning), (Some(32 << 20), Ok), (None, Ok)] {
        let mut bench = Bench::new(infiniband(1));
        bench.host.programs.slurmd = Some(Memory { limit, ..Memory::default() });
        let seen = bench.once().is(MEMLOCK, "slurmd", status);
        assert_eq!(seen.0.remedy.contains("systemctl edit slurmd.service"), status == Warning);
    }
    // A file that an earlier slurmd left behind now names some other process.
    let mut bench = running("python3", Memory { pinned: 4, ..NEARLY_FULL });
    bench.host.file("/run/slurmd.pid", "4000\n");
    bench.once().quiet();
}

#[test]
fn a_process_that_cannot_be_read_is_not_called_healthy() {
    let mut bench = running("python3", NEARLY_FULL);
    bench.put("4000/limits", file("Max locked memory many")).once().is(MEMLOCK, "RDMA programs", Unknown);
    bench.mend().remove("/proc/4000").once().quiet().does_not_mention(MEMLOCK);
    bench.host.file("/fabricwatch/replies/processes-hidden", "true");
    bench.once().skips(MEMLOCK, "processes.conf");
}

#[test]
fn an_interface_needs_its_partition() {
    let mut bench = Bench::new(infiniband(1));
    bench.host.port(0).interfaces.push(Interface { pkey: 0x8001, ..Interface::new("ib0.8001", 90, 2044) });
    bench.host.port(0).partitions = Some(vec![0xffff]);
    bench.once().is(PKEY, PORT, Warning).says("0x0001, which ib0.8001 uses").gap("0x7fff", "0x0001, 0x7fff");

    let child = &mut bench.host.port(0).interfaces[1];
    (child.carrier, child.ip) = (false, Some([10, 1, 0, 7].into()));
    bench.once().pages(&["ipoib_link_down ib0.8001"]).is(PKEY, PORT, Warning).caused_by("ipoib_link_down");
    bench.edit(|host| host.port(0).interfaces[1].up = false).once().is(PKEY, PORT, Ok);
}

#[test]
fn an_expected_partition_counts_with_either_membership_and_anywhere_in_the_table() {
    let mut bench = Bench::new(infiniband(1));
    bench.configure("[[expect.port]]\ndevice = 'mlx5_0'\npartitions = [0x8001, '0X7FFF']");
    bench.poll().is(PKEY, PORT, Warning).says("0x0001, which the configuration expects");
    bench.host.port(0).partitions = Some([vec![0xffff], vec![0; 100], vec![0x0001]].concat());
    bench.stop().poll().quiet().after_files().after_files().quiet();
    bench.put("pkeys/50", EIO).once().is(PKEY, PORT, Unknown);

    for bad in ["0x8001", "[0x8000]", "[65536]", "['8001']"] {
        let text = format!("[[port]]\ndevice = 'a'\npartitions = {bad}");
        let error = toml::from_str::<fabricwatch_checks::policy::Expect>(&text).unwrap_err();
        assert!(error.message().contains("list of partition keys"), "{error}");
    }
}

#[test]
fn a_port_should_have_the_partitions_of_most_of_its_siblings() {
    let with_partition = |cards, members: usize| {
        let mut host = infiniband(cards);
        (1..=members).for_each(|card| host.port(card).partitions = Some(vec![0xffff, 0x8005]));
        Bench::new(host)
    };
    with_partition(2, 1).once().quiet();
    with_partition(4, 2).once().quiet();
    let mut bench = with_partition(4, 3);
    bench.poll().after_files().only(&["pkey_missing mlx5_0/1"]).is(PKEY, PORT, Warning).from("siblings");
    bench.accept(Some(PORT)).quiet();
    // A card on another subnet has other partitions.
    with_partition(4, 3).put("mlx5_0/ports/1/sm_lid", file("0x63")).once().quiet();
}

#[test]
fn only_a_virtual_function_in_use_under_an_active_port_is_reported() {
    let mut bench = Bench::new(infiniband(1));
    bench.host.adapters[0].virtual_functions = 3;
    bench.host.adapters[0].function_states = vec![(State::Down, None); 3];
    bench.once().quiet().does_not_mention(FUNCTION);

    bench.host.adapters[0].function_states[0].1 = Some([10, 1, 0, 7].into());
    bench.host.file("/etc/sysconfig/network-scripts/ifcfg-ib2", "DEVICE=ib2\nONBOOT=yes\nIPADDR=10.1.0.8\n");
    bench.once().pages(&["virtual_function_down mlx5_1/1"]);
    bench
        .is(FUNCTION, "mlx5_1/1", Warning)
        .says("ib1 has the address 10.1.0.7")
        .advises("ip link show dev ib0");
    bench.is(FUNCTION, "mlx5_2/1", Warning).says("ifcfg-ib2");
    bench.put("mlx5_1/ports/1/state", EIO).once().is(FUNCTION, "mlx5_1/1", Unknown);

    bench.mend().edit(|host| host.port(0).state = State::Down).once().skips(FUNCTION, "not active");
    bench.host.port(0).state = State::Active;
    bench.host.adapters[0].function_states[0].0 = State::Active;
    bench.once().is(FUNCTION, "mlx5_1/1", Ok);
}
