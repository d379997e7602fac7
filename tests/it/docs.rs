//! Checks that generated files are current. With `UPDATE_DOCS` set, rewrites them instead.

mod typescript;

use wharfd_host::{Table, reference, tools};

const MARK: &str =
    "<!-- The rest is written from the tool table: UPDATE_DOCS=1 cargo test docs -->\n\n";

fn check(name: &str, current: impl FnOnce(&str) -> String) {
    let path = format!("{}/{name}", env!("CARGO_MANIFEST_DIR"));
    let page = std::fs::read_to_string(&path).unwrap();
    if std::env::var_os("UPDATE_DOCS").is_some() {
        return std::fs::write(path, current(&page)).unwrap();
    }
    assert!(page == current(&page), "{name} is stale: run UPDATE_DOCS=1 cargo test docs");
}

#[test]
fn the_tool_reference_is_current() {
    check("docs/tools.md", |page| {
        format!("{}{MARK}{}", page.split_once(MARK).unwrap().0, reference(&Table::new(tools())))
    });
}

#[test]
fn the_openapi_document_is_current() {
    // Write one line for each path, which keeps the file short and its diffs readable.
    let document = wharfd_server::openapi(&Table::new(tools())).to_string();
    check("docs/openapi.json", |_| document.replace("\"/api/", "\n\"/api/") + "\n");
}

#[test]
fn the_dashboards_types_are_current() {
    check("crates/server/web/src/protocol.d.ts", |_| {
        typescript::declarations(&Table::new(tools()))
    });
}
