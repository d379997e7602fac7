//! The TLS settings of a Postgres URL, and the files that they name.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::version::{TLS12, TLS13};
use rustls::{ClientConfig, SupportedProtocolVersion};
use tokio_postgres::Socket;
use tokio_postgres::tls::MakeTlsConnect;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::url::Keys;
use super::verifier::{Authorities, Verifier, public_key};

/// The values of `sslmode`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    Disable,
    Allow,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

const MODES: &[(&str, Mode)] = &[
    ("disable", Mode::Disable),
    ("allow", Mode::Allow),
    ("prefer", Mode::Prefer),
    ("require", Mode::Require),
    ("verify-ca", Mode::VerifyCa),
    ("verify-full", Mode::VerifyFull),
];
/// The names of the TLS versions, each with its minor version number.
const VERSIONS: &[(&str, u8)] = &[("TLSv1", 0), ("TLSv1.1", 1), ("TLSv1.2", 2), ("TLSv1.3", 3)];

/// The TLS settings. The files are read again for each connection, so a renewed certificate needs no restart.
#[derive(Clone)]
pub(super) struct Tls {
    mode: Mode,
    /// Whether `sslrootcert` is `system`.
    wants_system_roots: bool,
    roots: Option<PathBuf>,
    revocations: Option<PathBuf>,
    /// The client's certificate and its key.
    identity: Option<(PathBuf, PathBuf)>,
    versions: Vec<&'static SupportedProtocolVersion>,
    sends_name: bool,
}

impl Tls {
    /// Removes the TLS keys from `keys`. `is_local` means a Unix socket, which never uses TLS.
    pub fn new(keys: &mut Keys, is_local: bool) -> Result<Self, String> {
        let in_home = |name| Some(std::env::home_dir()?.join(".postgresql").join(name));
        let named_roots = keys.take("sslrootcert");
        let wants_system_roots = named_roots.as_deref() == Some("system");
        let default_mode = if wants_system_roots { Mode::VerifyFull } else { Mode::Prefer };
        let mode = keys.choice("sslmode", MODES)?.unwrap_or(default_mode);
        let roots = match named_roots {
            Some(_) if wants_system_roots => None,
            // Some encoders write a space as `+`.
            Some(path) => {
                existing(&path).or(existing(path.replace('+', " "))).or(Some(path.into()))
            }
            None => in_home("root.crt").and_then(existing),
        };
        let revocations = keys.take("sslcrl").map(PathBuf::from);
        if revocations.is_some() && roots.is_none() {
            return Err("the URL's sslcrl needs a file in sslrootcert".into());
        }

        let may_send = keys.choice("sslcertmode", &[("allow", true), ("disable", false)])?;
        let identity = match (keys.take("sslcert"), keys.take("sslkey")) {
            _ if may_send == Some(false) => None,
            (None, None) => None,
            (certificate, key) => Some((
                certificate.map(PathBuf::from).or(in_home("postgresql.crt")).unwrap_or_default(),
                key.map(PathBuf::from).or(in_home("postgresql.key")).unwrap_or_default(),
            )),
        };

        let oldest = keys.choice("ssl_min_protocol_version", VERSIONS)?.unwrap_or(0);
        let newest = keys.choice("ssl_max_protocol_version", VERSIONS)?.unwrap_or(u8::MAX);
        let is_wanted = |(minor, version)| (oldest..=newest).contains(&minor).then_some(version);
        let versions: Vec<_> =
            [(2, &TLS12), (3, &TLS13)].into_iter().filter_map(is_wanted).collect();
        if versions.is_empty() {
            return Err("the URL's ssl_max_protocol_version leaves neither TLS 1.2 nor 1.3".into());
        }
        let sends_name = keys.choice("sslsni", &[("1", true), ("0", false)])?.unwrap_or(true);

        let tls =
            Self { mode, wants_system_roots, roots, revocations, identity, versions, sends_name };
        let tls = if is_local || mode == Mode::Disable { tls.disabled() } else { tls };
        tls.client_config().map(|_| tls)
    }

    fn disabled(self) -> Self {
        Self { mode: Mode::Disable, roots: None, revocations: None, identity: None, ..self }
    }

    pub fn mode(&self) -> Mode {
        self.mode
    }

    /// Whether the server's certificate is checked.
    pub fn verifies(&self) -> bool {
        self.roots.is_some()
            || self.wants_system_roots
            || matches!(self.mode, Mode::VerifyCa | Mode::VerifyFull)
    }

    fn client_config(&self) -> Result<ClientConfig, String> {
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let builder = ClientConfig::builder_with_provider(provider.clone())
            .with_protocol_versions(&self.versions)
            .map_err(|error| error.to_string())?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(self.verifier(&provider)?));
        let mut config = match &self.identity {
            Some((certificate, key)) => {
                let identity = read_identity(certificate, key, &provider)?;
                builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity)))
            }
            None => builder.with_no_client_auth(),
        };
        config.enable_sni = self.sends_name;
        // The server requires this ALPN protocol with `sslnegotiation=direct`.
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        Ok(config)
    }

    fn verifier(&self, provider: &Arc<CryptoProvider>) -> Result<Verifier, String> {
        let authorities = self.roots.as_deref().map(|path| {
            let revocations = self.revocations.as_deref().map(|path| read_all("sslcrl", path));
            let revocations = revocations.transpose()?.unwrap_or_default();
            Authorities::new(read_all("sslrootcert", path)?, revocations, provider)
        });
        Ok(Verifier {
            is_enabled: self.verifies(),
            checks_name: self.mode == Mode::VerifyFull,
            authorities: authorities.transpose()?,
            provider: provider.clone(),
        })
    }
}

impl MakeTlsConnect<Socket> for Tls {
    type Stream = <MakeRustlsConnect as MakeTlsConnect<Socket>>::Stream;
    type TlsConnect = <MakeRustlsConnect as MakeTlsConnect<Socket>>::TlsConnect;
    type Error = String;

    fn make_tls_connect(&mut self, host: &str) -> Result<Self::TlsConnect, String> {
        let mut maker = MakeRustlsConnect::new(self.client_config()?);
        let Ok(connect) = MakeTlsConnect::<Socket>::make_tls_connect(&mut maker, host);
        Ok(connect)
    }
}

fn existing(path: impl Into<PathBuf>) -> Option<PathBuf> {
    Some(path.into()).filter(|path| path.exists())
}

/// Reads every item of type `T` from a PEM file. `key` is the URL's key, for error messages.
fn read_all<T: PemObject>(key: &str, path: &Path) -> Result<Vec<T>, String> {
    match T::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
        Ok(items) if !items.is_empty() => Ok(items),
        Ok(_) => Err(format!("{key} {}: it holds nothing of that kind as PEM", path.display())),
        Err(error) => Err(format!("{key} {}: {error}", path.display())),
    }
}

fn read_identity(
    certificate: &Path,
    key: &Path,
    provider: &CryptoProvider,
) -> Result<CertifiedKey, String> {
    let chain: Vec<CertificateDer> = read_all("sslcert", certificate)?;
    let refuse = |why: &str| format!("sslkey {}: {why}", key.display());
    let metadata = std::fs::metadata(key).map_err(|error| refuse(&error.to_string()))?;
    // As in libpq, root may share its key with a group.
    if metadata.mode() & if metadata.uid() == 0 { 0o037 } else { 0o077 } != 0 {
        return Err(refuse("others can access it. Give it mode 0600, or 0640 if root owns it"));
    }
    let bytes = std::fs::read(key).map_err(|error| refuse(&error.to_string()))?;
    let secret = PrivateKeyDer::from_pem_slice(&bytes).ok();
    let secret = secret.or_else(|| PrivateKeyDer::try_from(bytes).ok());
    let signer = secret.and_then(|secret| provider.key_provider.load_private_key(secret).ok());
    let signer = signer.ok_or_else(|| refuse("it is not an unencrypted RSA, EC or Ed25519 key"))?;
    // The check in rustls refuses certificates of version 1, which Postgres accepts.
    if signer.public_key() != public_key(&chain[0]) {
        return Err(refuse("it is not the key of the certificate in sslcert"));
    }
    Ok(CertifiedKey::new(chain, signer))
}
