//! `ethtool -S` of real adapters, from a recorded reply to the scrape.

use std::process::Command;

use fabricwatch_simhost::{Adapter, Host};

/// The samples of `fabric_ethernet_*`, without that prefix and the labels that they all have.
fn scrape(dump: &str) -> Vec<String> {
    let mut host = Host::new([Adapter::roce(0)]);
    let lines = dump.lines().filter_map(|line| line.rsplit_once(':'));
    let values = lines.filter_map(|(name, value)| Some((name.trim().to_owned(), value.trim().parse().ok()?)));
    let cable = host.roce.cable("ens0np0");
    (cable.statistics, cable.only_these) = (values.collect(), true);
    let folder = tempfile::tempdir().unwrap();
    host.write_to(&folder).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_fabricwatch"));
    let output = command.args(["metrics", "--from"]).arg(folder.path()).output().unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    let samples = text.lines().filter_map(|line| line.strip_prefix("fabric_ethernet_"));
    samples
        .map(|sample| {
            sample.replace(r#"device="mlx5_0",port="1",interface="ens0np0""#, "").replace("{,", "{")
        })
        .collect()
}

#[test]
fn units_become_base_units() {
    let samples = scrape("rx_prio3_pause_duration: 2500000\noutbound_pci_stalled_wr: 35");
    assert!(
        samples.contains(&r#"pause_seconds_total{direction="receive",priority="3"} 2.5"#.into()),
        "{samples:#?}"
    );
    assert!(samples.contains(&r#"pcie_stalled_ratio{operation="write"} 0.35"#.into()));
    assert!(!samples.iter().any(|sample| sample.starts_with("crc_errors")));
}

#[test]
fn real_dumps_give_the_right_metrics() {
    let Some(corpus) = fabricwatch_testkit::optional_folder("FABRICWATCH_CORPUS") else { return };
    for (file, wanted) in [
        ("ethq-mlx5_core.txt", r#"pcie_signal_errors_total{direction="transmit"} 34"#),
        ("ethq-mlx5_core.txt", r#"wire_bytes_total{direction="receive",priority="0"} 2202570777997"#),
        ("ethq-bnxt_en.txt", r#"discards_total{direction="receive",priority=""} 49337"#),
        ("ethq-bnxt_en.txt", r#"pause_seconds_total{direction="transmit",priority="7"} 0"#),
        ("ethq-ice.txt", r#"wire_bytes_total{direction="transmit",priority=""} 74057390445"#),
        ("rocm-ionic.txt", r#"wire_bytes_total{direction="receive",priority=""} 306471174847120"#),
    ] {
        let samples = scrape(&std::fs::read_to_string(corpus.join("texts/ethtool-S").join(file)).unwrap());
        assert!(samples.contains(&wanted.into()), "{file} lacks {wanted}: {samples:#?}");
    }
}
