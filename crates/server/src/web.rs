//! Serves the dashboard and builds the MCP App. Their source files are in the crate's `web/` folder,
//! and are compiled into the binary.

use axum::Router;
use axum::routing::get;

/// Allows no resource from another origin and no inline script or style. It also stops scripts from
/// turning a string into markup, as `innerHTML` would.
const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'";

macro_rules! files {
    ($($name:literal)*) => { &[$(($name, include_str!(concat!("../web/", $name)))),*] };
}

const DASHBOARD_FILES: &[(&str, &str)] = files!(
    "index.html" "icon.svg" "base.css" "dashboard.css"
    "api.js" "attachments.js" "changes.js" "code.js" "conversation.js" "dialogs.js" "dom.js" "files.js" "main.js"
    "markdown.js" "rows.js" "screen.js" "session.js" "sidebar.js" "terminals.js" "transcript.js"
    "usage.js"
);
/// Each module must come after those that it imports.
const APP_MODULES: &[(&str, &str)] =
    files!("dom.js" "code.js" "markdown.js" "transcript.js" "rows.js" "app.js");

pub(crate) fn dashboard() -> Router {
    DASHBOARD_FILES.iter().fold(Router::new(), |router, &(name, content)| {
        let (path, media_type) = match name.rsplit('.').next() {
            Some("html") => ("/".into(), "text/html; charset=utf-8"),
            Some("css") => (format!("/web/{name}"), "text/css; charset=utf-8"),
            Some("svg") => (format!("/web/{name}"), "image/svg+xml"),
            _ => (format!("/web/{name}"), "text/javascript; charset=utf-8"),
        };
        let headers = [
            ("content-type", media_type),
            ("content-security-policy", CONTENT_SECURITY_POLICY),
            ("x-content-type-options", "nosniff"),
            ("referrer-policy", "same-origin"),
            ("cache-control", "no-cache"),
        ];
        router.route(&path, get((headers, content)))
    })
}

/// An MCP App must be a single HTML document, so its modules are concatenated without their imports.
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

#[cfg(test)]
mod tests {
    use super::*;

    fn imports(module: &str) -> impl Iterator<Item = &str> {
        module.split("from \"./").skip(1).filter_map(|rest| Some(rest.split_once('"')?.0))
    }

    #[test]
    fn the_app_is_one_document_that_imports_nothing() {
        let app = app();
        assert!(app.contains("class Transcript") && !app.contains("from \"./"), "{app}");
    }

    #[test]
    fn each_module_of_the_app_comes_after_those_that_it_imports() {
        for (index, (name, module)) in APP_MODULES.iter().enumerate() {
            for import in imports(module) {
                let is_earlier = APP_MODULES[..index].iter().any(|(earlier, _)| *earlier == import);
                assert!(is_earlier, "{name} imports {import}");
            }
        }
    }
}
