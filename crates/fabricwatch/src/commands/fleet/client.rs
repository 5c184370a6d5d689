//! HTTP, with TLS and a password.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, anyhow, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;
use ureq::http::StatusCode;
use ureq::tls::{Certificate, ClientCert, PrivateKey, RootCerts, TlsConfig};

use super::Access;
use super::answer::Failure;

const PASSWORD_VARIABLE: &str = "FABRICWATCH_PASSWORD";
/// Of certificates, a key or a password, in bytes.
const LARGEST_FILE: u64 = 1 << 20;
/// Each connection has two.
const BUFFER: usize = 32 << 10;

pub struct Client {
    agent: ureq::Agent,
    /// The value of the header. It holds the password.
    authorization: Option<String>,
}

pub enum Error {
    /// Any status but 200, with the start of the body.
    Status(u16, Vec<u8>),
    Transport(ureq::Error),
}

impl Client {
    pub fn new(access: &Access, needs_tls: bool) -> Result<Self> {
        let mut config = ureq::Agent::config_builder()
            .user_agent(concat!("fabricwatch/", env!("CARGO_PKG_VERSION")))
            // A cluster's proxy is for reaching the outside, and would see the password.
            .proxy(None)
            // Only the targets that were named are asked, and only they get the password.
            .max_redirects(0)
            .http_status_as_error(false)
            .max_idle_connections(1)
            .input_buffer_size(BUFFER)
            .output_buffer_size(BUFFER);
        if needs_tls {
            config = config.tls_config(tls(access)?);
        }
        Ok(Self { agent: config.build().new_agent(), authorization: authorization(access)? })
    }

    /// The same with its own pool of connections. Threads that share one can wait seconds for its lock.
    pub fn for_one_thread(&self) -> Self {
        Self { agent: self.agent.config().new_agent(), authorization: self.authorization.clone() }
    }

    /// The body, if it comes before `until` and has no more than `limit` bytes.
    pub fn get(
        &self,
        url: &str,
        query: &[(&str, &str)],
        until: Instant,
        limit: u64,
    ) -> Result<Vec<u8>, Error> {
        let left = until.saturating_duration_since(Instant::now());
        if left.is_zero() {
            return Err(Error::Transport(ureq::Error::Timeout(ureq::Timeout::Global)));
        }
        let mut request = self.agent.get(url).query_pairs(query.iter().copied());
        if let Some(authorization) = &self.authorization {
            request = request.header("authorization", authorization);
        }
        let mut response =
            request.config().timeout_global(Some(left)).build().call().map_err(Error::Transport)?;
        let status = response.status().as_u16();
        let body = response.body_mut().with_config();
        match status {
            200 => body.limit(limit).read_to_vec().map_err(Error::Transport),
            _ => Err(Error::Status(status, body.limit(BUFFER as u64).read_to_vec().unwrap_or_default())),
        }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        const RUNNING: &str = "Check that the host is up, that `systemctl status fabricwatch` there shows the daemon \
                               running, and that no firewall closes its port.";
        const TLS: &str = "Give the CA certificate with --ca-file, use the host name that is in the server's \
         certificate, and give --cert-file if it requires a client certificate. If it has no TLS, use \
         http://.";
        let tls = |error: &rustls::Error| match error {
            // rustls's messages include the host or the current time, which would keep hosts from being listed
            // together.
            rustls::Error::InvalidCertificate(problem) => {
                use rustls::CertificateError::*;
                let problem = match problem {
                    UnknownIssuer => "is from an authority that is not trusted".into(),
                    Expired | ExpiredContext { .. } => "has expired".into(),
                    NotValidForName | NotValidForNameContext { .. } => "is for another name".into(),
                    other => format!("is not valid: {other}"),
                };
                Self::new(format!("Its certificate {problem}"), TLS)
            }
            rustls::Error::InvalidMessage(_) => Self::new("It does not speak TLS", TLS),
            other => Self::new(format!("TLS failed: {other}"), TLS),
        };
        match error {
            Error::Status(code, _) => {
                let (meaning, remedy) = match code {
                    300..=399 => {
                        (", a redirect, which is not followed", "Give the final address as the target.")
                    }
                    400 => {
                        (", as a server with TLS answers plain HTTP", "Use --tls or --ca-file, or https://.")
                    }
                    401 | 403 => {
                        (": the user or password is missing or wrong", "Give --user and --password-file.")
                    }
                    503 => (": it is starting, or is stuck", "Try again, then read its log."),
                    _ => ("", "Check the port and the path of the target."),
                };
                let name = StatusCode::from_u16(code).ok().and_then(|status| status.canonical_reason());
                Self::new(format!("HTTP {code} {}{meaning}", name.unwrap_or("status")), remedy)
            }
            Error::Transport(ureq::Error::Timeout(_)) => Self::new(
                "No answer in time",
                "Check that the host is up and that no firewall drops its port, or raise --timeout and --deadline.",
            ),
            Error::Transport(ureq::Error::BodyExceedsLimit(limit)) => Self::new(
                format!("The answer is larger than the limit of {} MiB", limit >> 20),
                "Check the port of the target. With Prometheus, ask for fewer hosts with --selector.",
            ),
            Error::Transport(ureq::Error::Rustls(error)) => tls(&error),
            Error::Transport(ureq::Error::Io(error)) => {
                match (error.get_ref().and_then(|inner| inner.downcast_ref()), error.kind()) {
                    (Some(error), _) => tls(error),
                    (None, ErrorKind::ConnectionRefused) => Self::new("Connection refused", RUNNING),
                    (None, _) => Self::new(format!("No connection: {error}"), RUNNING),
                }
            }
            Error::Transport(ureq::Error::Protocol(_)) => Self::new(
                "The answer is not HTTP",
                "Check the port of the target, and whether it needs --tls.",
            ),
            Error::Transport(other) => Self::new(format!("No connection: {other}"), RUNNING),
        }
    }
}

fn read(flag: &str, path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    // The path is not repeated: it may be the password itself, given by mistake.
    File::open(path)
        .and_then(|file| file.take(LARGEST_FILE + 1).read_to_end(&mut bytes))
        .with_context(|| format!("cannot read the file of {flag}"))?;
    ensure!(bytes.len() as u64 <= LARGEST_FILE, "the file of {flag} is larger than the limit of 1 MiB");
    Ok(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).to_vec())
}

fn authorization(access: &Access) -> Result<Option<String>> {
    let Some(user) = &access.user else { return Ok(None) };
    let where_to = format!("put the password in a file for --password-file, or in ${PASSWORD_VARIABLE}");
    ensure!(!user.contains(':'), "--user takes only the name; {where_to}");
    let saved = match &access.password_file {
        Some(path) => read("--password-file", path)?,
        None => std::env::var_os(PASSWORD_VARIABLE).unwrap_or_default().into_encoded_bytes(),
    };
    ensure!(!saved.contains(&0), "the file of --password-file is not UTF-8 text; save it in that encoding");
    let password = saved.split(|byte| b"\r\n".contains(byte)).next().unwrap_or_default();
    ensure!(!password.is_empty(), "--user has no password; {where_to}");
    Ok(Some(format!("Basic {}", BASE64_STANDARD.encode([user.as_bytes(), b":", password].concat()))))
}

fn certificates(flag: &str, path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let all: Option<Vec<_>> = CertificateDer::pem_slice_iter(&read(flag, path)?).map(Result::ok).collect();
    all.filter(|all| !all.is_empty())
        .with_context(|| format!("the file of {flag} holds no certificate as PEM"))
}

fn tls(access: &Access) -> Result<TlsConfig> {
    #[allow(deprecated, reason = "ring is what the daemon's own TLS uses")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let for_ureq = |all: &[CertificateDer]| -> Vec<_> {
        all.iter().map(|der| Certificate::from_der(der).to_owned()).collect()
    };
    let roots = match &access.ca_file {
        Some(path) => certificates("--ca-file", path)?,
        None => rustls_native_certs::load_native_certs().certs,
    };
    let mut identity = None;
    if let Some(path) = &access.cert_file {
        let chain = certificates("--cert-file", path)?;
        let (flag, path) =
            access.key_file.as_ref().map_or(("--cert-file", path), |path| ("--key-file", path));
        let pem = read(flag, path)?;
        let no_key = || anyhow!("the file of {flag} holds no private key as PEM, without a passphrase");
        // ureq would panic at a key that does not fit.
        CertifiedKey::from_der(
            chain.clone(),
            PrivateKeyDer::from_pem_slice(&pem).map_err(|_| no_key())?,
            &provider,
        )
        .context("the client certificate cannot be used with this key")?;
        let key = PrivateKey::from_pem(&pem).map_err(|_| no_key())?;
        identity = Some(ClientCert::new_with_certs(&for_ureq(&chain), key));
    }
    Ok(TlsConfig::builder()
        .unversioned_rustls_crypto_provider(provider)
        .root_certs(RootCerts::new_with_certs(&for_ureq(&roots)))
        .client_cert(identity)
        .build())
}
