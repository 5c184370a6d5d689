//! What the timeline tells of a night.

use fabricwatch_checks::Amendment;
use fabricwatch_model::report::Event;
use fabricwatch_model::report::EventKind::{self, *};

use crate::bench::*;

fn of(bench: &Bench, kind: EventKind) -> Vec<&Event> {
    bench.report().events.iter().filter(|event| event.kind == kind).collect()
}

#[track_caller]
fn the(bench: &Bench, kind: EventKind) -> &Event {
    let found = of(bench, kind);
    assert_eq!(found.len(), 1, "{:#?}", bench.report().events);
    found[0]
}

fn losses(bench: &Bench) -> Vec<u64> {
    of(bench, LinkLost).iter().map(|event| event.count.unwrap()).collect()
}

fn corrupting() -> Bench {
    let mut bench = Bench::started(infiniband(1));
    bench.run(1, 5, |host| add(host, "symbol_error", 5000)).after(600).is("port_error_rate", PORT, Critical);
    bench
}

#[test]
fn a_loss_of_seven_seconds_is_one_loss_and_a_brief_fault() {
    let mut bench = Bench::started(infiniband(1));
    bench.edit(|host| host.port(0).set("link_downed", 1).state = State::Down).poll();
    bench.edit(|host| host.port(0).state = State::Active).after(7).poll().poll();
    assert_eq!(losses(&bench), [1]);
    let brief = of(&bench, BriefFault).into_iter().find(|event| event.check == "port_down").unwrap();
    assert!(
        brief.summary.starts_with("For about 7 s, too short to be reported: Port has no link"),
        "{brief:?}"
    );
    assert!(bench.report().events.iter().all(|event| event.to == Ok));
}

#[test]
fn losses_between_polls_are_told_on_infiniband_and_on_ethernet() {
    let mut bench = Bench::started(infiniband(1));
    bench.edit(|host| add(host, "link_downed", 2)).poll().poll();
    assert_eq!(the(&bench, LinkLost).summary, "The link was lost 2 times, and is back");

    let mut bench = Bench::started(roce());
    bench.edit(|host| host.interface(0).carrier_losses += 1).poll().settle();
    assert_eq!((losses(&bench), &*the(&bench, LinkLost).subject), (vec![1], PORT));
}

#[test]
fn a_loss_between_two_daemons_is_told_once_and_a_reboot_is_no_loss() {
    let mut bench = Bench::started(infiniband(1));
    bench.stop().edit(|host| add(host, "link_downed", 2)).poll().stop().poll();
    assert_eq!(the(&bench, LinkLost).summary, "The link was lost 2 times while fabricwatch was not running");
    bench.reboot().edit(|host| add(host, "link_downed", 1)).poll().poll();
    assert_eq!(losses(&bench), [2]);
    assert_eq!(the(&bench, Booted).time, bench.time - 30);
}

#[test]
fn the_end_of_a_fault_names_it_and_says_why() {
    let mut bench = corrupting();
    let summary = &the(bench.stop().after(HOUR), FaultEnded).summary;
    assert!(
        summary.starts_with("Ended after 1.2 h. The fault was: ") && summary.contains("5000"),
        "{summary}"
    );
    assert!(summary.contains("Now: ") && summary.contains("below the limit"), "{summary}");

    let amended = |amendment| {
        let mut bench = corrupting();
        let snapshot = bench.snapshot().clone();
        bench.engine().0.amend(&snapshot, &amendment, "root").0.unwrap();
        bench
    };
    let configured = |text| {
        let mut bench = corrupting();
        bench.configure(text);
        bench
    };
    for (mut bench, why) in [
        (amended(Amendment::Accept(None)), "was accepted"),
        (amended(Amendment::Clear(PORT.into())), "were cleared"),
        (configured("[[ignore]]\nsubject = 'mlx5_0/1'\nreason = 'ticket 12'"), "ticket 12"),
        (configured("[checks.port_error_rate]\nenabled = false"), "no longer watched"),
    ] {
        let summary = &the(bench.poll(), FaultEnded).summary;
        assert!(
            summary.contains(why) && summary.contains("5000") && !summary.contains("below the limit"),
            "{summary}"
        );
    }
}

#[test]
fn a_reset_of_the_counters_is_one_event_and_a_glitch_or_a_wrap_is_none() {
    let set = |errors, waits| {
        move |host: &mut Host| _ = host.port(0).set("symbol_error", errors).set("port_xmit_wait", waits)
    };
    let mut bench = Bench::new(infiniband(1));
    bench.edit(set(7, 4_000_000_000)).poll().edit(set(0, 900)).poll().edit(set(7, 900)).run_for(60, |_| {});
    assert_eq!(bench.report().events, []);
    bench.edit(set(0, 0)).run_for(60, |_| {});
    assert!(the(&bench, CountersReset).summary.contains("symbol_error 7"));
}

#[test]
fn changes_of_cards_are_told_also_across_a_reboot() {
    for reboot in [false, true] {
        let mut bench = Bench::started(infiniband(3));
        if reboot {
            bench.reboot();
        }
        let old = std::mem::replace(&mut bench.host.adapters[0].firmware, "99.1.2".into());
        bench.host.adapters[1].guid += 0x1000;
        bench.host.adapters[2] = Adapter::infiniband(3);
        bench.after_files().after(300).stop().after_files();
        assert_eq!(
            the(&bench, FirmwareChanged).summary,
            format!("The firmware changed from {old} to 99.1.2")
        );
        let subjects =
            [FirmwareChanged, CardReplaced, CardRemoved, CardAdded].map(|kind| &*the(&bench, kind).subject);
        assert_eq!(subjects, ["mlx5_0", "mlx5_1", "mlx5_2", "mlx5_3"]);
    }
}

#[test]
fn a_driver_that_loads_late_a_rename_and_a_failed_read_change_no_card() {
    let mut bench = Bench::started(infiniband(1));
    bench.edit(|host| host.adapters[0].registered = false).settle().reboot().poll();
    bench.edit(|host| host.adapters[0].registered = true).after(300);
    bench.edit(|host| host.adapters[0].name = "ibp17s0".into()).settle();
    bench.put("fw_ver", EIO).put("node_guid", EIO).after(600).mend().after(600);
    assert!(
        bench.report().events.iter().all(|event| event.check != Event::CARD),
        "{:#?}",
        bench.report().events
    );
}
