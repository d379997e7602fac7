//! Real tools behind `egress`, run by an ordinary user. `tests/real/run` runs these tests in a network
//! namespace, so each address here is only that namespace's. `toolchains.rs` has the package managers.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::process::Child;

use crate::everyday_tools::{USER, ordinary_user, run};
use crate::network::{HOSTS, PUBLIC, add_addresses, sshd};
use crate::support::*;
use crate::{installed, nginx};

/// An nginx with a git repository and a Maven repository, on a port for HTTP and one for HTTPS.
struct Site {
    folder: PathBuf,
    http: u16,
    https: u16,
    _server: Child,
}

async fn site(setup: &Setup) -> Site {
    add_addresses();
    let (openssl, keytool) = (installed("conda/bin/openssl"), installed("everyday/bin/keytool"));
    let parent = "<project><modelVersion>4.0.0</modelVersion><groupId>a</groupId>\
        <artifactId>parent</artifactId><version>1</version><packaging>pom</packaging></project>";
    let fill = format!(
        "{openssl:?} req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out ../project/ca.pem -subj /CN=test -addext subjectAltName=DNS:git.example.test
        {keytool:?} -importcert -noprompt -file ../project/ca.pem -keystore ../project/ca.p12 -storepass trusted
        mkdir -p www/a/parent/1 source; echo '{parent}' > www/a/parent/1/parent-1.pom; echo served > www/index.html
        cd source; echo cloned > file; {INIT_REPO}; git clone -q --bare . ../www/repo.git
        cd ../www/repo.git; git update-server-info; chown -R {USER} ."
    );
    let (folder, http, https) =
        (setup.folder("site", &fill), free_address().port(), free_address().port());
    let certificate = setup.path("project/ca.pem");
    let server = format!(
        "server {{ listen {http}; listen {https} ssl; root www; ssl_certificate {certificate:?}; ssl_certificate_key key.pem; }}"
    );
    Site { _server: nginx(&folder, &server).await, folder, http, https }
}

async fn open(setup: Setup, egress: &[&str]) -> (Host, Session) {
    let host = setup.start().await;
    let session = host.open(json!({"cwd": host.setup.path("project"), "egress": egress})).await;
    (host, session)
}

async fn prints(session: &Session, command: &str, printed: &str) {
    let ran = run(session, command).await;
    assert!(ran["exit_code"] == 0 && text(&ran["output"]).contains(printed), "{command}: {ran}");
}

async fn is_refused(session: &Session, command: &str, hint: &str) {
    let ran = run(session, command).await;
    assert!(ran["exit_code"] != 0 && ran["hint"].to_string().contains(hint), "{command}: {ran}");
}

#[tokio::test]
async fn curl_git_node_and_maven_reach_a_listed_host_despite_the_users_own_proxy_settings() {
    let setup = ordinary_user(HOSTS);
    let Site { http, https, _server, .. } = site(&setup).await;
    let url = format!("https://git.example.test:{https}");
    let maven = format!(
        "<settings><proxies><proxy><protocol>https</protocol><host>127.0.0.1</host><port>1</port></proxy></proxies>\
         <mirrors><mirror><id>a</id><mirrorOf>*</mirrorOf><url>{url}</url></mirror></mirrors></settings>"
    );
    let dotfiles = format!(
        "echo '{maven}' > .m2/settings.xml; git config -f .gitconfig http.proxy 127.0.0.1:1; chmod a+r .gitconfig"
    );
    setup.folder("user", &dotfiles);
    let (_host, session) = open(setup, &["git.example.test"]).await;

    let pom = "<project><modelVersion>4.0.0</modelVersion><artifactId>b</artifactId><parent>\
        <groupId>a</groupId><artifactId>parent</artifactId><version>1</version></parent></project>";
    let trust = "-Djavax.net.ssl.trustStore=ca.p12 -Djavax.net.ssl.trustStorePassword=trusted";
    let fetch = format!("fetch('{url}').then(it => it.text()).then(console.log)");
    for (command, printed) in [
        (format!("curl -fsS http://git.example.test:{http}"), "served"),
        (format!("curl -fsS --cacert ca.pem {url}"), "served"),
        (
            format!("GIT_SSL_CAINFO=$PWD/ca.pem git clone -q {url}/repo.git; cat repo/file"),
            "cloned",
        ),
        (format!("NODE_EXTRA_CA_CERTS=ca.pem node -e {fetch:?}"), "served"),
        (
            format!("echo '{pom}' > pom.xml; MAVEN_OPTS='{trust}' mvn -B validate"),
            "Downloaded from a",
        ),
    ] {
        prints(&session, &command, printed).await;
    }
    // One connection to the proxy must not carry its first host's permission to the next.
    let both = format!("curl -fsS http://git.example.test:{http} http://other.example.test:{http}");
    is_refused(&session, &both, "other.example.test").await;
    is_refused(&session, &format!("curl -fsS https://{PUBLIC}:{https}"), PUBLIC).await;
    for target in ["git.example.test", PUBLIC] {
        let direct = format!("curl -fsS --noproxy '*' http://{target}:{http}");
        is_refused(&session, &direct, "only through the proxy").await;
    }
    assert_eq!(
        session.status().await["sandbox"]["refused_hosts"],
        json!(["other.example.test", PUBLIC])
    );
}

#[tokio::test]
async fn git_clones_over_ssh_with_the_systems_ssh_and_with_another() {
    let setup = ordinary_user(HOSTS);
    let site = site(&setup).await;
    let (_sshd, port) = sshd(&setup).await;
    setup.folder("project", "cp -p ../user/.ssh/id_ed25519 key");
    let folder = site.folder.display();

    let (_host, session) = open(setup, &[&format!("git.example.test:{port}")]).await;
    let clone = |ssh: &str, host: &str| {
        format!(
            "rm -rf repo; export GIT_SSH_COMMAND='{ssh} -i key -o StrictHostKeyChecking=no'
            git clone -q ssh://ada@{host}:{port}{folder}/www/repo.git; cat repo/file"
        )
    };
    for (ssh, host) in [("/usr/bin/ssh", "git.example.test"), ("ssh", "work")] {
        prints(&session, &clone(ssh, host), "cloned").await;
    }
    is_refused(&session, &clone("ssh", "other.example.test"), "other.example.test").await;
}

#[tokio::test]
async fn a_name_does_not_lead_to_a_local_address_unless_that_is_listed() {
    let setup = ordinary_user(HOSTS);
    let Site { http, _server, .. } = site(&setup).await;
    let (host, session) = open(setup, &["*"]).await;
    let get = |name: &str| format!("curl -fsS http://{name}.example.test:{http}");
    prints(&session, &get("other"), "served").await;
    for (name, kind) in [("loop", "loopback"), ("private", "private"), ("link", "link-local")] {
        is_refused(&session, &get(name), &format!("is at the {kind} address")).await;
    }
    let egress = ["private.example.test", "10.9.0.0/16"];
    prints(&host.open(json!({"scratch": true, "egress": egress})).await, &get("private"), "served")
        .await;
}

/// A company's proxy, which needs a password and sends every name to [`PUBLIC`]. Returns its port, and the
/// targets that it has admitted.
async fn company_proxy() -> (u16, Arc<Mutex<Vec<String>>>) {
    let (listener, targets) =
        (TcpListener::bind("127.0.0.1:0").await.unwrap(), Arc::<Mutex<Vec<_>>>::default());
    let (port, seen) = (listener.local_addr().unwrap().port(), targets.clone());
    let relay = async move |client: TcpStream| {
        let (mut client, mut head) = (BufReader::new(client), String::new());
        while client.read_line(&mut head).await? > 2 {}
        // This is `ada:secret`.
        if !head.contains("Basic YWRhOnNlY3JldA==") {
            return client.write_all(b"HTTP/1.1 407 No\r\nContent-Length: 0\r\n\r\n").await;
        }
        let target = head.split(' ').nth(1).unwrap().trim_end_matches('/').to_owned();
        let mut server =
            TcpStream::connect(format!("{PUBLIC}:{}", target.rsplit(':').next().unwrap())).await?;
        seen.lock().unwrap().push(target);
        match head.starts_with("CONNECT") {
            true => client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?,
            false => server.write_all(head.as_bytes()).await?,
        }
        tokio::io::copy_bidirectional(&mut client, &mut server).await.map(drop)
    };
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            let relay = relay.clone();
            tokio::spawn(async move { relay(client).await });
        }
    });
    (port, targets)
}

#[tokio::test]
async fn the_hosts_own_proxy_is_used_and_its_password_stays_out_of_the_session() {
    let (setup, (port, targets)) = (ordinary_user(HOSTS), company_proxy().await);
    let Site { http, https, _server, .. } = site(&setup).await;
    let proxy = format!("http://ada:secret@127.0.0.1:{port}");
    let setup = setup.env("HTTPS_PROXY", &proxy).env("http_proxy", &proxy);
    let (_host, session) =
        open(setup.env("NO_PROXY", "other.example.test"), &["*.example.test"]).await;
    // Only the company's proxy knows this name.
    let plain = format!("http://far.example.test:{http}");
    for url in [
        &plain,
        &format!("https://git.example.test:{https}"),
        &format!("http://other.example.test:{http}"),
    ] {
        prints(&session, &format!("curl -fsS --cacert ca.pem {url}"), "served").await;
    }
    is_refused(&session, &format!("curl -fsS http://private.example.test:{http}"), "private").await;
    assert_eq!(*targets.lock().unwrap(), [plain, format!("git.example.test:{https}")]);
    assert!(!session.output("env; cat /proc/1/environ || true").await.contains("secret"));
}
