//! The dashboard and the MCP App, from the files in `web/`, which are built into the binary.

use axum::Router;
use axum::routing::get;

/// Nothing from elsewhere, nothing inline, and no text that a script can turn into markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'";

macro_rules! files {
    ($($name:literal)*) => { &[$(($name, include_str!(concat!("../web/", $name)))),*] };
}

const FILES: &[(&str, &str)] = files!(
    "index.html" "icon.svg" "base.css" "dashboard.css"
    "api.js" "changes.js" "code.js" "conversation.js" "dialogs.js" "dom.js" "files.js" "main.js"
    "markdown.js" "rows.js" "screen.js" "session.js" "sidebar.js" "terminals.js" "transcript.js"
    "usage.js"
);
/// Each after those that it imports.
const APP_MODULES: &[(&str, &str)] =
    files!("dom.js" "code.js" "markdown.js" "transcript.js" "rows.js" "app.js");

pub(crate) fn dashboard() -> Router {
    FILES.iter().fold(Router::new(), |router, &(name, content)| {
        let (path, kind) = match name.rsplit('.').next() {
            Some("html") => ("/".into(), "text/html; charset=utf-8"),
            Some("css") => (format!("/web/{name}"), "text/css; charset=utf-8"),
            Some("svg") => (format!("/web/{name}"), "image/svg+xml"),
            _ => (format!("/web/{name}"), "text/javascript; charset=utf-8"),
        };
        let headers = [
            ("content-type", kind),
            ("content-security-policy", POLICY),
            ("x-content-type-options", "nosniff"),
            ("referrer-policy", "same-origin"),
            ("cache-control", "no-cache"),
        ];
        router.route(&path, get((headers, content)))
    })
}

/// An app is one document, so its modules are joined into one.
pub(crate) fn app() -> String {
    let lines = APP_MODULES
        .iter()
        .flat_map(|(_, module)| module.lines())
        .filter(|line| !line.starts_with("import "));
    format!(
        "<!doctype html><html lang=\"en\"><meta charset=\"utf-8\"><title>Wharf</title>\
         <style>{}</style><body class=\"app\"><script type=\"module\">{}</script>",
        include_str!("../web/base.css"),
        lines.collect::<Vec<_>>().join("\n"),
    )
}
