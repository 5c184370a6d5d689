//! A daemon that something else started, seen over HTTP.

use std::collections::BTreeSet;

use fabricwatch_lab::Guest;
use fabricwatch_model::{Report, Status};

const MAIN_SOURCES: [&str; 3] = ["fabric_nfs_mount_info{", "fabric_nfsd_listener_info{", "rdma_queue_pairs"];

pub struct Observer<'a>(pub &'a Guest);

impl Observer<'_> {
    pub fn get(&self, host: &str, path: &str) -> Result<String, String> {
        let request = minreq::get(format!("http://{host}:19849{path}")).with_timeout(60);
        let response = request.send().map_err(|error| error.to_string())?;
        let body = String::from_utf8_lossy(response.as_bytes()).into_owned();
        if response.status_code == 200 { Ok(body) } else { Err(body) }
    }

    #[track_caller]
    pub fn wait_until(&self, what: &str, condition: impl Fn(&Report) -> bool) -> Report {
        self.0.wait_for(what, || {
            let json = self.get("127.0.0.1", "/api/v1/report")?;
            serde_json::from_str(&json).ok().filter(&condition).ok_or(json)
        })
    }

    /// `None` waits for the finding to go.
    #[track_caller]
    pub fn wait_for(&self, check: &str, subject: &str, status: Option<Status>) -> Report {
        self.wait_until(&format!("{check} {subject} is {status:?}"), |report| {
            report.finding(check, subject).map(|finding| finding.status) == status
        })
    }

    /// What it can see: each mount and metric family that it exports, and each source that it reads.
    pub fn sight(&self, host: &str) -> Result<BTreeSet<String>, String> {
        let metrics = self.get(host, "/metrics")?;
        let seen = metrics.lines().filter(|line| {
            line.starts_with("# TYPE")
                || line.starts_with("fabric_nfs_mount_info")
                || line.starts_with("fabric_nfsd_listener_info")
                || line.starts_with("fabric_collector_success") && line.ends_with(" 1")
        });
        Ok(seen.map(String::from).collect())
    }

    /// Requires it to see all that an unprivileged daemon with no sandbox sees, which must include `sources`.
    #[track_caller]
    pub fn assert_not_blinded(&self, sources: &[&str]) {
        let _unconfined = self.0.spawn(
            "install -d -o nobody /tmp/state
            exec setpriv --reuid 65534 --regid 65534 --clear-groups \
                fabricwatch serve --state-dir /tmp/state --web.listen-address 127.0.0.2:19849 2>/out/unconfined.log",
        );
        // On a slow machine each poll may lack another source, so both sides add up what they see.
        let mut hidden = BTreeSet::new();
        self.0.wait_for("the unconfined daemon has read the main sources", || {
            hidden.extend(self.sight("127.0.0.2")?);
            let lacking = MAIN_SOURCES
                .iter()
                .chain(sources)
                .find(|text| !hidden.iter().any(|line| line.contains(*text)));
            lacking.map_or(Ok(()), |text| Err(format!("{text} is not in {hidden:#?}")))
        });
        self.0.log(format_args!("{hidden:#?}"));
        self.0.wait_for("the confined one sees as much", || {
            let seen = self.sight("127.0.0.1")?;
            hidden.retain(|line| !seen.contains(line));
            if hidden.is_empty() { Ok(()) } else { Err(format!("it lacks {hidden:#?}")) }
        });
    }
}

/// The NFS file systems that the kernel still holds for anyone.
pub fn live_shares(guest: &Guest) -> usize {
    guest.read("/proc/fs/nfsfs/volumes").lines().count() - 1
}
