//! Checking the certificate of a Postgres server as far as `sslmode` asks.

use std::sync::{Arc, OnceLock};

use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{CryptoProvider, verify_tls12_signature, verify_tls13_signature_with_raw_key};
use rustls::pki_types::{
    CertificateDer, CertificateRevocationListDer, ServerName, SubjectPublicKeyInfoDer, UnixTime,
};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use x509_cert::Certificate;
use x509_cert::der::oid::db::rfc4519::COMMON_NAME;
use x509_cert::der::{Decode, Encode};
use x509_cert::ext::pkix::SubjectAltName;
use x509_cert::ext::pkix::name::GeneralName;

#[derive(Debug)]
pub(super) struct Verifier {
    /// If false, any certificate is accepted, and TLS protects only against passive eavesdropping.
    pub is_enabled: bool,
    /// Whether a certificate from `authorities` must name the host. A certificate from the system's
    /// authorities always must, since anyone can get one.
    pub checks_name: bool,
    pub authorities: Option<Authorities>,
    pub provider: Arc<CryptoProvider>,
}

/// The authorities in `sslrootcert`.
#[derive(Debug)]
pub(super) struct Authorities {
    roots: Vec<CertificateDer<'static>>,
    chains: Arc<WebPkiServerVerifier>,
    checks_revocation: bool,
}

impl Authorities {
    pub fn new(
        roots: Vec<CertificateDer<'static>>,
        revocations: Vec<CertificateRevocationListDer<'static>>,
        provider: &Arc<CryptoProvider>,
    ) -> Result<Self, String> {
        let mut store = RootCertStore::empty();
        for root in &roots {
            store.add(root.clone()).map_err(|error| format!("sslrootcert: {error}"))?;
        }
        let checks_revocation = !revocations.is_empty();
        let chains = WebPkiServerVerifier::builder_with_provider(store.into(), provider.clone())
            .with_crls(revocations)
            .enforce_revocation_expiration()
            .build()
            .map_err(|error| format!("sslcrl: {error}"))?;
        Ok(Self { roots, chains, checks_revocation })
    }

    /// Checks everything except the host name.
    fn verify(
        &self,
        server: &CertificateDer,
        intermediates: &[CertificateDer],
        host: &ServerName,
        now: UnixTime,
    ) -> Result<(), Error> {
        // A self-signed certificate may be its own authority, which webpki does not allow.
        if !self.checks_revocation && self.roots.contains(server) && is_current(server, now) {
            return Ok(());
        }
        match self.chains.verify_server_cert(server, intermediates, host, &[], now) {
            // The name is checked last, so the chain is good.
            Ok(_)
            | Err(Error::InvalidCertificate(
                CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. },
            )) => Ok(()),
            Err(error) => Err(error),
        }
    }
}

impl Verifier {
    fn system(&self) -> Result<&'static rustls_platform_verifier::Verifier, Error> {
        static SYSTEM: OnceLock<Result<rustls_platform_verifier::Verifier, Error>> =
            OnceLock::new();
        let load = || rustls_platform_verifier::Verifier::new(self.provider.clone());
        SYSTEM.get_or_init(load).as_ref().map_err(Error::clone)
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        server: &CertificateDer,
        intermediates: &[CertificateDer],
        host: &ServerName,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let by_system =
            || self.system()?.verify_server_cert(server, intermediates, host, ocsp, now).map(drop);
        let verified = match &self.authorities {
            _ if !self.is_enabled => Ok(()),
            None => by_system(),
            Some(own) => match own.verify(server, intermediates, host, now) {
                Ok(()) if self.checks_name => verify_name(server, host),
                Err(error) if !own.checks_revocation => by_system().map_err(|_| error),
                verified => verified,
            },
        };
        verified.map(|()| ServerCertVerified::assertion()).map_err(|error| {
            Error::General(format!(
                "the server's certificate fails the check that sslmode and sslrootcert ask for ({error})"
            ))
        })
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        server: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let algorithms = &self.provider.signature_verification_algorithms;
        verify_tls12_signature(message, server, signed, algorithms)
    }

    /// Uses the bare key, so that an X.509 version 1 certificate works when certificates are not checked.
    fn verify_tls13_signature(
        &self,
        message: &[u8],
        server: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let key = public_key(server).ok_or(CertificateError::BadEncoding)?;
        let algorithms = &self.provider.signature_verification_algorithms;
        verify_tls13_signature_with_raw_key(message, &key, signed, algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}

pub(super) fn public_key(certificate: &CertificateDer) -> Option<SubjectPublicKeyInfoDer<'static>> {
    if let Ok(parsed) = ParsedCertificate::try_from(certificate) {
        return Some(parsed.subject_public_key_info());
    }
    let key = Certificate::from_der(certificate).ok()?.tbs_certificate.subject_public_key_info;
    Some(key.to_der().ok()?.into())
}

fn is_current(certificate: &CertificateDer, now: UnixTime) -> bool {
    Certificate::from_der(certificate).is_ok_and(|certificate| {
        let validity = certificate.tbs_certificate.validity;
        let [from, to] = [validity.not_before, validity.not_after].map(|it| it.to_unix_duration());
        (from.as_secs()..=to.as_secs()).contains(&now.as_secs())
    })
}

fn verify_name(certificate: &CertificateDer, host: &ServerName) -> Result<(), Error> {
    if common_name(certificate, host).is_some_and(|name| names_host(&name, &host.to_str())) {
        return Ok(());
    }
    rustls::client::verify_server_name(&ParsedCertificate::try_from(certificate)?, host)
}

/// As in libpq, the common name counts only if no alternative name has the same type as the host (DNS or IP).
fn common_name(certificate: &CertificateDer, host: &ServerName) -> Option<String> {
    let certificate = Certificate::from_der(certificate).ok()?.tbs_certificate;
    let is_of_kind = |name: &GeneralName| match host {
        ServerName::IpAddress(_) => matches!(name, GeneralName::IpAddress(_)),
        _ => matches!(name, GeneralName::DnsName(_)),
    };
    let alternatives = certificate.get::<SubjectAltName>().ok()?;
    if alternatives.is_some_and(|(_, names)| names.0.iter().any(is_of_kind)) {
        return None;
    }
    let mut parts = certificate.subject.0.iter().flat_map(|part| part.0.iter());
    String::from_utf8(parts.find(|part| part.oid == COMMON_NAME)?.value.value().into()).ok()
}

/// A leading `*` stands for one label.
fn names_host(name: &str, host: &str) -> bool {
    match (name.strip_prefix("*."), host.split_once('.')) {
        (Some(domain), Some((_, rest))) => domain.eq_ignore_ascii_case(rest),
        _ => name.eq_ignore_ascii_case(host),
    }
}
