//! TLS, against a certificate made for the occasion.

use std::process::Command;

use anyhow::{Context, Result, ensure};
use pawl_store::{ErrorKind, PostgresStore};
use xtask::postgres::{Server, output, sql};

use super::refusal;

pub async fn each_sslmode_accepts_only_what_it_should(server: &Server) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let leaf = "-CA ca.crt -CAkey ca.key -addext subjectAltName=DNS:localhost \
                -addext basicConstraints=CA:FALSE";
    for (name, extra) in [("ca", ""), ("other", ""), ("server", leaf)] {
        let arguments = format!(
            "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 \
             -subj /CN={name} -keyout {name}.key -out {name}.crt {extra}"
        );
        output(Command::new("openssl").args(arguments.split_whitespace()).current_dir(&folder))?;
    }
    server.offer_tls(&folder.path().join("server.crt"), &folder.path().join("server.key"))?;
    let database = server.fresh_database()?;

    // Whether the connection is encrypted, or why it is refused.
    let cases = [
        ("localhost", "verify-full", Some("ca"), Ok(true)),
        ("localhost", "verify-full", None, Err("UnknownIssuer")),
        ("localhost", "verify-full", Some("other"), Err("UnknownIssuer")),
        ("127.0.0.1", "verify-full", Some("ca"), Err("not valid for name")),
        ("127.0.0.1", "verify-ca", Some("ca"), Ok(true)),
        ("127.0.0.1", "verify-ca", Some("other"), Err("UnknownIssuer")),
        ("127.0.0.1", "require", None, Ok(true)),
        ("127.0.0.1", "require", Some("other"), Err("UnknownIssuer")),
        ("127.0.0.1", "prefer", None, Ok(true)),
        ("127.0.0.1", "disable", None, Ok(false)),
    ];
    for (number, (host, mode, root, expected)) in cases.into_iter().enumerate() {
        let case = format!("{mode} to {host} with {root:?}");
        let mut url = database.replace("127.0.0.1", host);
        url += &format!("?application_name=case{number}&sslmode={mode}");
        if let Some(root) = root {
            url += &format!("&sslrootcert={}/{root}.crt", folder.path().display());
        }
        match expected {
            Ok(encrypted) => {
                let _open = PostgresStore::connect(&url).await.context(case.clone())?;
                let query = format!(
                    "SELECT DISTINCT ssl::text FROM pg_stat_ssl JOIN pg_stat_activity USING (pid)
                     WHERE application_name = 'case{number}'"
                );
                let found = sql(&database, &query)?;
                ensure!(found == encrypted.to_string(), "{case}: encrypted is {found:?}");
            }
            Err(reason) => {
                let error = refusal(&url, ErrorKind::Unavailable).await.context(case.clone())?;
                ensure!(error.to_string().contains(reason), "{case}: {error}");
            }
        }
    }
    Ok(())
}
