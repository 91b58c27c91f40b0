//! How far a URL asks for TLS, in the words of either server's own client.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{CryptoProvider, aws_lc_rs, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
};
use url::Url;

use super::Trouble;

/// For a server to say that its own time limit is up.
pub const GRACE: Duration = Duration::from_secs(2);

/// Each asks for more than the one before.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mode {
    Off,
    IfOffered,
    Required,
    CheckIssuer,
    CheckName,
}

pub struct Tls {
    pub mode: Mode,
    /// A PEM file that is trusted in place of the usual authorities.
    pub roots: Option<PathBuf>,
}

impl Tls {
    /// Also returns the rest of the URL, with the scheme that its driver knows.
    pub fn take_from(url: &Url, scheme: &str) -> Result<(Self, String), Trouble> {
        let (mut tls, mut rest) = (Self { mode: Mode::IfOffered, roots: None }, Vec::new());
        for pair in url.query().unwrap_or_default().split('&') {
            let Some((name, value)) = url::form_urlencoded::parse(pair.as_bytes()).next() else {
                continue;
            };
            let plain = |word: &str| word.to_lowercase().replace(['-', '_'], "");
            match (plain(&name).as_str(), plain(&value).as_str()) {
                ("sslmode", "disable" | "disabled") | ("ssl", "false") => tls.mode = Mode::Off,
                ("sslmode", "allow" | "prefer" | "preferred") => tls.mode = Mode::IfOffered,
                ("sslmode", "require" | "required") => tls.mode = Mode::Required,
                ("sslmode", "verifyca") => tls.mode = Mode::CheckIssuer,
                ("sslmode", "verifyfull" | "verifyidentity")
                | ("ssl", "true")
                | ("sslrootcert", "system") => tls.mode = Mode::CheckName,
                ("sslmode", _) => return Err(Trouble::Unreached(
                    "its `sslmode` is none of disable, prefer, require, verify-ca and verify-full"
                        .into(),
                )),
                ("sslrootcert" | "sslca", _) => tls.roots = Some(value.as_ref().into()),
                // These are for the libraries that the same URL is given to.
                (
                    "schema" | "pgbouncer" | "connectionlimit" | "pooltimeout" | "charset"
                    | "parsetime",
                    _,
                ) => {}
                _ => rest.push(pair),
            }
        }
        if tls.roots.is_some() && tls.mode != Mode::Off {
            tls.mode = tls.mode.max(Mode::CheckIssuer);
        }
        let mut url = url.clone();
        url.set_query(Some(rest.join("&")).filter(|it| !it.is_empty()).as_deref());
        Ok((tls, format!("{scheme}{}", &url[url::Position::AfterScheme..])))
    }

    pub fn client(&self) -> Result<ClientConfig, Trouble> {
        let provider = Arc::new(aws_lc_rs::default_provider());
        let build = || -> Result<_, Box<dyn std::error::Error>> {
            let issuers: Option<Arc<dyn ServerCertVerifier>> = match &self.roots {
                _ if self.mode < Mode::CheckIssuer => None,
                None => Some(Arc::new(rustls_platform_verifier::Verifier::new(provider.clone())?)),
                Some(file) => {
                    let mut roots = RootCertStore::empty();
                    roots.add_parsable_certificates(CertificateDer::pem_file_iter(file)?.flatten());
                    Some(
                        WebPkiServerVerifier::builder_with_provider(roots.into(), provider.clone())
                            .build()?,
                    )
                }
            };
            let verifier = Verifier { issuers, mode: self.mode, provider: provider.clone() };
            let config = ClientConfig::builder_with_provider(provider.clone())
                .with_safe_default_protocol_versions()?;
            Ok(config
                .dangerous()
                .with_custom_certificate_verifier(Arc::new(verifier))
                .with_no_client_auth())
        };
        build().map_err(|error| {
            Trouble::Unreached(format!("the certificates to trust cannot be read ({error})"))
        })
    }
}

/// Checks as much of a certificate as the mode asks for.
#[derive(Debug)]
struct Verifier {
    issuers: Option<Arc<dyn ServerCertVerifier>>,
    mode: Mode,
    provider: Arc<CryptoProvider>,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer,
        chain: &[CertificateDer],
        name: &ServerName,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        match self
            .issuers
            .as_ref()
            .map(|issuers| issuers.verify_server_cert(own, chain, name, ocsp, now))
        {
            // The name is checked last.
            Some(Err(Error::InvalidCertificate(
                CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. },
            ))) if self.mode < Mode::CheckName => Ok(ServerCertVerified::assertion()),
            verdict => verdict.unwrap_or(Ok(ServerCertVerified::assertion())),
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        own: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(
            message,
            own,
            signed,
            &self.provider.signature_verification_algorithms,
        )
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        own: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(
            message,
            own,
            signed,
            &self.provider.signature_verification_algorithms,
        )
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn either_clients_words_are_taken_and_the_rest_is_left_as_written() {
        let take = |query| {
            let url = Url::parse(&format!("postgresql+asyncpg://a:p%40@h/d{query}")).unwrap();
            Tls::take_from(&url, "x").map(|(tls, rest)| (tls.mode, rest)).ok()
        };
        assert_eq!(take(""), Some((Mode::IfOffered, "x://a:p%40@h/d".into())));
        assert_eq!(
            take("?ssl-mode=VERIFY_IDENTITY&schema=public&options=-c%20a"),
            Some((Mode::CheckName, "x://a:p%40@h/d?options=-c%20a".into()))
        );
        assert_eq!(take("?sslrootcert=/ca.pem&sslmode=require").unwrap().0, Mode::CheckIssuer);
        assert_eq!(take("?sslmode=verify"), None);
    }
}
