//! Captures of real hosts and kernels, where `FABRICWATCH_CORPUS` names them.

use std::collections::BTreeSet;

use fabricwatch_testkit::optional_folder;

use crate::{problems, run, text};

/// Every other capture has no fault. In `gcm-a100-low-rate` all ports are equally slow, which takes an expectation.
const FAULTS: [(&str, &[&str]); 6] = [
    ("gcm-a100-pcie-downtrained", &["pcie_bandwidth_limited", "pcie_link_downtrained"]),
    ("gpud-h100", &["port_counter_saturated"]),
    ("link-down-during", &["nfs_transport_stalled", "port_down"]),
    ("nfs-rdma-requested-but-tcp", &["nfs_rdma_fallback"]),
    ("nfsd-without-rdma-listener", &["nfs_transport_stalled", "nfsd_rdma_listener_missing"]),
    ("stub-ib-ipoib-connected", &["port_counter_saturated", "port_rate_degraded"]),
];

#[test]
fn each_capture_is_named_for_its_fault_and_no_other() {
    let Some(corpus) = optional_folder("FABRICWATCH_CORPUS") else { return };
    let files =
        ["hosts", "kernel"].into_iter().flat_map(|kind| std::fs::read_dir(corpus.join(kind)).unwrap());
    let mut faulty = 0;
    for file in files.map(|entry| entry.unwrap().path()) {
        let name = file.file_name().unwrap().to_str().unwrap().trim_end_matches(".tar.gz");
        let output = run(&["check", "--format=json", "--from", text(&file)]);
        assert_eq!(output.stderr, "", "{name}");
        let problems = problems(&output.json());
        let found: BTreeSet<_> = problems.iter().map(|problem| problem.split(' ').next().unwrap()).collect();
        let expected =
            FAULTS.iter().find(|(faulty, _)| *faulty == name).map_or(&[][..], |(_, checks)| checks);
        assert_eq!(Vec::from_iter(found), expected, "{name}");
        faulty += usize::from(!expected.is_empty());
    }
    assert_eq!(faulty, FAULTS.len());

    let config = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&config, "[[expect.port]]\ndevice = \"mlx5_*\"\nrate_gbps = 200\n").unwrap();
    for (name, degraded) in [("gcm-a100-low-rate", 8), ("gcm-a100-good", 0)] {
        let file = corpus.join(format!("hosts/{name}.tar.gz"));
        let problems = problems(
            &run(&["check", "--format=json", "--from", text(&file), "--config", text(config.path())]).json(),
        );
        assert!(
            problems.len() == degraded
                && problems.iter().all(|problem| problem.starts_with("port_rate_degraded"))
        );
    }
}
