use fabricwatch_model::nfs::Mount;

use crate::prelude::*;

pub const CHECK: Check = Check {
    id: "nfs_stale",
    title: "A mount looks stale, because all its operations fail",
    severity: Status::Critical,
    about: About::Other,
    main_source: sources::NFS_CLIENT,
    other_sources: &[sources::PORTS],
    hold: Duration::ZERO,
    explained_by: &[],
    settings: &[
        Setting::minutes(
            "window",
            2,
            "how long the mount must go without any success. The default is longer than the 90 s for which \
             a restarted server refuses some requests.",
        ),
        Setting::number(
            "failures",
            4.0,
            "the number of polls in the window in which the server must have refused a request. One is not \
             enough: when a file in use is deleted, one request fails, and then the client stops asking.",
        ),
    ],
    runbook: Runbook {
        meaning: "The mount looks stale. The server answers, but it refuses every request, and programs \
            usually see `Stale file handle`. Either the export was withdrawn, or the file system behind it \
            was unmounted or replaced.\n\n\
            It is reported when both of these are true:\n\n\
            - The server keeps refusing even to describe files that this host already knows (GETATTR, \
            ACCESS and STATFS).\n\
            - No operation of any kind has succeeded on the mount for the whole window.\n\n\
            Missing files, denied access and requests without a reply do not count. The fault ends as soon \
            as one operation succeeds, or the file system is mounted again. The limits are our own \
            choice.\n\n\
            fabricwatch reads the counters in `/proc/self/mountstats`, which include errors since Linux \
            5.3. It never touches the mount, so it cannot find a stale mount that nobody uses. The \
            counters also do not say which file failed. If the mount's only user is a program that keeps \
            looking at a deleted directory, that looks the same as a stale mount.",
        impact: "Programs that use the mount get errors, and data that they have not yet written may be lost.",
        diagnose: "timeout 5 stat -f MOUNTPOINT      # shows the error\n\
            grep -E '^device .* nfs|GETATTR:' /proc/self/mountstats   # first number: requests; last: errors\n\
            exportfs -v                       # on the server: is it still exported to this host?\n\
            findmnt EXPORTED_PATH             # on the server: is the file system still mounted?",
        fix: "1. On the server, mount the same file system again, and export it with the same `fsid=` \
            (`exportfs -ra`). Clients then usually recover by themselves.\n\
            2. If the file system was replaced, stop the programs that use the mount on this host. Then \
            unmount it (`umount -l` if it is busy), and mount it again.",
    },
    skip_reason: super::NO_MOUNT,
    observe: Some(observe),
    judge,
};

const SUCCESSES: &str = "successes";
const FAILURES: &str = "failures";
const REPLY_BYTES: &str = "reply_bytes";
/// The share of the window that must have been watched. Readings are not exactly on time.
const WHOLE_WINDOW: f64 = 0.95;

fn observe(cx: &Context, history: &mut History) {
    for mount in cx.snapshot.mounts().iter().filter(|mount| mount.counted_at.is_none()) {
        // Most mounts never have such a failure, and need no history.
        let Some(results) = mount.results.filter(|results| results.handle_failures > 0) else { continue };
        let mut recorder = history.at(&mount.subject(), cx.snapshot.nfs.at, 0);
        recorder.record(SUCCESSES, results.successes);
        recorder.record(REPLY_BYTES, results.handle_reply_bytes);
        recorder.record_capped(FAILURES, results.handle_failures, 1.0);
    }
}

fn judge(cx: &Context, out: &mut Verdicts) {
    let Some(client) = super::client(cx, out) else { return };
    for (subject, mount) in super::subjects(cx, client) {
        match mount.results {
            None => out.skip(subject, "the kernel does not count its errors (Linux 5.3 and later do)"),
            Some(results) if results.handle_failures == 0 => _ = out.ok(subject, WORKS),
            Some(_) => judge_failures(&cx.about(&subject), out, subject, mount),
        }
    }
}

const WORKS: &str = "The server accepts its file handles";

fn judge_failures(cx: &Context, out: &mut Verdicts, subject: Subject, mount: &Mount) {
    let key = super::counted_at(mount);
    let [Some(successes), Some(failures), Some(reply_bytes)] =
        [SUCCESSES, FAILURES, REPLY_BYTES].map(|counter| cx.rise(&key, counter))
    else {
        return out.skip(subject, NEEDS_HISTORY);
    };
    let window = cx.span("window");
    // The counts and the fault of an earlier mount in the same place say nothing of this one.
    let age = mount.age_seconds.unwrap_or(u64::MAX);
    let onset = cx.standing(&subject.name).and_then(|fault| fault.onset);
    let was_stale = onset.is_some_and(|onset| cx.snapshot.time.saturating_sub(onset.time) < age);
    let is_watched = age >= window.as_secs() && failures.over >= window.mul_f64(WHOLE_WINDOW);
    // With a long poll period, the window has few polls. One failure is never enough.
    let polls = cx
        .snapshot
        .samples
        .progress(sources::NFS_CLIENT)
        .map(|source| window.div_duration_f64(source.period));
    let needed = cx.number("failures").min(polls.unwrap_or(f64::INFINITY).floor().max(2.0));

    if successes.count > 0.0 {
        out.ok(subject, WORKS);
    } else if is_watched && failures.sustains(needed) && reply_bytes.count > 0.0 {
        let summary = format!(
            "Mount looks stale: {} refused {} in {}, and nothing succeeded",
            mount.server(),
            text::count(failures.whole(), "request"),
            text::span(window)
        );
        out.critical(subject, summary)
            .with("export", mount.export.as_str())
            .affects(format!("every mount of {}", mount.export))
            .lies_in(Location::Server)
            .fix(format!(
                "On the server, `exportfs -v` must list {} for this host. If the file system there was \
                 replaced, unmount it here and mount it again.",
                text::plain(
                    mount
                        .export
                        .strip_prefix(mount.server())
                        .map_or(&mount.export, |path| path.trim_start_matches(':'))
                )
            ));
    } else if was_stale {
        // Programs stop using a stale mount, so the absence of new errors does not show that it works again.
        out.skip(subject, "nothing has succeeded on it since it went stale");
    } else {
        out.ok(subject, "Its requests do not keep failing");
    }
}
