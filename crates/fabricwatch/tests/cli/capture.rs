use fabricwatch_simhost::{Adapter, Mount};

use crate::{Site, problems, run, text};

#[test]
fn a_capture_replays_to_the_same_findings_and_holds_no_credential() {
    let mut site = Site::new();
    site.change(|host| host.adapters.push(Adapter::roce(2)));
    site.serve().process.stop();
    site.change(|host| {
        host.port(0).rate = "100 Gb/sec (2X HDR)".into();
        host.mounts.push(Mount { fstab: None, ..Mount::fallback("/data") });
        host.file("/etc/fstab", "//nas/share /share cifs password=hunter2 0 0\n");
        host.file(
            "/etc/NetworkManager/system-connections/home",
            "[connection]\ntype=wifi\n[wifi-security]\npsk=hunter2\n",
        );
    });
    site.configure("# hunter2\n[[expect.device]]\ndevice = \"mlx4_*\"\nfirmware = \"9.*\"\n");
    let file = site.path("host.tar.gz");
    assert_eq!(site.run(&["capture", text(&file)]).code, 0);

    let (direct, replayed) = (site.check(), run(&["check", "--format=json", "--from", text(&file)]).json());
    assert_eq!(problems(&direct).len(), 3, "one each from the memory, the host and the configuration");
    assert_eq!((&replayed["findings"], &replayed["skipped"]), (&direct["findings"], &direct["skipped"]));

    let mut contents = Vec::new();
    std::io::copy(&mut flate2::read::GzDecoder::new(std::fs::File::open(file).unwrap()), &mut contents)
        .unwrap();
    assert!(!String::from_utf8_lossy(&contents).contains("hunter2"));
}

#[test]
fn a_capture_holds_nvme_paths_and_the_memory_of_a_deleted_one() {
    use fabricwatch_simhost::NvmeController;
    let mut site = Site::new();
    site.change(|host| host.nvme = vec![NvmeController::tcp("nqn.a"), NvmeController::rdma("nqn.a")]);
    site.serve().process.stop();
    site.change(|host| {
        host.nvme[1] = NvmeController { state: "connecting", ..NvmeController::rdma("nqn.b") }
    });
    let file = site.path("host.tar.gz");
    assert_eq!(site.run(&["capture", text(&file)]).code, 0);

    let replayed = run(&["check", "--format=json", "--from", text(&file)]).json();
    assert_eq!(
        problems(&replayed),
        ["nvme_rdma_fallback nqn.a critical", "nvme_rdma_fallback nqn.b critical"]
    );
    assert_eq!(replayed["findings"], site.check()["findings"]);
}

#[test]
fn a_capture_of_format_1_replays() {
    let file = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/formats/capture-1.tar.gz");
    let report = run(&["check", "--format=json", "--from", file]).json();
    assert_eq!(report["host"]["simulated"], true);
    for fault in [
        "pcie_link_downtrained 0000:41:00.0 critical",
        "nfs_rdma_fallback /scratch critical",
        "ipoib_mode_mismatch ib3 warning",
        "transceiver_out_of_range ens2np0 warning",
    ] {
        assert!(problems(&report).iter().any(|problem| problem == fault), "{fault}");
    }
}

#[test]
fn a_capture_holds_the_numbers_of_the_card_and_the_cable() {
    let mut site = Site::new();
    site.change(|host| {
        host.adapters.push(Adapter::roce(2).labelled("MCX623106AN-CDAT", "MT2032X01234"));
        host.port(2).state = fabricwatch_simhost::State::Down;
    });
    let file = site.path("host.tar.gz");
    assert_eq!(site.run(&["capture", text(&file)]).code, 0);
    let shown = run(&["check", "--from", text(&file)]).stdout;
    let shown = Vec::from_iter(shown.split_whitespace()).join(" ");
    for fact in
        ["card part number: MCX623106AN-CDAT", "card serial number: MT2032X01234", "cable serial number: S0"]
    {
        assert!(shown.contains(fact), "{fact}: {shown}");
    }
}
