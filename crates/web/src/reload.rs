//! Follows the web configuration file and its certificates.
//!
//! One thread reads them on a timer. A client can neither cause a read nor wait for one, so files on a server that
//! has hung delay no request.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use crate::Error;
use crate::config::Config;
use crate::policy::Policy;

const PERIOD: Duration = Duration::from_secs(2);

/// Keeps the last good web configuration.
#[derive(Default)]
pub struct Reloader {
    policy: Mutex<Arc<Policy>>,
    file: Option<Mutex<File>>,
}

struct File {
    path: PathBuf,
    /// The last reading, good or bad, so that each change is judged and logged once.
    seen: Result<Config, String>,
}

impl Reloader {
    pub(crate) fn open(path: &Path) -> Result<Self, Error> {
        let seen = Config::read(path);
        let policy = validate(&seen).map_err(|reason| Error::Config { path: path.into(), reason })?;
        let file = File { path: path.into(), seen };
        Ok(Self { policy: Mutex::new(policy.into()), file: Some(file.into()) })
    }

    /// Opens the file, and reloads it for as long as the result is held.
    pub(crate) fn follow(path: &Path) -> Result<Arc<Self>, Error> {
        let reloader = Arc::new(Self::open(path)?);
        let followed = Arc::downgrade(&reloader);
        let thread = std::thread::Builder::new().name("web-config".into());
        thread.spawn(move || reload_until_dropped(&followed)).map_err(|error| Error::Config {
            path: path.into(),
            reason: format!("cannot start the thread that reloads it: {error}"),
        })?;
        Ok(reloader)
    }

    pub(crate) fn policy(&self) -> Arc<Policy> {
        self.policy.lock().unwrap().clone()
    }

    /// Reads the files now, and puts them in force if they have changed and are good.
    pub fn reload(&self) {
        let Some(file) = &self.file else { return };
        let mut file = file.lock().unwrap();
        let reading = Config::read(&file.path);
        if reading == file.seen {
            return;
        }
        file.seen = reading;
        // A half-written file is often valid, and would let everyone in. So a reload never removes a protection.
        let next = validate(&file.seen).and_then(|next| match self.policy().protection_lost_in(&next) {
            Some(protection) => Err(format!("turning off {protection} takes a restart")),
            None => Ok(next),
        });
        let path = file.path.display();
        match next {
            Ok(next) => {
                *self.policy.lock().unwrap() = next.into();
                tracing::info!("reloaded the web configuration {path}");
            }
            Err(reason) => tracing::error!("keeping the last good web configuration: {path}: {reason}"),
        }
    }
}

fn reload_until_dropped(reloader: &Weak<Reloader>) {
    loop {
        std::thread::sleep(PERIOD);
        let Some(reloader) = reloader.upgrade() else { return };
        reloader.reload();
    }
}

fn validate(reading: &Result<Config, String>) -> Result<Policy, String> {
    Policy::new(reading.as_ref()?)
}
