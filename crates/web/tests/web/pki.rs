//! Certificates, and clients that use them.

use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair};
use rustls::pki_types::PrivateKeyDer;
use rustls::{ClientConfig, RootCertStore, SupportedProtocolVersion};

pub struct Identity {
    pub certificate: rcgen::Certificate,
    pub key: KeyPair,
    params: CertificateParams,
}

pub fn named(name: &str) -> CertificateParams {
    let mut params = CertificateParams::new([name.to_owned()]).unwrap();
    params.distinguished_name.push(DnType::CommonName, name);
    params
}

pub fn expired(name: &str) -> CertificateParams {
    let mut params = named(name);
    params.not_after = rcgen::date_time_ymd(2001, 1, 1);
    params
}

impl Identity {
    pub fn authority(mut params: CertificateParams) -> Self {
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let key = KeyPair::generate().unwrap();
        Self { certificate: params.self_signed(&key).unwrap(), key, params }
    }

    pub fn issue(&self, params: CertificateParams) -> Self {
        let key = KeyPair::generate().unwrap();
        let certificate = params.signed_by(&key, &Issuer::from_params(&self.params, &self.key)).unwrap();
        Self { certificate, key, params }
    }

    /// A client that trusts this authority.
    pub fn client(&self, own: Option<&Self>) -> Arc<ClientConfig> {
        self.client_of(rustls::ALL_VERSIONS, own)
    }

    pub fn client_of(
        &self,
        versions: &[&'static SupportedProtocolVersion],
        own: Option<&Self>,
    ) -> Arc<ClientConfig> {
        let mut roots = RootCertStore::empty();
        roots.add(self.certificate.der().clone()).unwrap();
        #[allow(deprecated, reason = "the server's provider")]
        let builder = ClientConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
        let builder = builder.with_protocol_versions(versions).unwrap().with_root_certificates(roots);
        let Some(own) = own else { return builder.with_no_client_auth().into() };
        let key = PrivateKeyDer::try_from(own.key.serialize_der()).unwrap();
        builder.with_client_auth_cert(vec![own.certificate.der().clone()], key).unwrap().into()
    }
}
