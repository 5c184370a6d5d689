//! Follows the web configuration file and its certificates.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Mutex, watch};

use crate::Error;
use crate::config::Config;
use crate::policy::Policy;

/// How long a request waits for the files, which may be on a server that has hung.
const PATIENCE: Duration = Duration::from_millis(500);

pub struct Reloader {
    policy: watch::Sender<Arc<Policy>>,
    source: Option<Arc<Mutex<Source>>>,
}

struct Source {
    path: PathBuf,
    /// The last reading, good or bad, so that each change is judged and logged once.
    seen: Result<Config, String>,
}

impl Reloader {
    pub fn open(path: Option<&Path>) -> Result<Self, Error> {
        let Some(path) = path else { return Ok(Self { policy: watch::Sender::default(), source: None }) };
        let seen = Config::read(path);
        let policy = validate(&seen).map_err(|reason| Error::Config { path: path.into(), reason })?;
        let source = Source { path: path.into(), seen };
        Ok(Self { policy: watch::Sender::new(policy.into()), source: Some(Arc::new(source.into())) })
    }

    pub fn last_good(&self) -> Arc<Policy> {
        self.policy.borrow().clone()
    }

    /// Reads the files again, unless a reading is under way. Nothing runs while nobody asks.
    pub async fn current(&self) -> Arc<Policy> {
        if let Some(mut source) = self.source.clone().and_then(|source| source.try_lock_owned().ok()) {
            let policy = self.policy.clone();
            let reading = crate::detached("web-config", move || source.refresh(&policy));
            let _ = tokio::time::timeout(PATIENCE, reading).await;
        }
        self.last_good()
    }
}

fn validate(reading: &Result<Config, String>) -> Result<Policy, String> {
    Policy::new(reading.as_ref()?)
}

impl Source {
    fn refresh(&mut self, policy: &watch::Sender<Arc<Policy>>) {
        let reading = Config::read(&self.path);
        if reading == self.seen {
            return;
        }
        self.seen = reading;
        // A file that is caught half written is often valid, and says to let everyone in.
        let next = validate(&self.seen).and_then(|next| match policy.borrow().protection_lost_in(&next) {
            Some(protection) => Err(format!("turning off {protection} takes a restart")),
            None => Ok(next),
        });
        let path = self.path.display();
        match next {
            Ok(next) => {
                policy.send_replace(next.into());
                tracing::info!("reloaded the web configuration {path}");
            }
            Err(reason) => tracing::error!("keeping the last good web configuration: {path}: {reason}"),
        }
    }
}
