//! What a report says about the host as a whole, and about our own blind spots.

use fabricwatch_model::report::Blindness;
use fabricwatch_model::{Reading, Snapshot};

/// Having none of these is no loss of sight.
const OPTIONAL: [&str; 5] = ["nfs", "nfsd", "nfs_module", "interface", "pcie"];

pub fn message(snapshot: &Snapshot) -> Option<String> {
    (snapshot.devices.is_empty() && !snapshot.listing.is_failed()).then(|| {
        match snapshot.excluded.len() {
            0 => {
                "No RDMA device found in /sys/class/infiniband. If this host has one, load its driver. \
                  To try fabricwatch on a simulated host, add --demo."
            }
            _ => "Every RDMA device is excluded by the configuration.",
        }
        .into()
    })
}

pub fn unavailable(snapshot: &Snapshot) -> Vec<Blindness> {
    let mut all = Vec::new();
    let mut add = |collector: &str, target: &str, failed, reason: &str| {
        all.push(Blindness {
            collector: collector.into(),
            target: target.into(),
            failed,
            reason: reason.into(),
        });
    };
    for source in &snapshot.collectors {
        match &source.outcome {
            Reading::Failed(reason) => add(source.collector, &source.target, true, reason),
            Reading::Absent(reason) if !OPTIONAL.contains(&source.collector) => {
                add(source.collector, &source.target, false, reason)
            }
            _ => {}
        }
    }
    if let Some(reason) = snapshot.nfs.get().and_then(|client| client.other_namespaces.reason()) {
        add("nfs", "other mount namespaces", false, reason);
    }
    let network = snapshot
        .declared_network
        .get()
        .into_iter()
        .flat_map(|files| &files.unreadable)
        .map(|f| ("network_files", f));
    let nfs = snapshot
        .declared_nfs
        .get()
        .into_iter()
        .flat_map(|files| &files.unreadable)
        .map(|file| ("nfs_files", file));
    for (collector, file) in network.chain(nfs) {
        add(collector, &file.path, !file.denied, &file.reason);
    }
    all
}
