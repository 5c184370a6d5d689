use std::cmp::Reverse;

use fabricwatch_model::programs::{LockedMemory, Process};

use crate::prelude::*;

pub const CHECK: Check = Check {
    id: "memlock_low",
    title: "The limit on locked memory is too low for RDMA",
    severity: Status::Warning,
    about: About::Other,
    main_source: sources::LOCKED_MEMORY,
    other_sources: &[sources::PORTS],
    hold: Duration::ZERO,
    explained_by: &[],
    settings: &[
        Setting::number(
            "used_share",
            0.8,
            "the share of its locked-memory limit at which a process is reported. It is below 1 because a \
             request that would exceed the limit fails, so a process in trouble never quite reaches it.",
        ),
        Setting::number(
            "launcher_mib",
            1024.0,
            "the smallest limit, in MiB, that a job launcher may pass on to its jobs. The usual defaults \
             are 64 KiB and 8 MiB, while one MPI or NCCL process can need hundreds of MiB.",
        ),
    ],
    runbook: Runbook {
        meaning: "A program may not be able to lock enough memory for RDMA. Memory that an adapter reads \
            or writes must be locked, and Linux limits how much each process may lock (`ulimit -l`).\n\n\
            It is reported when:\n\n\
            - a process that uses RDMA has nearly reached its limit, or\n\
            - a daemon that starts jobs has a small limit, which its jobs inherit. fabricwatch knows the \
            launchers of Slurm, PBS, LSF, Grid Engine and Flux.\n\n\
            A process with `CAP_IPC_LOCK` has no limit, and is not reported. A launcher with that \
            capability is still checked, because its jobs do have a limit.\n\n\
            Some processes cannot be seen:\n\n\
            - A process that fails and exits at once, because processes are read only once a minute.\n\
            - Processes on a device with more than `roce.max_queue_pairs` queue pairs.\n\
            - Other users' processes, unless the packaged service has the drop-in `processes.conf`.",
        impact: "The program cannot register more memory. It reports that `ibv_reg_mr` or `ibv_create_cq` \
            failed with \"Cannot allocate memory\", and then stops or falls back to TCP.",
        diagnose: "grep 'locked memory' /proc/PID/limits   # in bytes\n\
            grep VmPin /proc/PID/status             # what it has locked for RDMA\n\
            srun bash -c 'ulimit -l'                # what a Slurm job gets, in KiB",
        fix: "Remove the limit at the place where the process gets it, then restart the process.\n\n\
            - **A service or launcher:** run `systemctl edit UNIT`, and add `LimitMEMLOCK=infinity` under \
            `[Service]`. Services do not read `limits.conf`.\n\
            - **A login:** add `* - memlock unlimited` to a file in `/etc/security/limits.d`, and log in \
            again.\n\
            - **A container:** start it with `--ulimit memlock=-1`, or give it the capability `IPC_LOCK`.\n\
            - **Slurm** also passes on the limit of the shell that submits a job. To stop that, put \
            `PropagateResourceLimitsExcept=MEMLOCK` into slurm.conf.",
    },
    skip_reason: crate::check::NOTHING_TO_SAY,
    observe: None,
    judge,
};

const PROGRAMS: &str = "RDMA programs";
const HIDDEN: &str = "other users' processes are hidden: run as root, or add the drop-in processes.conf";
const MIB: f64 = (1 << 20) as f64;

fn judge(cx: &Context, out: &mut Verdicts) {
    let found = cx.snapshot.samples.read::<LockedMemory>("");
    if found.is_absent() {
        return;
    }
    let Some(found) = out.need_all(PROGRAMS, found) else { return };
    // Processes with the same name share one finding, and the first wins. So put the one closest to its limit first.
    let mut limited = Vec::from_iter(found.users.iter().filter(|process| !process.is_exempt));
    limited.sort_by_key(|process| Reverse(process.pinned));
    limited.into_iter().for_each(|process| judge_user(cx, out, process));
    if out.judged.is_empty() && !found.users.is_empty() {
        out.ok(
            Subject::new(Kind::Group, PROGRAMS),
            "No process that was seen is near its locked-memory limit",
        );
    }
    found.launchers.iter().for_each(|launcher| judge_launcher(cx, out, launcher));
    if found.some_hidden {
        out.need_all::<()>(PROGRAMS, Reading::absent(HIDDEN));
        out.skip(Subject::new(Kind::Group, "other users' programs"), HIDDEN);
    }
}

fn judge_user(cx: &Context, out: &mut Verdicts, process: &Process) {
    let Process { pid, limit: Some(limit), pinned: pinned @ 1.., .. } = *process else { return };
    let subject = Subject::new(Kind::Service, &process.name);
    if pinned as f64 >= limit as f64 * cx.about(&subject).number("used_share") {
        let summary =
            format!("Process {pid} has locked {} of the {} that it may lock", size(pinned), size(limit));
        out.warning(subject, summary)
            .with("pid", pid)
            .with("pinned_bytes", pinned)
            .with("limit_bytes", limit)
            .fix(format!(
                "Lift the limit of this process now with `prlimit --pid {pid} --memlock=unlimited`. To \
                 make that permanent, set LimitMEMLOCK=infinity in its service or job launcher, or memlock \
                 in /etc/security/limits.d for a login."
            ));
    }
}

fn judge_launcher(cx: &Context, out: &mut Verdicts, launcher: &Process) {
    let subject = Subject::new(Kind::Service, &launcher.name);
    let least = cx.about(&subject).number("launcher_mib") * MIB;
    match launcher.limit {
        None => _ = out.ok(subject, "Its jobs may lock any amount of memory"),
        Some(limit) if limit as f64 >= least => {
            _ = out.ok(subject, format!("Its jobs may lock {}", size(limit)))
        }
        Some(limit) => {
            let remedy = match launcher.unit {
                Some(unit) => format!(
                    "Run `systemctl edit {unit}`, add LimitMEMLOCK=infinity under [Service], and restart the unit."
                ),
                None => "Set LimitMEMLOCK=infinity in its systemd unit, or run `ulimit -l unlimited` in the script \
                         that starts it. Then restart it."
                    .into(),
            };
            out.warning(
                subject,
                format!("Its jobs may lock only {} of memory, too little for RDMA", size(limit)),
            )
            .with("pid", launcher.pid)
            .with("limit_bytes", limit)
            .fix(remedy + " Jobs that are running keep the old limit.");
        }
    }
}

/// `64 KiB`, `7.5 MiB`.
fn size(bytes: u64) -> String {
    let (unit, shift) =
        [("GiB", 30), ("MiB", 20)].into_iter().find(|(_, shift)| bytes >> shift > 0).unwrap_or(("KiB", 10));
    format!("{} {unit}", (bytes as f64 / f64::from(1u32 << shift) * 10.0).round() / 10.0)
}
