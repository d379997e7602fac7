use wharfd_host::{Table, reference, tools};

const MARK: &str =
    "<!-- The rest is written from the tool table: UPDATE_DOCS=1 cargo test docs -->\n\n";

#[test]
fn the_tool_reference_is_current() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/tools.md");
    let page = std::fs::read_to_string(path).unwrap();
    let (introduction, _) = page.split_once(MARK).unwrap();
    let current = format!("{introduction}{MARK}{}", reference(&Table::new(tools())));
    if std::env::var_os("UPDATE_DOCS").is_some() {
        return std::fs::write(path, current).unwrap();
    }
    assert!(page == current, "docs/tools.md is stale: run UPDATE_DOCS=1 cargo test docs");
}
