//! The poll loop: collect, judge, save, publish.

#[cfg(test)]
mod model;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, Sender};
use std::time::{Duration, Instant};

use fabricwatch_checks::Engine;
use fabricwatch_collect::{Collector, Waker};
use fabricwatch_export::{DaemonStats, ProcessStats};
use sd_notify::NotifyState;
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

use super::amend::{Answer, Order};
use super::lifecycle::Step;
use super::published::{Latest, Published};
use super::saver::Saver;
use super::schedule::Schedule;
use super::{log, notify};
use crate::config::Config;
use crate::setup::Setup;
use crate::state::State;

/// How long each stage of a poll waits for a read. What comes later is used by the next poll.
const DEADLINE: Duration = Duration::from_secs(2);

/// Reading our own CPU and memory takes six files of procfs, so it is done once in this many polls.
const PROCESS_POLLS: u64 = 12;

pub enum Command {
    Poll,
    /// The daemon is stopping. The reply comes once the state has been handed to its writer.
    Stop(Sender<()>),
    /// For a capture. The reply is what the state file would hold now.
    State(tokio::sync::oneshot::Sender<Vec<u8>>),
    Reload(anyhow::Result<Box<Config>>),
    Amend(Order, tokio::sync::oneshot::Sender<Answer>),
}

pub struct Poller {
    setup: Setup,
    collector: Collector,
    engine: Engine,
    /// None without a state directory.
    saver: Option<Saver>,
    latest: Latest,
    schedule: Schedule,
    start: Instant,
    /// A [`Command::Poll`] is on its way, so that a storm of events cannot fill the queue.
    woken: Arc<AtomicBool>,
    stats: DaemonStats,
    system: System,
    /// What the next poll has to put into the timeline.
    step: Option<Step>,
}

impl Poller {
    pub fn new(setup: Setup, saver: Option<Saver>, latest: Latest, commands: &Sender<Command>) -> Self {
        let woken = Arc::new(AtomicBool::new(false));
        let commands = commands.clone();
        let flag = woken.clone();
        let wake: Waker = Arc::new(move || {
            if !flag.swap(true, Relaxed) {
                let _ = commands.send(Command::Poll);
            }
        });
        let mut collector = Collector::new(setup.host.clone(), setup.collector_options(DEADLINE));
        collector.set_sweep(setup.sweep());
        collector.set_probe(Some(setup.config.probe.clone()));
        if let Err(error) = collector.wake_on_changes(wake) {
            tracing::warn!("Link and mount changes will be noticed only at the next poll: {error}");
        }
        let state = match &saver {
            Some(saver) => saver.writer.wait_for_state(),
            None => setup.state(),
        };
        Self {
            engine: Engine::new(setup.config.policy(), state.baseline, setup.daemon_mode())
                .with_history(state.history),
            latest,
            schedule: Schedule::new(setup.interval()),
            start: Instant::now(),
            stats: super::initial_stats(&setup),
            system: System::new(),
            step: Some(Step::Start),
            setup,
            collector,
            saver,
            woken,
        }
    }

    pub fn run(mut self, commands: &Receiver<Command>) {
        let mut micros = 0;
        let watchdog =
            sd_notify::watchdog_enabled(false, &mut micros).then(|| Duration::from_micros(micros / 4));
        loop {
            if self.start.elapsed() >= self.schedule.next() {
                self.poll(None);
            }
            // Only this loop feeds the watchdog, so systemd restarts us if it ever stops turning.
            if watchdog.is_some() {
                notify(&[NotifyState::Watchdog]);
            }
            let wait = self.schedule.next().saturating_sub(self.start.elapsed());
            match commands.recv_timeout(watchdog.map_or(wait, |period| wait.min(period))) {
                Ok(Command::Poll) => {
                    self.woken.store(false, Relaxed);
                    self.schedule.ask_for_extra();
                }
                Ok(Command::Stop(reply)) => {
                    self.record_stop();
                    let _ = reply.send(());
                }
                Ok(Command::State(reply)) => {
                    let _ = reply.send(crate::state::encode(self.engine.baseline(), &self.engine.history()));
                }
                Ok(Command::Reload(config)) => self.reload(config),
                Ok(Command::Amend(order, reply)) => _ = reply.send(self.amend(&order)),
                Err(_) => {}
            }
        }
    }

    fn reload(&mut self, config: anyhow::Result<Box<Config>>) {
        notify(&[NotifyState::Reloading]);
        self.stats.config_ok = match config {
            Ok(config) => {
                self.setup.config = *config;
                self.collector.configure(self.setup.collector_options(DEADLINE));
                self.collector.set_sweep(self.setup.sweep());
                self.collector.set_probe(Some(self.setup.config.probe.clone()));
                self.engine.configure(self.setup.config.policy(), self.setup.daemon_mode());
                self.stats.interval = self.setup.interval();
                self.stats.link_budget = self.setup.config.subnet.link_metrics;
                self.schedule.set_interval(self.stats.interval, self.start.elapsed());
                true
            }
            Err(error) => {
                tracing::error!("Refused the new configuration, and kept the old one: {error:#}");
                false
            }
        };
        self.step = Some(if self.stats.config_ok { Step::Reload } else { Step::RefusedReload });
        self.poll(None);
        notify(&[NotifyState::Ready]);
    }

    fn record_stop(&mut self) {
        let Some((saver, last)) = self.saver.as_ref().zip(self.latest.get()) else { return };
        let event = Step::Stop.event(self.setup.time(), &last.report.host.name, self.engine.timeline());
        log::event(&last.report, &event);
        self.engine.add_last_event(event);
        saver.save(&self.engine);
    }

    fn amend(&mut self, order: &Order) -> Answer {
        // What is accepted must be read now, whatever its period.
        self.collector.configure(self.setup.collector_options(DEADLINE));
        let outcome = self.poll(Some(order)).expect("an order is answered")?;
        if let Some(saver) = self.saver.as_ref().filter(|_| !order.dry_run) {
            let saved = saver.writer.flush();
            saved
                .map_err(|error| format!("the daemon has made the change, but could not save it, so it will be lost when the daemon \
                 stops: {error}"))?;
        }
        Ok(outcome)
    }

    /// Carries out `order` on what this poll finds, and returns the answer to it.
    fn poll(&mut self, order: Option<&Order>) -> Option<Answer> {
        let now = self.start.elapsed();
        self.schedule.begin(now);
        self.adopt_late_state();
        let snapshot = self.collector.poll(now, self.setup.time());
        if let Some(step) = self.step.take() {
            self.engine.announce(step.event(snapshot.time, &snapshot.host.name, self.engine.timeline()));
        }
        let (answer, report) = match order.map(|order| order.carry_out(&mut self.engine, &snapshot)) {
            Some((answer, report)) => (Some(answer), Arc::new(report)),
            None => (None, Arc::new(self.engine.judge(&snapshot))),
        };
        if let Some(saver) = &mut self.saver {
            saver.save_if_due(&self.engine, report.status, now);
        }
        let last = self.latest.get();
        log::report(&report, self.engine.changes(), last.as_ref().map(|last| &*last.report));

        self.stats.fault_texts = self.stats.fault_texts.following(&report);
        self.stats.polls += 1;
        self.stats.polls_missed = self.schedule.missed;
        self.stats.poll_duration = self.start.elapsed() - now;
        let has_baseline = self.engine.baseline().lost.is_none();
        self.stats.state_ok = self.saver.as_ref().map(|saver| saver.writer.is_ok() && has_baseline);
        if self.stats.polls % PROCESS_POLLS == 1 {
            self.stats.process = self.process();
        }
        let derived = self.engine.derived().clone();
        let timeline = self.engine.timeline().clone();
        self.latest.set(Published::new(snapshot, derived, report, timeline, self.stats.clone(), &self.setup));
        answer
    }

    fn adopt_late_state(&mut self) {
        let Some(saver) = &mut self.saver else { return };
        let was_lost = self.engine.baseline().lost.is_some();
        if let Some(state) =
            saver.writer.take_late_state().filter(|state| was_lost || *state != State::default())
        {
            self.engine.adopt(state.baseline, state.history);
            saver.mark_due();
        }
    }

    fn process(&mut self) -> Option<ProcessStats> {
        let pid = sysinfo::get_current_pid().ok()?;
        let wanted = ProcessRefreshKind::nothing().without_tasks().with_cpu().with_memory();
        self.system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, wanted);
        let process = self.system.process(pid)?;
        let cpu_seconds = process.accumulated_cpu_time() as f64 / 1000.0;
        Some(ProcessStats { cpu_seconds, resident_bytes: process.memory(), start_time: process.start_time() })
    }
}
