//! `ping --nfs`: whether a server's RDMA listener answers.

use fabricwatch_model::ping::{Ping, Step};
use fabricwatch_model::probe::ServerAnswer;
use fabricwatch_model::{Status, text};

use super::{Request, approach};
use crate::connection::ANSWER_TIMEOUT;

/// A server that lacks this version says so, which is an answer too.
const NFS_VERSION: u32 = 4;

/// One connection to `request.port`, and one call.
pub fn nfs(host: &str, request: &Request) -> Ping {
    let mut ping = Ping::new(host);
    let Some(connection) = approach(&mut ping, request) else { return ping };
    let port = request.port;
    let (step, summary, remedy) = match crate::nfs::call(connection, NFS_VERSION) {
        Err(error) => return Ping { summary: format!("cannot try: {error}"), ..ping },
        Ok(ServerAnswer::Answered { round_trip }) => {
            let milliseconds = round_trip.as_secs_f64() * 1e3;
            let summary = format!("its NFS server answers over RDMA on port {port}, in {milliseconds:.2} ms");
            return Ping { status: Status::Ok, summary, ..ping };
        }
        Ok(ServerAnswer::Refused) => (
            Step::Listener,
            format!("the path works, but it refuses RDMA connections on port {port}"),
            format!(
                "On the server, `cat /proc/fs/nfsd/portlist` must list rdma. Add it with `echo 'rdma {port}' > \
                 /proc/fs/nfsd/portlist`, and keep it with rdma=y under [nfsd] in /etc/nfs.conf."
            ),
        ),
        Ok(ServerAnswer::NoReply) => (
            Step::Listener,
            format!("port {port} took the connection, but gave no NFS reply within {}", text::span(ANSWER_TIMEOUT)),
            "On the server, look at the load and at the number of nfsd threads, and check that the listener is nfsd's."
                .into(),
        ),
        Ok(ServerAnswer::Silent | ServerAnswer::Unresolved) => (
            Step::NoAnswer,
            "the address resolves, but a connection over RDMA got no answer".into(),
            format!("`fabricwatch ping {}` tests the path alone, and says what to try.", text::shell_operand(host)),
        ),
    };
    Ping { status: Status::Critical, failed_step: Some(step), summary, remedy: Some(remedy), ..ping }
}
