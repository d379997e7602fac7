//! The dashboard's files. `tests/real` uses them in a browser.

use reqwest::Method;

use crate::support::*;

#[tokio::test]
async fn every_file_that_the_dashboard_loads_is_served() {
    let host = Host::start().await;
    let (mut paths, mut fetched) = (vec!["/".to_owned()], 0);
    while let Some(path) = paths.get(fetched) {
        let response = host.client.bare(Method::GET, path).send().await.unwrap();
        assert_eq!(response.status(), 200, "{path}");
        for quoted in response.text().await.unwrap().split(['"', '\'']) {
            let name = quoted.strip_prefix("./").or(quoted.strip_prefix("/web/"));
            let path = name.map(|name| format!("/web/{name}"));
            paths.extend(path.filter(|path| !paths.contains(path)));
        }
        fetched += 1;
    }
    assert!(paths.contains(&"/web/terminals.js".into()), "{paths:?}");
}

#[tokio::test]
async fn the_page_may_run_only_its_own_scripts() {
    let host = Host::start().await;
    let page = host.client.bare(Method::GET, "/").send().await.unwrap();
    assert_has!(
        page.headers()["content-security-policy"].to_str().unwrap(),
        "default-src 'none'; script-src 'self';"
    );
}
