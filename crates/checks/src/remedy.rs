//! Our own commands, as remedies quote them.

use fabricwatch_model::text;

/// The command that makes a deliberate change the baseline.
pub fn accept(subject: &str) -> String {
    format!("`fabricwatch accept {}`", text::shell_subject(subject))
}

/// The command that forgets the errors behind a fault, and lowers no baseline.
pub fn clear(subject: &str) -> String {
    format!("`fabricwatch clear {}`", text::shell_subject(subject))
}
