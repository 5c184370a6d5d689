//! `serve`. One thread polls and publishes; the main thread serves what was last published.

pub mod control;
mod keeper;
mod poller;
mod published;
mod routes;
mod schedule;

use std::path::Path;
use std::sync::mpsc;

use anyhow::{Context, Result, bail};
use fabricwatch_export::DaemonStats;
use sd_notify::NotifyState;
use tokio::signal::unix::{SignalKind, signal};

use self::poller::{Order, Poller};
use self::published::Latest;
use crate::setup::Setup;

pub fn initial_stats(setup: &Setup) -> DaemonStats {
    DaemonStats {
        version: env!("CARGO_PKG_VERSION"),
        interval: setup.interval(),
        config_ok: true,
        ..DaemonStats::default()
    }
}

/// Tells systemd, if it is listening.
fn notify(states: &[NotifyState]) {
    let _ = sd_notify::notify(false, states);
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

        let (latest, (orders, inbox)) = (Latest::default(), mpsc::channel());
        control::listen(&setup, &latest, &orders);
        let poller = Poller::new(setup, latest.clone(), &orders);
        let saved = poller.saved();
        let (alive, died) = tokio::sync::oneshot::channel::<()>();
        let polling = std::thread::Builder::new().name("poll".into()).spawn(move || {
            let _alive = alive;
            poller.run(&inbox);
        });
        polling.context("cannot start the polling thread")?;
        tokio::spawn(async move {
            while hangup.recv().await.is_some() && orders.send(Order::Reload).is_ok() {}
        });
        notify(&[NotifyState::Ready]);

        let stop = async {
            tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
        };
        tokio::select! {
            () = server.run(routes::router(latest), stop) => {}
            _ = died => bail!("the polling thread has ended, which is a bug"),
        }
        notify(&[NotifyState::Stopping]);
        // Reads in flight cannot be cancelled, so nothing else is waited for.
        let _ = saved.wait();
        tracing::info!("Stopped");
        Ok(())
    })
}
