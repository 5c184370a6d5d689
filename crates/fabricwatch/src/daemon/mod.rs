//! `serve`. One thread polls and publishes; the main thread serves what was last published.

pub mod amend;
pub mod control;

mod lifecycle;
mod log;
mod pages;
mod poller;
mod published;
mod routes;
mod saver;
mod schedule;
mod state_writer;

use std::path::Path;
use std::sync::mpsc;

use anyhow::{Context, Result, bail};
use fabricwatch_export::DaemonStats;
use sd_notify::NotifyState;
use tokio::signal::unix::{SignalKind, signal};

use self::poller::{Command, Poller};
use self::published::Latest;
use self::saver::Saver;
use crate::setup::Setup;

/// How long a stop waits for the current poll to end, so that its state can be saved.
const STOP_PATIENCE: std::time::Duration = std::time::Duration::from_secs(3);

pub fn initial_stats(setup: &Setup) -> DaemonStats {
    DaemonStats {
        version: env!("CARGO_PKG_VERSION"),
        interval: setup.interval(),
        link_budget: setup.config.subnet.link_metrics,
        config_ok: true,
        ..DaemonStats::default()
    }
}

/// Tells systemd, if it is listening.
fn notify(states: &[NotifyState]) {
    let _ = sd_notify::notify(false, states);
}

/// Reads the configuration on a thread of its own, since the file may be on a disk that hangs.
fn reloader(setup: Setup, commands: mpsc::Sender<Command>) -> mpsc::SyncSender<()> {
    let (reload, requests) = mpsc::sync_channel(1);
    std::thread::spawn(move || {
        requests
            .iter()
            .try_for_each(|()| commands.send(Command::Reload(setup.read_config().map(Box::new))).ok())
    });
    reload
}

pub fn serve(setup: Setup, listen: &[String], web_config: Option<&Path>) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(async {
        let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        let mut hangup = signal(SignalKind::hangup())?;
        let server = fabricwatch_web::Server::bind(listen, web_config)?;
        for address in server.addresses() {
            let scheme = if server.is_tls() { "https" } else { "http" };
            let url = if address.ip().is_unspecified() { format!("localhost:{}", address.port()) } else { address.to_string() };
            tracing::info!(%address, version = env!("CARGO_PKG_VERSION"), "Listening; the status page is at {scheme}://{url}/");
        }
        if setup.flags.demo {
            tracing::info!("This host is simulated: its traffic moves, and its faults come and go");
        }

        let latest = Latest::default();
        let (commands, inbox) = mpsc::channel();
        control::listen(&setup, &latest, &commands)?;
        let reload = reloader(setup.clone(), commands.clone());
        let saver = setup.state_dir.as_deref().map(Saver::start);
        if saver.is_none() && setup.is_live() {
            tracing::info!("There is no state directory, so the baseline and history will be lost when the daemon stops; \
             see --state-dir");
        }
        let writer = saver.as_ref().map(|saver| saver.writer.clone());
        let router = routes::router(latest.clone(), &setup);
        let own_commands = commands.clone();
        let published = latest.clone();
        let (alive, died) = tokio::sync::oneshot::channel::<()>();
        let polling = std::thread::Builder::new().name("poll".into()).spawn(move || {
            let _alive = alive;
            Poller::new(setup, saver, published, &own_commands).run(&inbox);
        });
        polling.context("cannot start the polling thread")?;
        tokio::spawn(async move {
            while hangup.recv().await.is_some() {
                let _ = reload.try_send(());
            }
        });
        notify(&[NotifyState::Ready]);

        let stop = async {
            tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
        };
        tokio::select! {
            () = server.run(router, stop) => {}
            _ = died => bail!("the polling thread has ended, which is a bug"),
        }
        notify(&[NotifyState::Stopping]);
        // Reads in flight cannot be cancelled, so nothing else is waited for.
        if let Some(writer) = writer {
            let (reply, submitted) = mpsc::channel();
            let _ = commands.send(Command::Stop(reply));
            let _ = submitted.recv_timeout(STOP_PATIENCE);
            if let Err(error) = writer.flush() {
                tracing::warn!("The latest state was not saved: {error}");
            }
        }
        tracing::info!("Stopped");
        Ok(())
    })
}
