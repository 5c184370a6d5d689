//! Times `fabricwatch sweep` against `iblinkinfo` plus `ibqueryerrors` on simulated fat trees.
//!
//!     cargo build --release -p fabricwatch
//!     cargo run -p fabricwatch-subnet-lab --bin bench-sweep -- target/release/fabricwatch

use std::path::Path;
use std::process::{ExitCode, Stdio};
use std::time::Instant;

use fabricwatch_subnet_lab::{Lab, Network};
use fabricwatch_testkit::program;
use serde_json::Value;

const ROUNDS: usize = 7;
const ADAPTERS: [usize; 3] = [200, 1000, 2000];

/// None if the program crashed, as `ibqueryerrors` at times does on the simulator.
fn seconds(lab: &Lab, program: &Path, arguments: &[&str]) -> Option<f64> {
    let start = Instant::now();
    let status =
        lab.command(program).args(arguments).stdout(Stdio::null()).stderr(Stdio::null()).status().unwrap();
    if status.code().is_none() {
        eprintln!("{} ended with {status}; this round does not count", program.display());
    }
    status.code().map(|_| start.elapsed().as_secs_f64())
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// One row of the table. The programs take turns, so that other load on the machine weighs on both.
fn measure(lab: &Lab, binary: &Path, network: &Network, label: &str) -> Option<()> {
    let (iblinkinfo, ibqueryerrors) = (program("iblinkinfo")?, program("ibqueryerrors")?);
    let sweep = ["sweep", "--state-dir", "state"];
    let round = |_| {
        let ours = seconds(lab, binary, &sweep).expect("the sweep does not crash");
        Some((ours, seconds(lab, &iblinkinfo, &[])? + seconds(lab, &ibqueryerrors, &[])?))
    };
    let (ours, theirs): (Vec<_>, Vec<_>) = (0..2 * ROUNDS).filter_map(round).take(ROUNDS).unzip();
    assert_eq!(ours.len(), ROUNDS, "too many rounds failed");
    let ratio = median(ours.iter().zip(&theirs).map(|(ours, theirs)| ours / theirs).collect());

    // The JSON report is the largest output, and shows that the sweep was whole.
    let mut timed = lab.command(program("time")?);
    let output =
        timed.args(["-qf", "%M", "-o", "peak"]).arg(binary).args(sweep).args(["--format", "json"]).output();
    let report: Value = serde_json::from_slice(&output.unwrap().stdout).unwrap();
    let topology = &report["topology"];
    assert_eq!(topology["links"].as_array()?.len(), network.link_count());
    assert_eq!(topology["gaps"], Value::Array(Vec::new()));
    let peak: f64 = std::fs::read_to_string(lab.path("peak")).unwrap().trim().parse().unwrap();

    let (ours, theirs, requests) = (median(ours), median(theirs), &topology["statistics"]["requests"]);
    let (links, peak) = (network.link_count(), peak / 1024.0);
    let each = ours / links as f64 * 1e6;
    println!(
        "| {label} | {requests} | {ours:.3} s | {each:.0} µs | {theirs:.3} s | {ratio:.2} | {peak:.1} MiB |"
    );
    Some(())
}

fn run(binary: &Path) -> Option<()> {
    println!(
        "| Adapters | Requests | `sweep` | Per link | `iblinkinfo` + `ibqueryerrors` | Ratio | Peak memory |"
    );
    println!("|---|---|---|---|---|---|---|");
    for adapters in ADAPTERS {
        let network = Network::fat_tree((adapters / 100) as u8);
        let lab = Lab::managed(&network)?;
        std::fs::create_dir(lab.path("state")).unwrap();
        measure(&lab, binary, &network, &adapters.to_string())?;
        if Some(&adapters) == ADAPTERS.last() {
            // A switch whose narrow counters are all zero takes fewer requests, and a busy one is not so.
            for switch in network.switches() {
                lab.console(&format!("PerformanceSet \"{switch}\"[1] PortCounters.PortXmitWait=1"));
            }
            measure(&lab, binary, &network, &format!("{adapters}, transmit waits on every switch"))?;
        }
    }
    Some(())
}

fn main() -> ExitCode {
    let Some(binary) = std::env::args_os().nth(1).and_then(|path| std::fs::canonicalize(path).ok()) else {
        eprintln!("usage: bench-sweep PATH-OF-FABRICWATCH");
        return ExitCode::FAILURE;
    };
    run(&binary).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
