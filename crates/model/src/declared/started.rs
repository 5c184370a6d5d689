//! The interfaces that the host's profiles start at boot, whether or not they exist.

use super::Matcher;
use crate::Source;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InterfaceKind {
    Ipoib,
    Ethernet,
    Bond,
    /// A bridge, a VLAN or a tunnel, or nothing says what it is.
    Other,
}

impl InterfaceKind {
    /// Guesses the kind from how the kernel, udev and Red Hat's rules (`mlx5_ib0`) name interfaces. `name` can be a
    /// pattern.
    pub(super) fn of_name(name: &str) -> Self {
        let numbered = |rest: &str| rest.starts_with(|c: char| c.is_ascii_digit() || "*?[".contains(c));
        let is = |prefix: &str, name: &str| name.strip_prefix(prefix).is_some_and(numbered);
        let ipoib =
            |part: &str| ["ib", "ibp", "ibP", "ibs", "ibo", "ibd"].iter().any(|prefix| is(prefix, part));
        if name.split('_').any(ipoib) {
            Self::Ipoib
        } else if name.contains('.') {
            Self::Other
        } else if is("bond", name) {
            Self::Bond
        } else if name.starts_with("en") || is("eth", name) || is("em", name) {
            Self::Ethernet
        } else {
            Self::Other
        }
    }
}

/// What one profile starts.
#[derive(Clone, Debug, PartialEq)]
pub struct StartedInterface {
    /// As the profile has it: usually a name, and otherwise a pattern or a hardware address.
    pub name: String,
    pub kind: InterfaceKind,
    pub source: Source,
    /// Whether the profile gives it a static address.
    pub addressed: bool,
    pub(super) matcher: Matcher,
}

impl StartedInterface {
    /// Whether the profile gives names, without wildcards.
    pub fn is_named(&self) -> bool {
        self.matcher.is_literal()
    }

    /// Whether this interface can be the one that is meant. Without its address, only the name decides.
    pub fn fits(&self, name: &str, address: Option<&str>) -> bool {
        self.matcher.may_match(name, address)
    }
}
