use std::collections::BTreeSet;

use fabricwatch_model::nvme::{Controller, ControllerState, address_part, own_address};

use super::baseline::Remembered;
use crate::prelude::*;

pub const CHECK: Check = Check {
    id: "nvme_rdma_fallback",
    title: "NVMe storage has lost its RDMA paths",
    severity: Status::Critical,
    about: About::Other,
    main_source: sources::NVME,
    other_sources: &[sources::PORTS],
    // The kernel tries again every 10 s, so this allows for two attempts that fail.
    hold: Duration::from_secs(30),
    explained_by: &[
        "device_missing",
        "device_fault",
        "port_down",
        "port_no_subnet_manager",
        "ipoib_link_down",
    ],
    settings: &[],
    runbook: Runbook {
        meaning: "This host used an NVMe subsystem (storage on the network) over RDMA, and none of its \
            RDMA paths works now. If there is also a TCP path, the kernel has moved all reads and writes \
            to it, and programs see no error.\n\n\
            The kernel tries to reconnect for 10 minutes (`ctrl_loss_tmo`). Then it deletes the path's \
            controller, and never tries again. fabricwatch keeps such a path in its baseline, even across \
            a reboot, so the fault stays reported.\n\n\
            - It is critical when no RDMA path works.\n\
            - It is a warning when the whole subsystem went away without having been seen to fail. Someone \
            may have disconnected it.\n\
            - It is a note when only some of several RDMA paths are lost.\n\n\
            Discovery controllers and subsystems that never used RDMA are not checked. Programs that \
            bypass the kernel, such as SPDK, cannot be seen.",
        impact: "On TCP, there is less throughput, more latency and more CPU use. With no path at all, \
            reads and writes hang while the kernel tries to reconnect, and fail once it gives up.",
        diagnose: "nvme list-subsys                # each path, with its transport and state\n\
            grep . /sys/class/nvme-fabrics/ctl/nvme*/{subsysnqn,transport,state,address}\n\
            dmesg -T | grep nvme | tail\n\
            rdma link                       # here and on the storage server",
        fix: "1. Repair the network path: check this host's port, then the storage server's. A path in the \
            state `connecting` then comes back by itself.\n\
            2. If the path was deleted, run the `nvme connect` command from the finding. Add \
            `--ctrl-loss-tmo=-1` if the kernel should never give up.\n\n\
            If you disconnected the subsystem on purpose, run `fabricwatch accept NQN`, where NQN is its \
            name. If volumes are connected and disconnected all day, for example by a Kubernetes storage \
            driver, ignore them by name:\n\n\
            ```toml\n\
            [[ignore]]\n\
            check = \"nvme_rdma_fallback\"\n\
            subject = \"nqn.*:pvc-*\"\n\
            ```",
    },
    skip_reason: NOTHING_TO_SAY,
    observe: None,
    judge,
};

fn judge(cx: &Context, out: &mut Verdicts) {
    let Some(now) = out.need_all("NVMe subsystems", super::subsystems(cx.snapshot)) else { return };
    let remembered = &cx.baseline.nvme.subsystems;
    let on_rdma = now.0.iter().filter(|(_, controllers)| controllers.iter().any(Controller::is_rdma));
    let names: BTreeSet<_> = on_rdma.map(|(name, _)| name).chain(remembered.keys()).collect();
    for name in names {
        let controllers = now.0.get(name).into_iter().flatten();
        let controllers: Vec<_> = controllers.filter(|path| path.state != ControllerState::Ending).collect();
        judge_subsystem(cx, out, name, &controllers, remembered.get(name));
    }
}

fn judge_subsystem(
    cx: &Context,
    out: &mut Verdicts,
    name: &str,
    controllers: &[&Controller],
    remembered: Option<&Remembered>,
) {
    let (rdma, others): (Vec<&Controller>, Vec<_>) = controllers.iter().partition(|path| path.is_rdma());
    let remembered_paths = remembered.into_iter().flat_map(|known| &known.paths);
    let paths: BTreeSet<_> = rdma.iter().map(|path| &path.address).chain(remembered_paths).collect();
    let subject = Subject::on(Kind::Service, name, only_port(cx, &paths));

    let working: BTreeSet<_> = rdma.iter().filter(|path| path.is_live()).map(|path| &path.address).collect();
    if !working.is_empty() {
        match paths.difference(&working).next() {
            None => out.ok(subject, "NVMe subsystem runs on RDMA"),
            Some(lost) => {
                let (left, all, server) = (working.len(), paths.len(), server(lost));
                out.note(
                    subject,
                    format!("NVMe subsystem runs on {left} of its {all} RDMA paths; one to {server} is lost"),
                )
            }
        };
        return;
    }
    if rdma.iter().any(|path| path.state == ControllerState::Starting) {
        return out.skip(subject, "its RDMA controller is starting or being reset");
    }
    let Some(&first_path) = paths.first() else { return };

    let fallback = others.iter().find(|path| path.is_live()).map(|path| path.transport.as_str());
    let effect = match fallback {
        Some(transport) => format!("NVMe subsystem runs on {}", transport.to_uppercase()),
        None => "NVMe subsystem has no working path".into(),
    };
    let (finding, source) = if let Some(path) = rdma.first() {
        let server = server(&path.address);
        let finding =
            out.critical(subject, format!("{effect}; {} cannot connect to {server} over RDMA", path.name));
        finding.with("controller", path.name.as_str()).fix(format!(
            "Check the path with `ping -c1 {}`, and that the storage server listens for RDMA. The kernel then \
             reconnects by itself.",
            text::shell_operand(server)
        ));
        (finding, Source::host(format!("its controller {}", path.name)))
    } else {
        let server = server(first_path);
        let finding = if controllers.is_empty() && !remembered.is_some_and(|known| known.failed) {
            out.warning(
                subject,
                format!("NVMe subsystem is no longer connected; it had an RDMA path to {server} before"),
            )
        } else {
            out.critical(
                subject,
                format!("{effect}; its RDMA path to {server} was deleted, and will not come back by itself"),
            )
        };
        let commands: Vec<_> = paths.iter().map(|path| connect_command(name, path)).collect();
        finding.fix(format!(
            "Once the path works, connect again: `{}`, with any other options that it had. If it was \
             disconnected on purpose: {}.",
            commands.join("; "),
            accept(name)
        ));
        (finding, Source::Baseline)
    };
    // One storage server can hold hundreds of subsystems.
    let servers: BTreeSet<_> = paths.iter().map(|path| server(path)).collect();
    finding
        .gap(fallback.unwrap_or("no path"), "rdma", &source)
        .depends_on(Dependency::AnyPort)
        .affects(format!("every NVMe subsystem of {}", Vec::from_iter(servers).join(" and ")));
}

fn server(address: &str) -> &str {
    address_part(address, "traddr").unwrap_or(address)
}

/// The port that all the paths leave by, if their addresses say so.
fn only_port<'a>(cx: &Context<'a>, paths: &BTreeSet<&String>) -> Option<PortView<'a>> {
    let own: Vec<_> = paths.iter().map(|path| own_address(path)).collect::<Option<_>>()?;
    let has_all = |view: &PortView| own.iter().all(|own| cx.snapshot.addresses_of(*view).contains(own));
    cx.snapshot.ports().filter(PortView::is_physical).find(has_all)
}

fn connect_command(name: &str, address: &str) -> String {
    let mut command = format!("nvme connect --transport=rdma --nqn={}", shell(name));
    for (key, flag) in [("traddr", "traddr"), ("trsvcid", "trsvcid"), ("host_traddr", "host-traddr")] {
        if let Some(value) = address_part(address, key) {
            command += &format!(" --{flag}={}", shell(value));
        }
    }
    command
}
