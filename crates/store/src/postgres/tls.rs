//! What libpq's `sslmode` and `sslrootcert` mean, in terms of rustls.

use std::sync::Arc;

use rustls::{
    ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor, verify_server_name,
    },
    crypto::{WebPkiSupportedAlgorithms, ring, verify_tls12_signature, verify_tls13_signature},
    pki_types::{CertificateDer, ServerName, UnixTime, pem::PemObject},
    server::ParsedCertificate,
};
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::url::invalid;
use crate::StoreError;

pub(super) fn configure(
    mode: Option<&str>,
    roots: Option<&str>,
) -> Result<(SslMode, MakeRustlsConnect), StoreError> {
    let mode = mode.unwrap_or(if roots == Some("system") { "verify-full" } else { "prefer" });
    let (driver_mode, roots) = match (mode, roots) {
        ("verify-full", None | Some("system")) => (SslMode::Require, Some(system_roots()?)),
        // Anyone can get a certificate from a public authority, so only its name proves anything.
        (_, Some("system")) => {
            return Err(invalid("has sslrootcert=system, which needs sslmode=verify-full"));
        }
        ("verify-ca", None) => {
            return Err(invalid("has sslmode=verify-ca; add sslrootcert=FILE"));
        }
        ("disable", _) => (SslMode::Disable, None),
        ("prefer", file) => (SslMode::Prefer, file.map(file_roots).transpose()?),
        ("require" | "verify-ca" | "verify-full", file) => {
            (SslMode::Require, file.map(file_roots).transpose()?)
        }
        _ => {
            return Err(invalid(
                "has an unknown sslmode; use disable, prefer, require, verify-ca or verify-full",
            ));
        }
    };
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but is light to build")]
    let provider = ring::default_provider();
    let algorithms = provider.signature_verification_algorithms;
    let verifier = Verifier { roots, checks_name: mode == "verify-full", algorithms };
    let mut config = ClientConfig::builder_with_provider(Arc::new(provider))
        .with_safe_default_protocol_versions()
        .map_err(|error| invalid(&format!("cannot be used with TLS ({error})")))?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier))
        .with_no_client_auth();
    config.alpn_protocols = vec![b"postgresql".to_vec()];
    Ok((driver_mode, MakeRustlsConnect::new(config)))
}

fn system_roots() -> Result<RootCertStore, StoreError> {
    trust(rustls_native_certs::load_native_certs().certs)
}

fn file_roots(path: &str) -> Result<RootCertStore, StoreError> {
    trust(CertificateDer::pem_file_iter(path).and_then(Iterator::collect).map_err(|error| {
        invalid(&format!("has an sslrootcert that cannot be read ({error}); give a PEM file"))
    })?)
}

fn trust(certificates: Vec<CertificateDer<'_>>) -> Result<RootCertStore, StoreError> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(certificates);
    if roots.is_empty() {
        return Err(invalid("leads to no root certificate; set sslrootcert to a PEM file of one"));
    }
    Ok(roots)
}

/// Checks the chain if there are roots, and the name too if asked.
#[derive(Debug)]
struct Verifier {
    roots: Option<RootCertStore>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if let Some(roots) = &self.roots {
            let leaf = ParsedCertificate::try_from(leaf)?;
            verify_server_cert_signed_by_trust_anchor(
                &leaf,
                roots,
                chain,
                now,
                self.algorithms.all,
            )?;
            if self.checks_name {
                verify_server_name(&leaf, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, leaf, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, leaf, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
