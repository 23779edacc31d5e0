//! Reading a connection URL. No error quotes it, as any part of a mistyped one may be the password.

use std::time::Duration;

use percent_encoding::percent_decode_str;
use tokio_postgres::{Config, config::TargetSessionAttrs};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::tls;
use crate::StoreError;

/// How long to try each host.
const CONNECT: Duration = Duration::from_secs(3);
/// How long a peer may leave packets unanswered.
const SILENCE: Duration = Duration::from_secs(10);

pub(super) fn parse(url: &str) -> Result<(Config, MakeRustlsConnect), StoreError> {
    if !url.starts_with("postgres://") && !url.starts_with("postgresql://") {
        return Err(invalid(
            "does not start with postgres://; write postgres://USER@HOST/DATABASE",
        ));
    }
    let (address, query) = url.split_once('?').unwrap_or((url, ""));
    // The driver would take part of the password for a host or a user.
    if query.contains('@') || address.matches('@').count() > 1 {
        return Err(invalid("has a stray @ or ?; inside a name or password, write %40 and %3F"));
    }
    // The driver knows no sslrootcert, and no mode that verifies.
    let (mut mode, mut roots, mut rest) = (None, None, Vec::new());
    for parameter in query.split('&').filter(|parameter| !parameter.is_empty()) {
        let (name, value) = parameter.split_once('=').unwrap_or((parameter, ""));
        let decode = |text| percent_decode_str(text).decode_utf8_lossy();
        match &*decode(name) {
            "sslmode" => mode = Some(decode(value)),
            "sslrootcert" => roots = Some(decode(value)),
            _ => rest.push(parameter),
        }
    }
    let mut config: Config = format!("{address}?{}", rest.join("&")).parse().map_err(|_| {
        invalid(
            "has a bad port, or an unknown or bad parameter; check it, and its percent-encoding",
        )
    })?;
    if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
        return Err(invalid("names no host; write postgres://USER@HOST/DATABASE"));
    }
    let (mode, connector) = tls::configure(mode.as_deref(), roots.as_deref())?;
    let patience = config.get_connect_timeout().copied().unwrap_or(CONNECT);
    let name = config.get_application_name().unwrap_or("pawl").to_owned();
    config
        .application_name(name)
        .ssl_mode(mode)
        // A standby's reads would miss commits that have returned.
        .target_session_attrs(TargetSessionAttrs::ReadWrite)
        .connect_timeout(patience)
        .keepalives_idle(SILENCE / 2)
        .keepalives_interval(SILENCE / 10)
        .tcp_user_timeout(SILENCE);
    Ok((config, connector))
}

pub(super) fn invalid(problem: &str) -> StoreError {
    StoreError::invalid(format!("the PostgreSQL URL {problem}"))
}

#[cfg(test)]
mod tests {
    use tokio_postgres::config::SslMode;

    use super::*;

    #[test]
    fn tls_parameters_are_taken_out_and_the_rest_kept() {
        let url = "postgresql://u:a%40b@h:7/d?sslmode=require&application_name=x";
        let (config, _) = parse(url).unwrap();
        assert_eq!(config.get_ssl_mode(), SslMode::Require);
        assert_eq!(config.get_password(), Some(&b"a@b"[..]));
        assert_eq!((config.get_ports(), config.get_application_name()), (&[7][..], Some("x")));
    }

    #[test]
    fn a_bad_url_is_refused_without_being_quoted() {
        for url in [
            "host=h password=sesame",
            "postgres://u:sesame",
            "postgres://u:a@sesame@h/d",
            "postgres://u:a?sesame@h/d",
            "postgres://u:sesame@/d",
            "postgres://h/d?password=a&sesame=b",
            "postgres://h/d?sslmode=sesame",
            "postgres://h/d?sslmode=verify-ca&password=sesame",
            "postgres://h/d?sslmode=require&sslrootcert=system&password=sesame",
            "postgres://h/d?sslrootcert=/missing/sesame",
        ] {
            let error = parse(url).err().unwrap();
            assert_eq!(error.kind(), crate::ErrorKind::Invalid, "{url}");
            assert!(!format!("{error:?}").contains("sesame"), "{error}");
        }
    }
}
