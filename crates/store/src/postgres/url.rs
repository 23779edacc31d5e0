//! Reading a connection URL. An error quotes at most a parameter's name, as any other part of a
//! mistyped one may be the password.

use std::{error::Error as _, time::Duration};

use percent_encoding::percent_decode_str;
use tokio_postgres::{Config, config::TargetSessionAttrs};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::tls;
use crate::StoreError;

/// How long to try each host.
const CONNECT: Duration = Duration::from_secs(3);
/// How long a peer may leave packets unanswered.
const SILENCE: Duration = Duration::from_secs(10);
/// What libpq takes and the driver does not. These are names, wherever they stand.
const LIBPQ_ONLY: &str = "client_encoding fallback_application_name gssdelegation gssencmode gsslib
    keepalives_count krbsrvname passfile replication require_auth requirepeer requiressl service
    ssl_max_protocol_version ssl_min_protocol_version sslcert sslcertmode sslcompression sslcrl
    sslcrldir sslkey sslpassword sslsni";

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
    let base: Config = address
        .parse()
        .map_err(|_| invalid("has a bad host, port or name; check it, and its percent-encoding"))?;
    // The driver knows no sslrootcert, and no mode that verifies.
    let (mut mode, mut roots, mut rest) = (None, None, Vec::new());
    let mut follows_password = false;
    for (parameter, place) in query.split('&').filter(|parameter| !parameter.is_empty()).zip(1..) {
        let (name, value) = parameter.split_once('=').unwrap_or((parameter, ""));
        let decode = |text| percent_decode_str(text).decode_utf8_lossy();
        let name = decode(name);
        match &*name {
            "sslmode" => mode = Some(decode(value)),
            "sslrootcert" => roots = Some(decode(value)),
            _ => {
                // An & in a password makes the rest of it look like a parameter.
                let may_be_secret =
                    follows_password || base.get_password() == Some(name.as_bytes());
                check_parameter(parameter, &name, place, may_be_secret)?;
                rest.push(parameter);
            }
        }
        follows_password |= name == "password";
    }
    let mut config: Config = format!("{address}?{}", rest.join("&"))
        .parse()
        .map_err(|_| invalid("has parameters that do not go together; check them"))?;
    if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
        return Err(invalid("names no host; write postgres://USER@HOST/DATABASE"));
    }
    let (mode, connector) = tls::configure(mode.as_deref(), roots.as_deref())?;
    let patience = config.get_connect_timeout().copied().unwrap_or(CONNECT);
    config
        .ssl_mode(mode)
        // A standby's reads would miss commits that have returned.
        .target_session_attrs(TargetSessionAttrs::ReadWrite)
        .connect_timeout(patience)
        .keepalives_idle(SILENCE / 2)
        .keepalives_interval(SILENCE / 10)
        .tcp_user_timeout(SILENCE);
    Ok((config, connector))
}

/// Puts one parameter to the driver, so that a refusal can say which it was.
fn check_parameter(
    parameter: &str,
    name: &str,
    place: usize,
    may_be_secret: bool,
) -> Result<(), StoreError> {
    if format!("postgres://?{parameter}").parse::<Config>().is_ok() {
        return Ok(());
    }
    let is_word = name.len() <= 64
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte));
    let problem = if is_word && driver_knows(name) {
        format!("has a bad value for {name:?}; check it, and its percent-encoding")
    } else if LIBPQ_ONLY.split_whitespace().any(|known| known == name) {
        format!("has the parameter {name:?}, which Pawl does not support; remove it")
    } else if is_word && !may_be_secret {
        format!("has the unknown parameter {name:?}; correct or remove it")
    } else {
        format!(
            "has an unknown parameter in place {place}, not shown as it may be part of a password; \
             remove it, or inside a password write & as %26"
        )
    };
    Err(invalid(&problem))
}

/// The driver tells an unknown name from a bad value only in words.
fn driver_knows(name: &str) -> bool {
    let refusal = format!("postgres://?{name}=").parse::<Config>().err();
    let cause = refusal.as_ref().and_then(|error| error.source());
    cause.is_none_or(|cause| cause.to_string().starts_with("invalid value"))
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
    fn a_refused_parameter_is_named_without_its_value() {
        for (query, expected) in [
            ("pgbouncer=sesame", r#"unknown parameter "pgbouncer""#),
            ("sslmode=require&pool%5Fsize=sesame", r#"unknown parameter "pool_size""#),
            ("ssl", r#"unknown parameter "ssl""#),
            ("sslpassword=sesame", r#""sslpassword", which Pawl does not support"#),
            ("password=sesame&sslcert=sesame", r#""sslcert", which Pawl does not support"#),
            ("connect_timeout=sesame", r#"bad value for "connect_timeout""#),
            ("password=sesame&port=sesame", r#"bad value for "port""#),
            ("password=%FFsesame", r#"bad value for "password""#),
            ("options", r#"bad value for "options""#),
            ("password=open&sesame", "unknown parameter in place 2"),
            ("password%3Dsesame", "unknown parameter in place 1"),
            ("sesame=1", "unknown parameter in place 1"),
        ] {
            let error =
                parse(&format!("postgres://u:sesame@h/d?{query}")).err().unwrap().to_string();
            assert!(error.contains(expected) && !error.contains("sesame"), "{query}: {error}");
        }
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
