//! What the server of each RDMA mount says to an empty call. A capture or a simulated host has that in a file.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::time::Duration;

use fabricwatch_model::probe::ServerAnswer;
use fabricwatch_model::{Reading, Reason, ReasonKind, Snapshot};
use fabricwatch_probe::nfs::{Question, ask_in_child};
use fabricwatch_wire::REPLIES;

use crate::schedule::{Context, Period, Source, Target};
use crate::{Reader, query};

/// Each takes a process for a moment.
const MOST_SERVERS: usize = 64;

/// Where a tree has the [`ServerAnswer`] of a listener such as `10.0.0.1:20049`, as JSON.
pub fn recorded_answer(listener: &str) -> String {
    format!("{REPLIES}/nfs_servers/{listener}")
}

#[derive(Default)]
pub(crate) struct AnswerSource;

impl Source for AnswerSource {
    type Data = ServerAnswer;
    type Trigger = Question;
    const NAME: &'static str = "nfs_servers";
    const PERIOD: Period = Period::Slow;
    const WAITS_FOR: &'static str = "the process that asks the server";
    const BACKGROUND: Option<fn(&Question) -> Duration> = Some(|_| Duration::from_secs(30));

    fn targets(snapshot: &Snapshot, context: &Context) -> Vec<Target<Question>> {
        if !context.probe.as_ref().is_some_and(|settings| settings.nfs_servers) {
            return Vec::new();
        }
        // The version of a mount, so that the server has nothing to complain of in its log.
        let versions = snapshot.mounts().iter().filter_map(|mount| {
            Some((mount.rdma_listener()?, if mount.version.starts_with('3') { 3 } else { 4 }))
        });
        let target = |(place, (listener, nfs_version)): (usize, (SocketAddr, u32))| {
            let question = query::if_turned_on(context.options.roce.verbs).and_then(|()| match place {
                ..MOST_SERVERS => {
                    Reading::Present(Question { listener, nfs_version, excluded: snapshot.excluded.clone() })
                }
                _ => Reading::absent(Reason::new(
                    ReasonKind::TooLarge,
                    format!("only {MOST_SERVERS} servers are asked"),
                )),
            });
            Target::provided(listener.to_string(), question)
        };
        BTreeMap::from_iter(versions).into_iter().enumerate().map(target).collect()
    }

    fn read(&mut self, reader: &mut Reader, listener: &str, question: &Question) -> Reading<ServerAnswer> {
        if !reader.host().is_kernel() {
            let json = reader
                .file(&recorded_answer(listener), 4096)
                .absent_means("no answer of this server is recorded");
            return json.and_then(|json| match serde_json::from_slice(&json) {
                Ok(answer) => Reading::Present(answer),
                Err(error) => Reading::failed(format!("the recorded answer is damaged: {error}")),
            });
        }
        match ask_in_child(question) {
            Ok(Some(answer)) => Reading::Present(answer),
            Ok(None) => Reading::absent("the route to its server leaves by a device that is not watched"),
            Err(error) => Reading::failed(format!("cannot ask its server: {error}")),
        }
    }
}
