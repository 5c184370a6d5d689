//! Which client certificates are let in.

use std::net::IpAddr;
use std::sync::Arc;

use rustls::client::danger::HandshakeSignatureValid;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::{CertificateDer, UnixTime};
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::{
    CertificateError, DigitallySignedStruct, DistinguishedName, Error, RootCertStore, SignatureScheme,
};
use x509_cert::der::Decode;
use x509_cert::der::oid::db::rfc5280::ID_KP_CLIENT_AUTH;
use x509_cert::ext::pkix::name::GeneralName;
use x509_cert::ext::pkix::{ExtendedKeyUsage, SubjectAltName};
use x509_cert::{Certificate, TbsCertificate};

use crate::config::TlsSection;
use crate::tls::{certificates, choose};

#[derive(Debug)]
pub struct ClientVerifier {
    pub required: bool,
    pub allowed_names: Vec<String>,
    authorities: Vec<CertificateDer<'static>>,
    chains: Arc<dyn ClientCertVerifier>,
}

impl ClientVerifier {
    /// None if clients are not asked for a certificate.
    pub fn new(section: &TlsSection, provider: &Arc<CryptoProvider>) -> Result<Option<Self>, String> {
        // The toolkit's other types take any certificate unverified, and so authenticate nobody.
        let types = [
            ("RequireAndVerifyClientCert", Some(true)),
            ("VerifyClientCertIfGiven", Some(false)),
            ("NoClientCert", None),
        ];
        let name = section.client_auth_type.as_deref().unwrap_or("NoClientCert");
        let allowed_names = section.client_allowed_sans.clone();
        let Some(required) = choose("client_auth_type", name, &types)? else {
            if section.client_ca.is_some() || !allowed_names.is_empty() {
                return Err("client_ca and client_allowed_sans do nothing without a client_auth_type".into());
            }
            return Ok(None);
        };
        let authorities = certificates("client_ca", section.client_ca.as_deref())?;
        let mut roots = RootCertStore::empty();
        for authority in &authorities {
            roots.add(authority.clone()).map_err(|error| format!("client_ca: {error}"))?;
        }
        let chains = WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone())
            .build()
            .map_err(|error| format!("client_ca: {error}"))?;
        // A client with no certificate has no allowed name.
        Ok(Some(Self { required: required || !allowed_names.is_empty(), allowed_names, authorities, chains }))
    }

    /// Verifies the chain from the handshake again, because it may have expired or lost our trust since.
    pub fn admits(&self, chain: &[CertificateDer<'_>]) -> bool {
        match chain {
            [] => !self.required,
            [own, issuers @ ..] => self.verify_client_cert(own, issuers, UnixTime::now()).is_ok(),
        }
    }
}

fn usable_by_a_client(certificate: &TbsCertificate, now: UnixTime) -> bool {
    let validity = certificate.validity;
    let [from, until] =
        [validity.not_before, validity.not_after].map(|time| time.to_unix_duration().as_secs());
    let usage = certificate.get::<ExtendedKeyUsage>();
    (from..=until).contains(&now.as_secs())
        && usage.is_ok_and(|usage| usage.is_none_or(|(_, usage)| usage.0.contains(&ID_KP_CLIENT_AUTH)))
}

fn has_name(certificate: &TbsCertificate, wanted: &str) -> bool {
    let Ok(Some((_, SubjectAltName(names)))) = certificate.get() else { return false };
    names.iter().any(|name| match name {
        GeneralName::DnsName(text)
        | GeneralName::Rfc822Name(text)
        | GeneralName::UniformResourceIdentifier(text) => text.as_str() == wanted,
        GeneralName::IpAddress(_) => wanted.parse::<IpAddr>().is_ok_and(|ip| *name == ip.into()),
        _ => false,
    })
}

impl ClientCertVerifier for ClientVerifier {
    fn verify_client_cert(
        &self,
        own: &CertificateDer<'_>,
        issuers: &[CertificateDer<'_>],
        now: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        let parsed = Certificate::from_der(own).map(|certificate| certificate.tbs_certificate).ok();
        // Go trusts a certificate that is itself in the CA file. That is how one from `openssl req -x509`
        // is used, which webpki refuses for being a CA.
        let listed = self.authorities.iter().any(|authority| authority == own);
        if !(listed && parsed.as_ref().is_some_and(|own| usable_by_a_client(own, now))) {
            self.chains.verify_client_cert(own, issuers, now)?;
        }
        let named = |name: &String| parsed.as_ref().is_some_and(|own| has_name(own, name));
        if !self.allowed_names.is_empty() && !self.allowed_names.iter().any(named) {
            return Err(CertificateError::NotValidForName.into());
        }
        Ok(ClientCertVerified::assertion())
    }

    fn client_auth_mandatory(&self) -> bool {
        self.required
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        self.chains.root_hint_subjects()
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.chains.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.chains.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.chains.supported_verify_schemes()
    }
}
