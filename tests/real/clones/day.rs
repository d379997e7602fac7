//! A day's work: three sessions on one Node repository become three branches at its origin.

use super::git_crypt::USE_GIT_CRYPT;
use super::lfs::USE_LFS;
use super::pre_commit::USE_PRE_COMMIT;
use super::*;
use crate::network::add_addresses;
use crate::nginx;

/// The server needs both a dependency and the ignored `.env`.
const NODE_PROJECT: &str = r#"
    echo '{"name": "shop", "scripts": {"start": "node --env-file=.env server.js"}}' > package.json
    npm install shout
    echo 'const shout = require("shout"), { readFileSync } = require("fs");
        const page = (request) => process.env.SHOP + " " + shout(readFileSync("." + request.url));
        require("http").createServer((request, response) => response.end(page(request)))
            .listen(3000, () => console.log("listening"));' > server.js
    printf 'node_modules\n.env\n' > .gitignore
    echo SHOP=corner > .env
    printf '%s\n' 'include = [".env"]' 'setup = "npm ci"' 'egress = ["git.example.test"]' > .wharf.toml
    for page in cart search login; do echo "old $page" > $page.txt; done
    seq 20 > CHANGES"#;

/// The SSH server has no LFS service, so the objects go to the origin's folder directly.
const LFS_STORE: &str = r#"git config lfs.url "file://$(dirname "$PWD")/origin.git""#;

/// Starts a registry with one package, and makes it the user's.
async fn registry(setup: &Setup) -> Child {
    add_addresses();
    let port = free_address().port();
    let url = format!("http://git.example.test:{port}");
    let mut package = json!({"name": "shout", "version": "1.0.0"});
    package["dist"] = json!({"tarball": format!("{url}/shout.tgz")});
    let index =
        json!({"name": "shout", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": package}});
    let fill = format!(
        "mkdir package www; echo '{package}' > package/package.json; echo '{index}' > www/shout
        echo 'module.exports = (text) => String(text).toUpperCase()' > package/index.js
        tar czf www/shout.tgz package
        printf '%s\\n' registry={url} audit=false update-notifier=false > ../user/.npmrc"
    );
    nginx(&setup.folder("registry", &fill), &format!("server {{ listen {port}; root www; }}")).await
}

/// Fetches a page from the session's server, as the user's browser would.
async fn fetch(session: &Session, page: &str) -> String {
    let ports = session.status().await["ports"].take();
    let [port] = list(&ports) else { panic!("{ports}") };
    assert_eq!(port["port"], 3000);
    let url = format!("{}/{page}", text(&port["url"]).trim_end_matches('/'));
    output(tokio::process::Command::new("curl").args(["-fsS", "--noproxy", "*", &url])).await
}

#[tokio::test]
async fn three_sessions_install_serve_sync_and_arrive_at_the_origin_as_branches_that_merge() {
    let setup = ordinary_user(HOSTS);
    let _registry = registry(&setup).await;
    create_source(&setup, &[NODE_PROJECT, USE_LFS, LFS_STORE, USE_GIT_CRYPT, USE_PRE_COMMIT]).await;
    let _sshd = publish_source(&setup).await;
    let host = setup.start().await;

    // Each session is ready to run, and serves its own files on the same port.
    let names = ["cart", "search", "login"];
    let sessions = futures::future::join_all(names.map(|name| isolate(&host, name))).await;
    let [cart, search, login] = &sessions[..] else { unreachable!() };
    for (session, name) in sessions.iter().zip(names) {
        assert_eq!(in_clone(session, "git status --short; ls node_modules").await, "shout\n");
        assert_eq!(session.status().await["setup"]["exit_code"], 0);
        session.write(&format!("{name}.txt"), &format!("new {name}\n")).await;
        session
            .call("terminal_open", json!({"command": "npm start", "wait_for": "listening"}))
            .await;
    }
    for (session, name) in sessions.iter().zip(names) {
        let page = fetch(session, &format!("{name}.txt")).await;
        assert_eq!(page, format!("corner NEW {}\n", name.to_uppercase()));
    }

    // They commit through the hooks and filters. One leaves its page uncommitted.
    let said = in_clone(cart, "sed -i 1s/$/-cart/ CHANGES; git commit -am 'Redo the cart'").await;
    assert_has!(said, "No unfinished work");
    in_clone(search, "sed -i 20s/$/-search/ CHANGES; git commit -m 'Note the search' CHANGES")
        .await;
    let work = "echo 'password two' > db.secret; echo padlock > icon.bin; git add -A";
    in_clone(login, &format!("{work}; git commit -m 'Redo the login'")).await;

    // Main moves.
    let moved =
        "echo 'their cart' > cart.txt; echo 'their search' > search.txt; git commit -am Pages
        echo 'logo two' > logo.bin; git commit -am Logo; git push -q; git rev-parse main > ../main";
    in_source(&host.setup, moved).await;
    let shared_with = |name| json!([{"name": name, "paths": ["CHANGES"]}]);
    for (session, overlaps) in
        [(cart, shared_with("search")), (search, shared_with("cart")), (login, json!([]))]
    {
        let status = session.status().await;
        assert_eq!((&status["behind"], &status["overlaps"]), (&json!(2), &overlaps), "{status}");
    }

    // Two of them conflict with it, and mending the files is enough.
    for (session, name) in [(cart, "cart"), (search, "search")] {
        let (page, synced) = (format!("{name}.txt"), session.call("session_sync", json!({})).await);
        assert_eq!((&synced["commits"], &synced["conflicts"]), (&json!(2), &json!([page])));
        assert_has!(session.file(&page), format!("new {name}\n=======\ntheir {name}\n"));
        assert_has!(session.fails("session_land", json!({}), "edit_conflict").await, page);
        session.write(&page, &format!("our {name}\n")).await;
        assert_eq!(changed_paths(session).await, ["CHANGES", &page]);
    }
    assert_eq!(login.call("session_sync", json!({})).await["conflicts"], json!([]));
    assert_eq!(changed_paths(login).await, ["db.secret", "icon.bin", "login.txt"]);
    assert_eq!(fetch(login, "logo.bin").await, "corner LOGO TWO\n");

    // All three land and are pushed, and the user's own checkout stays as it was.
    for (session, name) in sessions.iter().zip(names) {
        let status = session.status().await;
        assert_eq!((&status["behind"], &status["unsaved"]), (&json!(0), &json!(true)), "{status}");
        host.setup.stdout(&["land", name, "--push"]).await;
        assert_eq!(session.status().await["unsaved"], false);
        session.call("session_close", json!({"delete": true})).await;
    }
    let checkout = "git rev-parse HEAD | cmp - ../main; git status --short --branch";
    assert_eq!(in_source(&host.setup, checkout).await, "## main...origin/main\n");

    // A colleague gets everything from the origin.
    let merge = format!(
        "git-crypt export-key ../key
        git clone -q --no-checkout $(git remote get-url origin) ../colleague; cd ../colleague
        git lfs install --local; {LFS_STORE}; git reset -q --hard
        for name in cart search login; do git merge --no-edit origin/wharf/$name; done
        grep -qa GITCRYPT db.secret; git-crypt unlock ../key"
    );
    in_source(&host.setup, &merge).await;
    let files = "cd ../colleague; cat *.txt *.bin db.secret; grep -e - CHANGES";
    assert_eq!(
        in_source(&host.setup, files).await,
        "our cart\nnew login\nour search\npadlock\nlogo two\npassword two\n1-cart\n20-search\n"
    );
    let log = in_source(&host.setup, "git -C ../colleague log --format='%s by %ae'").await;
    for subject in ["Redo the cart", "Note the search", "Redo the login"] {
        assert_has!(log, format!("{subject} by ada@example.test"));
    }
}
