//! The list of peers, with its files read and its names looked up.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use fabricwatch_model::snapshot::CollectorHealth;
use fabricwatch_model::{Reading, Snapshot};
use fabricwatch_probe::peers::{self, Resolved};

use crate::Reader;
use crate::schedule::{Context, Period, Source, Target};

/// A longer list is looked up less often: every host asks for every name.
const SHORT_LIST: usize = 256;
const LONG_LIST_LIFETIME: Duration = Duration::from_secs(900);

#[derive(Clone)]
pub(crate) struct Members {
    pub list: Arc<Resolved>,
    /// Why the list could not be refreshed, if the previous one is still in use.
    trouble: Option<String>,
}

#[derive(Default)]
pub(crate) struct MemberSource {
    /// The entries, when they were read, and what they came to.
    last: Option<(Vec<String>, Duration, Arc<Resolved>)>,
}

impl Source for MemberSource {
    type Data = Members;
    type Trigger = Vec<String>;
    const NAME: &'static str = "probe_peers";
    const PERIOD: Period = Period::Configured(|_| Duration::from_secs(60));
    const WAITS_FOR: &'static str = "a file system or the name service";
    const BACKGROUND: Option<fn(&Vec<String>) -> Duration> = Some(|_| Duration::from_secs(180));

    fn targets(_: &Snapshot, context: &Context) -> Vec<Target<Vec<String>>> {
        let settings = super::settings(context).filter(|_| context.host.is_kernel());
        settings.map(|settings| Target::host(settings.peers.clone())).unwrap_or_default()
    }

    fn read(&mut self, reader: &mut Reader, _: &str, entries: &Vec<String>) -> Reading<Members> {
        let last = self.last.clone().filter(|(before, ..)| before == entries);
        let (list, trouble) = match last {
            Some((_, at, list))
                if list.members.len() > SHORT_LIST && reader.now() < at + LONG_LIST_LIFETIME =>
            {
                (list, None)
            }
            last => match (peers::resolve(entries), last.map(|(.., list)| list)) {
                (Ok(list), before) => {
                    let list = Arc::new(with_known_addresses(list, before.as_deref()));
                    self.last = Some((entries.clone(), reader.now(), list.clone()));
                    (list, None)
                }
                (Err(error), Some(list)) => (list, Some(format!("{error}; the peers stay as they were"))),
                (Err(error), None) => return Reading::failed(format!("probe.peers: {error}")),
            },
        };
        Reading::Present(Members { list, trouble })
    }

    fn attach(snapshot: &mut Snapshot, _: &Context) {
        let sample = snapshot.samples.get::<Members>("");
        let outcome = match sample.get() {
            Some(Members { trouble: Some(trouble), .. }) => Reading::failed(trouble.clone()),
            Some(members) if !members.list.missing.is_empty() => Reading::absent(missing(&members.list)),
            _ => return,
        };
        snapshot.collectors.push(CollectorHealth {
            collector: Self::NAME,
            target: "list".into(),
            outcome,
            optional: false,
            duration: Duration::ZERO,
            age: Some(snapshot.now.saturating_sub(sample.at)),
        });
    }

    /// Keep the last good list: it is not a cache.
    fn forget(&mut self) {}
}

pub(super) fn missing(list: &Resolved) -> String {
    let others = match list.missing.len().saturating_sub(3) {
        0 => String::new(),
        more => format!(" and {more} more"),
    };
    let first = &list.missing[..list.missing.len().min(3)];
    format!("no address that other hosts could use was found for {}{others}", first.join(", "))
}

/// A name server that is down must not empty the mesh.
fn with_known_addresses(mut list: Resolved, before: Option<&Resolved>) -> Resolved {
    let missing: HashSet<_> = list.missing.iter().collect();
    let found_none = list.members.is_empty() && !missing.is_empty();
    let known = before.into_iter().flat_map(|before| &before.members);
    list.members.extend(known.filter(|member| found_none || missing.contains(&member.name)).cloned());
    list.members.sort_by_key(|member| member.address);
    list.members.dedup_by_key(|member| member.address);
    list
}

#[cfg(test)]
mod tests {
    use fabricwatch_model::probe::Member;

    use super::*;

    #[test]
    fn a_name_that_stops_resolving_keeps_its_address_and_one_that_is_unlisted_goes() {
        let member = |n: u8| Member { address: [192, 0, 2, n].into(), name: format!("n{n}") };
        let before = Resolved { members: vec![member(1), member(2), member(3)], missing: Vec::new() };
        let now = Resolved { members: vec![member(2)], missing: vec!["n1".into()] };
        assert_eq!(with_known_addresses(now, Some(&before)).members, [member(1), member(2)]);
    }
}
