//! What an operator types.

use fabricwatch_model::{Finding, Report};

use super::{Guest, User};

impl Guest {
    /// The report of `fabricwatch check`, whose exit code must match it.
    #[track_caller]
    pub fn check(&self, user: User) -> Report {
        let outcome = self.try_sh(user, "fabricwatch check --format json");
        let report: Report = serde_json::from_str(&outcome.stdout).expect("check prints a report");
        assert_eq!(outcome.code, Some(report.status.code().into()));
        report
    }

    /// Runs, as root, the command in a finding's remedy that starts with these words.
    #[track_caller]
    pub fn follow_remedy(&self, finding: &Finding, start: &str) -> String {
        let mut commands = finding.remedy.split('`').skip(1).step_by(2);
        let command = commands.find(|command| command.starts_with(start));
        self.sh(command.unwrap_or_else(|| panic!("no `{start}...` in: {}", finding.remedy)))
    }
}
