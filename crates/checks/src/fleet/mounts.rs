//! Compares NFS mounts, by mount point.

use std::collections::BTreeMap;

use fabricwatch_model::inventory::MountRow;

use super::Member;
use super::vote::{Question, Results, is_rare};

const PRESENCE_REMEDY: &str =
    "Compare /etc/fstab and `findmnt -t nfs,nfs4` on this host and on a similar host.";
const OPTIONS_REMEDY: &str = "Compare the mount's options with those on a similar host, in `nfsstat -m` \
    and in /etc/fstab. A change takes effect once every mount of that server has been unmounted.";

pub fn compare(members: &[Member], results: &mut Results) {
    let readable =
        Vec::from_iter(members.iter().filter_map(|(index, host)| Some((*index, host.mounts.as_ref()?))));
    let mut mountpoints: BTreeMap<&str, BTreeMap<usize, &MountRow>> = BTreeMap::new();
    for (host, mounts) in &readable {
        for mount in *mounts {
            mountpoints.entry(&mount.mountpoint).or_default().insert(*host, mount);
        }
    }
    for (mountpoint, mounted) in mountpoints {
        let what = format!("mount {mountpoint}");
        let question = Question { what: &what, remedy: PRESENCE_REMEDY, is_version: false };
        if mounted.values().any(|mount| mount.on_demand) {
            // An automount is present only if somebody has just used it, so its absence means nothing.
        } else if is_rare(mounted.len(), readable.len() - mounted.len()) {
            // Each host can have a mount of its own, and to ask all hosts about each would take quadratic time.
            results.outliers_with(&question, &Vec::from_iter(mounted.keys().copied()), "present", "absent");
        } else {
            let answer = |host| if mounted.contains_key(host) { "present" } else { "absent" };
            results.vote(&question, readable.iter().map(|(host, _)| (*host, answer(host).into())).collect());
        }

        let mut compare_option = |name: &str, value: fn(&MountRow) -> Option<String>| {
            let what = format!("{name} of {mountpoint}");
            let answers = mounted.iter().filter_map(|(host, mount)| Some((*host, value(mount)?)));
            results.vote(
                &Question { what: &what, remedy: OPTIONS_REMEDY, is_version: false },
                answers.collect(),
            );
        };
        compare_option("transport", |mount| mount.transport.clone());
        compare_option("NFS version", |mount| mount.version.clone());
    }
}
