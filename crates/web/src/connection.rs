//! One connection: the TLS handshake, and the authentication and rate limit that apply before every route.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use axum::body::{Body, HttpBody};
use axum::extract::Request;
use axum::http::header::{AUTHORIZATION, CONNECTION, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use rustls::pki_types::CertificateDer;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::TlsAcceptor;
use tower_service::Service;

use crate::complaints::{Complaint, Complaints};
use crate::password::Checker;
use crate::policy::Policy;
use crate::reload::Reloader;
use crate::table::{Slot, Stage};
use crate::unsent::{PIECE_BYTES, Unsent};

const MAX_HEADER_BYTES: usize = 16 << 10;
const TLS_HANDSHAKE_RECORD: u8 = 22;
/// Slows a client that guesses passwords faster than `rate_limit` allows.
const GUESSING_PAUSE: Duration = Duration::from_secs(1);

/// What all connections share.
pub struct ServerState {
    router: Router,
    reloader: Arc<Reloader>,
    passwords: Checker,
    unsent: Unsent,
    pub complaints: Complaints,
}

impl ServerState {
    pub fn new(router: Router, reloader: Arc<Reloader>) -> Self {
        Self {
            router,
            reloader,
            passwords: Checker::default(),
            unsent: Unsent::default(),
            complaints: Complaints::default(),
        }
    }
}

struct Connection {
    server: Arc<ServerState>,
    slot: Arc<Slot>,
    opened_under: Arc<Policy>,
    /// The client's chain, perhaps empty. None without TLS.
    certificates: Option<Vec<CertificateDer<'static>>>,
}

pub async fn serve(stream: TcpStream, slot: Arc<Slot>, server: Arc<ServerState>) {
    // Wait for the first byte before allocating buffers, so that silent clients cost little.
    let mut first = [0];
    let Ok(1) = stream.peek(&mut first).await else { return };
    slot.reach(Stage::Asking);
    let opened_under = server.reloader.policy();
    let tls = opened_under.tls.as_ref().filter(|_| first == [TLS_HANDSHAKE_RECORD]);
    let acceptor = tls.map(|tls| TlsAcceptor::from(tls.config.clone()));
    let mut connection = Connection { server, slot, opened_under, certificates: None };
    let Some(acceptor) = acceptor else { return Box::pin(connection.speak_http(stream)).await };
    match Box::pin(acceptor.accept(stream)).await {
        Ok(stream) => {
            connection.certificates =
                Some(stream.get_ref().1.peer_certificates().unwrap_or_default().to_vec());
            Box::pin(connection.speak_http(stream)).await;
        }
        Err(error) => connection.complain(Complaint::Handshake, &format!("TLS handshake failed: {error}")),
    }
}

impl Connection {
    async fn speak_http(&self, stream: impl AsyncRead + AsyncWrite + Unpin) {
        let service = hyper::service::service_fn(|request| self.answer(request));
        let mut http = hyper::server::conn::http1::Builder::new();
        http.max_buf_size(MAX_HEADER_BYTES).half_close(true);
        if let Err(error) = http.serve_connection(TokioIo::new(stream), service).await {
            tracing::debug!("client {}: {error}", self.slot.peer);
        }
    }

    async fn answer(&self, request: Request<Incoming>) -> Result<Response, Infallible> {
        self.slot.request_began();
        let policy = self.server.reloader.policy();
        let refusal = self.refusal(&policy, request.headers().get(AUTHORIZATION)).await;
        // Close the connection if the configuration has changed, so that the client's next request gets the new
        // certificate.
        let close = refusal.is_some() || !Arc::ptr_eq(&policy, &self.opened_under);
        let mut response = match refusal {
            Some(refusal) => refusal,
            None => {
                self.slot.reach(Stage::Admitted);
                let response = self.server.router.clone().call(request).await?;
                self.within_memory(response).await
            }
        };
        response.headers_mut().extend(policy.headers.clone());
        if close {
            response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
        }
        Ok(response)
    }

    async fn within_memory(&self, response: Response) -> Response {
        if response.body().size_hint().exact().is_none_or(|bytes| bytes <= PIECE_BYTES as u64) {
            return response;
        }
        let (head, body) = response.into_parts();
        let Ok(bytes) = axum::body::to_bytes(body, usize::MAX).await else {
            return StatusCode::INTERNAL_SERVER_ERROR.into_response();
        };
        let sending = self.server.unsent.add(bytes, self.slot.clone());
        for peer in self.server.unsent.trim() {
            let message = format_args!("dropped client {peer}: it does not read its answer");
            self.server.complaints.log(Complaint::NotReading, message);
        }
        Response::from_parts(head, Body::new(sending))
    }

    async fn refusal(&self, policy: &Policy, authorization: Option<&HeaderValue>) -> Option<Response> {
        if let Some(tls) = &policy.tls {
            let Some(chain) = &self.certificates else {
                return Some((StatusCode::BAD_REQUEST, "This port speaks HTTPS.\n").into_response());
            };
            if tls.clients.as_ref().is_some_and(|clients| !clients.admits(chain)) {
                return Some(
                    (StatusCode::FORBIDDEN, "A valid client certificate is required.\n").into_response(),
                );
            }
        }
        if let Some(users) = &policy.users
            && !self.server.passwords.admits(users, authorization, &self.slot.peer_lock).await
        {
            // A browser always asks without a password first.
            if authorization.is_some() {
                self.complain(Complaint::Password, "wrong user or password");
                if policy.refusal_rate.as_ref().is_some_and(|rate| !rate.admits(Instant::now())) {
                    tokio::time::sleep(GUESSING_PAUSE).await;
                    return Some(self.too_many_requests());
                }
            }
            let challenge = [(WWW_AUTHENTICATE, "Basic realm=\"fabricwatch\"")];
            return Some((StatusCode::UNAUTHORIZED, challenge, "Unauthorized.\n").into_response());
        }
        let is_too_soon = policy.rate.as_ref().is_some_and(|rate| !rate.admits(Instant::now()));
        is_too_soon.then(|| self.too_many_requests())
    }

    fn too_many_requests(&self) -> Response {
        self.complain(Complaint::Rate, "more requests than rate_limit allows");
        (StatusCode::TOO_MANY_REQUESTS, "Too many requests.\n").into_response()
    }

    fn complain(&self, kind: Complaint, reason: &str) {
        self.server.complaints.log(kind, format_args!("refused client {}: {reason}", self.slot.peer));
    }
}
