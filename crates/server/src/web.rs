//! Serves the dashboard and the MCP App. Their source is in the crate's `web/` folder, and `build.rs` bundles
//! it for the binary.

use axum::Router;
use axum::routing::get;

/// Allows no resource from another origin and no inline script. It also stops scripts from turning a string
/// into markup, as `innerHTML` would. The terminal's library needs inline styles.
const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; \
    img-src 'self' data:; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'";

macro_rules! bundled {
    ($name:literal) => {
        include_str!(concat!(env!("OUT_DIR"), "/dist/", $name))
    };
}

/// Each path, with its media type and content.
const FILES: [(&str, &str, &str); 5] = [
    ("/", "text/html; charset=utf-8", bundled!("index.html")),
    ("/web/dashboard.js", "text/javascript; charset=utf-8", bundled!("dashboard.js")),
    ("/web/dashboard.css", "text/css; charset=utf-8", bundled!("dashboard.css")),
    ("/web/licences.txt", "text/plain; charset=utf-8", bundled!("licences.txt")),
    ("/web/icon.svg", "image/svg+xml", include_str!("../web/icon.svg")),
];

/// The MCP App, which must be a single HTML document.
pub(crate) const APP: &str = bundled!("app.html");

pub(crate) fn dashboard() -> Router {
    FILES.into_iter().fold(Router::new(), |router, (path, media_type, content)| {
        let headers = [
            ("content-type", media_type),
            ("content-security-policy", CONTENT_SECURITY_POLICY),
            ("x-content-type-options", "nosniff"),
            ("referrer-policy", "same-origin"),
            ("cache-control", "no-cache"),
        ];
        router.route(path, get((headers, content)))
    })
}
