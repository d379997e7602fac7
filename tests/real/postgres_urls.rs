//! Wharf must read the store's URL as libpq does. `psql` is given the same URLs, as the reference.

use std::path::PathBuf;

use tokio::process::Command;

use crate::postgres::Postgres;
use crate::support::*;
use crate::{installed, output, program};

/// Each user's name says how it may connect.
const RULES: &str = "
local all all trust
host all wharf 127.0.0.1/32 trust
hostssl all tls 127.0.0.1/32 trust
hostnossl all plain 127.0.0.1/32 trust
hostssl all client 127.0.0.1/32 cert
host all secret 127.0.0.1/32 scram-sha-256
";
const USERS: &str = "CREATE USER tls SUPERUSER; CREATE USER plain SUPERUSER;
    CREATE USER client SUPERUSER; CREATE USER secret SUPERUSER PASSWORD 'hunter/2?+'";
const LEAF: &str = "-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:false";

struct Server {
    setup: Setup,
    database: String,
    _postgres: Postgres,
}

impl Server {
    /// Starts a server that presents the certificate with this name, or that has no TLS.
    async fn start(certificate: Option<&str>) -> Self {
        let setup = Setup::new();
        let new = "req -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";
        let make = |name, rest| format!("{new} -keyout {name}.key -out {name}.crt {rest}");
        let old_style = |name| {
            format!(
                "req -x509v1 -key client.key -out {name}.crt -CA ca.crt -CAkey ca.key -config /dev/null"
            )
        };
        std::fs::write(setup.path("index"), "").unwrap();
        std::fs::write(setup.path("number"), "01").unwrap();
        let authority = "[ca]\ndefault_ca = it\n[it]\ndatabase = index\ncrlnumber = number\n\
            default_md = sha256\ndefault_crl_days = 1\ncertificate = ca.crt\nprivate_key = ca.key";
        std::fs::write(setup.path("ca.conf"), authority).unwrap();
        for step in [
            make("ca", "-x509 -subj /CN=ca".to_owned()),
            make("other", "-x509 -subj /CN=other".into()),
            make("self-signed", "-x509 -subj /CN=db.test".into()),
            make("db", format!("-subj /CN=127.0.0.2 -addext subjectAltName=DNS:db.test {LEAF}")),
            make("client", format!("-subj /CN=client {LEAF}")),
            old_style("version-1") + " -subj /CN=client",
            "pkey -in client.key -out encrypted.key -aes256 -passout pass:hunter2".into(),
            "pkey -in client.key -out der.key -outform DER".into(),
            "ca -config ca.conf -gencrl -out empty.crl".into(),
            "ca -config ca.conf -revoke db.crt".into(),
            "ca -config ca.conf -gencrl -out revoked.crl".into(),
        ] {
            output(program("openssl").args(step.split(' ')).current_dir(setup.path(""))).await;
        }
        let copies = "cp client.key version-1.key; cp ca.crt 'c+a.crt'; cp ca.crt 'the ca.crt'; \
            chmod 600 *.key; install -m 644 client.key open.key";
        shell(&setup.path(""), copies);
        std::fs::write(setup.path("hba"), RULES).unwrap();

        let file = |setting, name: &str| format!("--{setting}={}", setup.path(name).display());
        let mut settings = vec![file("hba_file", "hba"), file("unix_socket_directories", "")];
        if let Some(name) = certificate {
            settings.extend([
                "--ssl=on".into(),
                file("ssl_ca_file", "ca.crt"),
                file("ssl_cert_file", &format!("{name}.crt")),
                file("ssl_key_file", &format!("{name}.key")),
            ]);
        }
        let postgres = Postgres::start(&settings).await;
        let database = postgres.database();
        venue::query(&database, USERS);
        Self { setup, database, _postgres: postgres }
    }

    /// Builds the URL for a case, which is a user, a space and the URL's parameters. File names are
    /// relative to the working folder. `NAMED` connects to the server by the name in its
    /// certificate.
    fn url(&self, case: &str) -> String {
        let (user, parameters) = case.split_once(' ').unwrap_or((case, ""));
        let host = if parameters.contains("NAMED") { "db.test" } else { "127.0.0.1" };
        let parameters = parameters
            .replace("NAMED", "hostaddr=127.0.0.1")
            .replace("SOCKETS", self.setup.path("").to_str().unwrap());
        let database = self.database.replace("wharf@127.0.0.1", &format!("{user}@{host}"));
        format!("{database}?{parameters}")
    }

    /// Wharf's error for this case, or `None` if it connects.
    async fn failure(&self, case: &str) -> Option<String> {
        let (works, said) = self.setup.run(&["export", "--store", &self.url(case)]).await;
        assert!(!said.contains("hunter"), "{said}");
        (!works).then_some(said)
    }

    async fn psql_connects(&self, case: &str) -> bool {
        let mut psql = Command::new(installed("cluster/bin/psql"));
        psql.args([&self.url(case), "-wc", ""]).current_dir(self.setup.path(""));
        let ended = psql.env_clear().envs(self.setup.variables()).output();
        soon("psql", ended).await.unwrap().status.success()
    }

    async fn both_accept(&self, cases: &[&str]) {
        for case in cases {
            assert!(self.psql_connects(case).await, "psql refuses {case}");
            assert_eq!(self.failure(case).await, None, "{case}");
        }
    }

    async fn both_refuse(&self, cases: &[(&str, &str)]) {
        for (case, _) in cases {
            assert!(!self.psql_connects(case).await, "psql accepts {case}");
        }
        self.refuses(cases).await;
    }

    /// Asserts that Wharf refuses each case, with an error that contains the given text.
    async fn refuses(&self, cases: &[(&str, &str)]) {
        for (case, why) in cases {
            let said = self.failure(case).await.unwrap_or_else(|| panic!("{case} is accepted"));
            assert!(said.contains(why), "{case}: {said}");
        }
    }

    fn in_home(&self, name: &str) -> PathBuf {
        self.setup.folder("user/.postgresql", "").join(name)
    }
}

#[tokio::test]
async fn each_sslmode_checks_what_libpq_checks() {
    let server = Server::start(Some("db")).await;
    server
        .both_accept(&[
            "tls",
            "plain",
            "plain sslmode=disable&sslrootcert=missing.crt",
            "tls sslmode=allow",
            "plain sslmode=allow",
            "tls sslmode=require",
            "tls ssl=true",
            "tls sslmode=require&host=&hostaddr=127.0.0.1",
            "tls sslmode=require&sslrootcert=ca.crt",
            "tls sslmode=require&sslnegotiation=direct",
            "tls sslmode=require&ssl_max_protocol_version=TLSv1.2&sslsni=0",
            "tls sslmode=verify-ca&sslrootcert=c+a.crt",
            "tls sslmode=verify-ca&sslrootcert=the%20ca.crt&sslcrl=empty.crl",
            "tls sslmode=verify-full&sslrootcert=ca.crt&NAMED",
            "secret sslmode=require&channel_binding=require&password=hunter%2F2%3F+",
            "wharf sslmode=verify-full&host=SOCKETS",
        ])
        .await;
    server
        .both_refuse(&[
            ("tls sslmode=disable", "no encryption"),
            ("plain sslmode=require", "SSL encryption"),
            ("tls sslmode=require&sslrootcert=other.crt", "UnknownIssuer"),
            ("tls sslmode=verify-ca", "UnknownIssuer"),
            ("tls sslmode=verify-ca&sslrootcert=other.crt", "UnknownIssuer"),
            ("tls sslmode=verify-ca&sslrootcert=missing.crt", "sslrootcert missing.crt"),
            ("tls sslmode=verify-ca&sslrootcert=ca.key", "sslrootcert ca.key"),
            ("tls sslmode=verify-ca&sslrootcert=ca.crt&sslcrl=revoked.crl", "Revoked"),
            ("tls sslmode=verify-full&sslrootcert=ca.crt", "not valid for name"),
            ("tls sslrootcert=system&NAMED", "UnknownIssuer"),
            ("tls sslmode=verify", "sslmode must be one of"),
            ("tls ssl_max_protocol_version=TLSv1.1", "ssl_max_protocol_version"),
        ])
        .await;
    // In this case libpq would continue without TLS.
    server.refuses(&[("wharf sslrootcert=other.crt", "UnknownIssuer")]).await;

    std::fs::copy(server.setup.path("other.crt"), server.in_home("root.crt")).unwrap();
    server.both_refuse(&[("tls sslmode=require", "UnknownIssuer")]).await;
    std::fs::copy(server.setup.path("ca.crt"), server.in_home("root.crt")).unwrap();
    server.both_accept(&["tls sslmode=verify-ca"]).await;
}

#[tokio::test]
async fn servers_with_other_certificates_or_none_are_treated_as_libpq_treats_them() {
    let server = Server::start(Some("self-signed")).await;
    let verified = "tls sslmode=verify-full&sslrootcert=self-signed.crt";
    server.both_accept(&["tls sslmode=require", &format!("{verified}&NAMED")]).await;
    server.both_refuse(&[(verified, "not valid for name")]).await;

    Server::start(Some("version-1")).await.both_accept(&["tls", "tls sslmode=require"]).await;

    let server = Server::start(None).await;
    server.both_accept(&["plain", "plain sslrootcert=ca.crt"]).await;
    let no_tls = "does not support TLS";
    server
        .both_refuse(&[("plain sslmode=require", no_tls), ("plain sslrootcert=system", no_tls)])
        .await;
}

#[tokio::test]
async fn a_client_certificate_is_sent_and_a_bad_one_is_named() {
    let server = Server::start(Some("db")).await;
    server
        .both_accept(&[
            "client sslcert=client.crt&sslkey=client.key",
            "client sslcert=client.crt&sslkey=der.key",
            "client sslcert=version-1.crt&sslkey=client.key",
            "client sslcert=client.crt&sslkey=client.key&sslmode=verify-full&sslrootcert=ca.crt&NAMED",
        ])
        .await;
    server
        .both_refuse(&[
            ("client sslmode=require", "requires a valid client certificate"),
            ("client sslcert=client.crt&sslkey=client.key&sslcertmode=disable", "requires a valid"),
            ("client sslcert=missing.crt&sslkey=client.key", "sslcert missing.crt"),
            ("client sslcert=client.crt", "postgresql.key"),
            ("client sslcert=client.crt&sslkey=other.key", "sslkey other.key: it is not the key"),
            ("client sslcert=client.crt&sslkey=open.key", "sslkey open.key: others can access"),
        ])
        .await;
    server
        .refuses(&[("client sslcert=client.crt&sslkey=encrypted.key", "not an unencrypted")])
        .await;

    let url = server.url("client sslcert=client.crt&sslkey=client.key&application_name=mine");
    let host = server.setup.env("WHARF_STORE", &url).start().await;
    host.scratch().await;
    let names = "SELECT DISTINCT client_dn FROM pg_stat_ssl JOIN pg_stat_activity USING (pid)
        WHERE application_name = 'mine'";
    assert_eq!(venue::query(&server.database, names), "/CN=client\n");
    // Check lease renewal too, because it uses a connection that is not from the pool.
    let lease = async || venue::query(&server.database, "TABLE wharf.replicas");
    let first = lease().await;
    until("the lease to be renewed", async || lease().await != first).await;
}

#[tokio::test]
async fn the_other_keys_work_or_are_refused_by_name() {
    let server = Server::start(None).await;
    let port = server.database.split([':', '/']).nth(4).unwrap();
    let unused = free_address().port();
    server
        .both_accept(&[
            "nobody user=wharf&application_name=me@work",
            "secret:hunter%2F2%3F+",
            "wharf gssencmode=disable&client_encoding=utf8&sslcompression=0&krbsrvname=postgres",
            "wharf keepalives=1&keepalives_idle=30&keepalives_count=3&connect_timeout=10",
            "wharf fallback_application_name=it's&options=-c%20statement_timeout%3D60s",
            &format!("wharf port={port}"),
            &format!(
                "wharf host=127.0.0.1,127.0.0.1&port={unused},{port}&target_session_attrs=primary"
            ),
        ])
        .await;
    let unsupported = [
        "service=wharf",
        "passfile=file",
        "sslpassword=hunter2",
        "sslcrldir=folder",
        "sslcrl=empty.crl",
        "sslcertmode=require",
        "requirepeer=postgres",
        "require_auth=scram-sha-256",
        "gssencmode=require",
        "client_encoding=LATIN1",
        "target_session_attrs=standby",
        "min_protocol_version=3.2",
        "connect_timeout=soon",
        "sslmdoe=require",
    ];
    for parameter in unsupported {
        let said = server.failure(&format!("wharf {parameter}")).await.expect(parameter);
        let (reason, _) = said.split_once("Check the store's URL").expect(&said);
        assert_has!(reason, parameter.split('=').next().unwrap());
    }
}

#[tokio::test]
async fn urls_that_libpq_refuses_but_the_first_release_took_still_work() {
    let mut server = Server::start(Some("db")).await;
    let system_roots = server.setup.path("ca.crt");
    server.setup = server.setup.env("SSL_CERT_FILE", system_roots.to_str().unwrap());
    for case in [
        "secret:hunter/2?+ sslmode=disable",
        "plain sslmode=disable&keepalives_retries=3&&options=-c%20work_mem=8MB",
        "tls sslmode=verify-full&sslrootcert=the+ca.crt&NAMED",
        "tls sslmode=verify-full&NAMED",
        "tls sslmode=verify-ca&NAMED",
        "tls sslmode=require&sslrootcert=system&NAMED",
        "tls sslmode=verify-full&sslrootcert=other.crt&NAMED",
    ] {
        assert_eq!(server.failure(case).await, None, "{case}");
    }
    // Anyone can get a certificate from one of the system's authorities, so it must name the host.
    server.refuses(&[("tls sslmode=verify-ca", "not valid for name")]).await;
}
