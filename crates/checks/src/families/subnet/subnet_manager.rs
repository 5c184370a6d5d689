use fabricwatch_model::subnet::{End, Manager, ManagerState, Topology};

use crate::prelude::*;

pub const CHECK: Check = Check {
    id: "subnet_manager",
    title: "The subnet has no master subnet manager, more than one, or a new one",
    severity: Status::Critical,
    about: About::Other,
    main_source: sources::SWEEP,
    other_sources: &[],
    hold: super::TWO_SWEEPS,
    explained_by: &[],
    settings: &[Setting::minutes(
        "window",
        60,
        "how long a change of master is reported. One hour is our own choice, so that someone has time to \
         see it.",
    )],
    runbook: Runbook {
        meaning: "Something is wrong with the subnet's managers. An InfiniBand subnet needs exactly one \
            master subnet manager, which assigns addresses and routes. The sweep finds every port that \
            claims to run a manager, and asks for its state.\n\n\
            - It is critical when there is no master, or more than one.\n\
            - It is a warning when the master has changed. The standby did its job, but the old master \
            died or was displaced.",
        impact: "Without a master, existing traffic continues. But no host can join, no new connection can \
            look up its path, and traffic is not routed around a failed link. Two masters overwrite each \
            other's routes.",
        diagnose: "fabricwatch sweep      # lists every manager, with its state and priority\n\
            sminfo\n\
            journalctl -u opensm   # on each manager's host; also /var/log/opensm.log",
        fix: "- **No master:** start one with `systemctl enable --now opensm`, or turn it on in a managed \
            switch.\n\
            - **Two masters:** give both the same `sm_key`, or stop one of them.\n\
            - **A new master:** find out why the old one stopped. Check that the new one has the same \
            partitions and routing engine. Then you can end the warning with `fabricwatch accept \
            DEVICE/PORT`.",
    },
    skip_reason: super::IDLE,
    observe: None,
    judge,
};

fn judge(cx: &Context, out: &mut Verdicts) {
    for subnet in super::subnets(cx, out) {
        judge_subnet(cx, out, subnet);
    }
}

fn judge_subnet(cx: &Context, out: &mut Verdicts, subnet: &Topology) {
    let (subject, baseline) = (super::whole(subnet), &cx.baseline.subnet);
    let remembered = baseline.masters.get(&subject.name);
    let place = |at: End| at.describe(subnet.node(at.guid).map_or(baseline.name(at.guid), |node| &node.name));
    let in_state =
        |state| subnet.managers.iter().filter(|manager| manager.state == state).collect::<Vec<_>>();
    let (masters, silent) = (in_state(ManagerState::Master), in_state(ManagerState::Silent));
    let describe = |manager: &Manager| match manager.priority {
        Some(priority) => format!("{} ({}, priority {priority})", place(manager.at), manager.state.as_str()),
        None => format!("{} (does not answer)", place(manager.at)),
    };
    let all = subnet.managers.iter().take(4).map(describe).collect::<Vec<_>>().join(", ");
    let protocol = Source::host("the rules of InfiniBand");

    let finding = match masters[..] {
        [] if subnet.is_partial() => {
            out.unknown(subject, "no master subnet manager answered, and the sweep is partial")
        }
        [] if !silent.is_empty() && subnet.statistics.recovered > 0 => {
            out.unknown(subject, &format!("packets are being lost, and the managers are {all}"))
        }
        [] => {
            let mut summary = String::from("The subnet has no master subnet manager");
            if !all.is_empty() {
                summary += &format!(", only {all}");
            }
            if let Some(last) = remembered {
                summary += &format!("; the last was {}", place(last.at));
            }
            out.critical(subject, summary).gap("no master", "one master", &protocol).fix(
                "Start or restart a subnet manager, on a managed switch or on one host: `systemctl restart opensm`.",
            )
        }
        [master] => {
            let age = |time| Duration::from_secs(cx.snapshot.time.saturating_sub(time));
            match remembered
                .and_then(|master| master.replaced)
                .filter(|(_, time)| age(*time) < cx.span("window"))
            {
                Some((old, _)) => {
                    out.warning(
                        subject,
                        format!(
                            "The master subnet manager changed from {} to {}",
                            place(old),
                            place(master.at)
                        ),
                    )
                    .gap(master.at, old, &Source::Baseline)
                    .fix(match in_state(ManagerState::Standby).iter().any(|standby| standby.at == old) {
    true => "The old master runs as a standby. Compare the two priorities, and look in its log for a restart.",
    false => "Read the old master's log to learn why it stopped, and bring it back as a standby.",
})
                }
                None if in_state(ManagerState::Standby).is_empty() => out.note(
                    subject,
                    format!("The master subnet manager is {}; it has no standby", place(master.at)),
                ),
                None => out.ok(subject, format!("The subnet managers are {all}")),
            }
        }
        _ => out
            .critical(subject, format!("The subnet has {} master subnet managers: {all}", masters.len()))
            .gap("several masters", "one master", &protocol)
            .fix("Stop all masters but one. Managers yield to each other only if they have the same sm_key."),
    };
    finding.with("managers", serde_json::json!(subnet.managers));
}
