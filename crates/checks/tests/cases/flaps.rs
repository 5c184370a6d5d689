//! `port_flapping`.

use crate::bench::*;

const FLAPPING: &str = "port_flapping";

/// A loss that is over before the next poll, as both the adapter and the kernel count it.
fn blink(host: &mut Host) {
    if !host.port(0).ethernet {
        add(host, "link_downed", 1);
    }
    host.interface(0).carrier_losses += 1;
}

#[track_caller]
fn losses(bench: &Bench, count: usize, status: Status) {
    bench.is(FLAPPING, PORT, status).says(&format!("lost {count} time"));
}

#[test]
fn losses_shorter_than_a_poll_warn_and_then_page() {
    for host in [infiniband(1), roce()] {
        let mut bench = Bench::started(host);
        losses(bench.run(2, 5, blink).quiet(), 2, Ok);
        losses(bench.run(1, 5, blink), 3, Warning);
        losses(bench.run(3, 60, blink), 6, Critical);
        bench.after(HOUR + 60).quiet();
        losses(bench.edit(|host| (0..3).for_each(|_| blink(host))).poll(), 3, Warning);
    }
}

#[test]
fn a_loss_that_every_source_sees_counts_once() {
    for host in [infiniband(1), roce()] {
        let mut bench = Bench::started(host);
        for count in 1..=2 {
            // Some sources count it only once the link is back.
            bench.edit(|host| host.port(0).state = State::Down).run(4, 5, |_| {});
            bench.edit(|host| host.port(0).state = State::Active).edit(blink).run(4, 5, |_| {});
            losses(&bench, count, Ok);
        }
    }
}

#[test]
fn old_totals_resets_and_glitches_are_no_losses() {
    let mut bench = Bench::new(infiniband(1));
    for value in [200, 200, 0, 200, 0, 0, 1] {
        bench.edit(|host| _ = host.port(0).set("link_downed", value)).poll().quiet();
    }
    losses(&bench, 1, Ok);
}

#[test]
fn a_new_subnet_manager_is_no_loss_but_a_blind_counter_has_a_stand_in() {
    let rejoin = |host: &mut Host| host.interface(0).carrier_losses += 1;
    Bench::started(infiniband(1)).run(4, 5, rejoin).quiet();
    let mut bench = Bench::new(infiniband(1));
    bench.edit(|host| add(host, "link_downed", 255)).poll();
    losses(bench.run(3, 5, rejoin), 3, Warning);
}

#[test]
fn losses_around_boot_do_not_count() {
    let mut bench = Bench::started(infiniband(1));
    bench.run(2, 5, blink).reboot().poll().run(4, 20, blink).quiet();
    losses(bench.after(300).run(3, 5, blink), 3, Warning);
}

#[test]
fn losses_outlast_a_restart_and_a_rename_until_accepted() {
    let mut bench = Bench::started(infiniband(1));
    bench.run(2, 5, blink).stop().edit(|host| host.adapters[0].name = "ibp17s0".into()).poll().quiet();
    bench.run(1, 5, blink).is(FLAPPING, "ibp17s0/1", Warning);
    bench.accept(Some("ibp17s0/1")).quiet();
    bench.run(3, 5, blink).once().is(FLAPPING, "ibp17s0/1", Warning);
}

#[test]
fn a_stepped_wall_clock_neither_forgets_losses_nor_keeps_them() {
    for step in [86_400, -86_400] {
        let mut bench = Bench::started(infiniband(1));
        bench.run(3, 5, blink).after(HOUR / 2);
        bench.time = bench.time.saturating_add_signed(step);
        losses(bench.poll(), 3, Warning);
        bench.after(HOUR / 2).quiet();
    }
}

#[test]
fn a_port_that_was_never_in_use_may_train_and_drop() {
    let mut bench = Bench::new(infiniband(2));
    bench.edit(|host| host.port(0).state = State::Down).run(5, 5, blink).quiet();
}

/// Each outage is too short for the alert on `port_down`, so nothing else would page.
#[test]
fn flapping_is_not_put_down_to_its_own_outages() {
    let mut bench = Bench::started(infiniband(1));
    for _ in 0..6 {
        bench.edit(|host| host.port(0).state = State::Down).edit(blink).poll().after(15);
        bench.edit(|host| host.port(0).state = State::Active).poll();
    }
    bench.pages(&["port_flapping mlx5_0/1"]);
}

#[test]
fn without_history_or_a_state_it_cannot_tell() {
    Bench::new(infiniband(1)).once().skips(FLAPPING, "needs history");
    Bench::new(infiniband(1)).put("ports/1/state", EIO).poll().is(FLAPPING, PORT, Unknown);
}
