//! The daemon's side of `accept`, `clear` and `maintenance`, and who asked for them.

use fabricwatch_checks::{Amendment, Engine, Outcome, Refusal};
use fabricwatch_model::{Report, Snapshot};
use serde::{Deserialize, Serialize};

/// An amendment, with who wants it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Order {
    pub amendment: Amendment,
    pub dry_run: bool,
    /// Never taken from a request: the daemon asks the kernel who sent that.
    #[serde(skip)]
    pub uid: u32,
    /// What the command's environment says.
    pub sudo_user: Option<String>,
}

/// What was done, or why not.
pub type Answer = Result<Outcome, String>;

impl Order {
    pub fn new(amendment: Amendment, dry_run: bool) -> Self {
        Self {
            amendment,
            dry_run,
            uid: rustix::process::geteuid().as_raw(),
            sudo_user: std::env::var("SUDO_USER").ok().filter(|name| !name.is_empty()),
        }
    }

    /// Such as `root (uid 0, sudo from alice)`.
    pub fn user(&self) -> String {
        let uid = self.uid.to_string();
        let accounts = std::fs::read_to_string("/etc/passwd").unwrap_or_default();
        let account = accounts.lines().find(|line| line.split(':').nth(2) == Some(&uid));
        let name = account.and_then(|line| line.split(':').next()).unwrap_or("a user");
        let sudo = self.sudo_user.as_ref().map(|name| format!(", sudo from {name:.64}"));
        format!("{name} (uid {uid}{})", sudo.unwrap_or_default())
    }

    /// Takes the place of [`Engine::judge`] in one poll.
    pub(super) fn carry_out(&self, engine: &mut Engine, snapshot: &Snapshot) -> (Answer, Report) {
        let (result, report) = if self.dry_run {
            let report = engine.judge(snapshot);
            (engine.rehearse(snapshot, &self.amendment), report)
        } else {
            engine.amend(snapshot, &self.amendment, &self.user())
        };
        (result.map_err(explain), report)
    }
}

pub fn explain(refusal: Refusal) -> String {
    match refusal {
        Refusal::UnknownSubject(name) => {
            format!("nothing is known about {name}; `fabricwatch check -v` shows the subjects")
        }
        Refusal::SharedName(name, guids) => {
            format!("several switches are named {name}; give the GUID of one: {}", guids.join(", "))
        }
        Refusal::Maintenance(reason) => reason,
        Refusal::NothingToUndo => {
            "there is nothing to undo: no `accept` has changed anything, or the last one has already been undone"
                .into()
        }
    }
}
