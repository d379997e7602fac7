//! Authentication: finds the principal that sent a request. The host decides what that principal may do.
//!
//! A request carries the owner's token, a token from `wharf token create`, a JWT from the OIDC
//! provider, or a browser's cookie and key.
//!
//! - `middleware` runs on every protected request. Start there.
//! - `headers` reads the credential from the request, and `authenticator` checks it.
//! - `stored` looks up and records tokens, sign-in links and cookies, and `oidc` verifies JWTs.
//! - `throttle` enforces each principal's request quotas.
//! - `routes` signs browsers in and out.

mod authenticator;
mod headers;
mod middleware;
mod oidc;
mod routes;
mod stored;
mod throttle;

pub(crate) use self::authenticator::Authenticator;
pub(crate) use self::middleware::authenticate;
pub(crate) use self::oidc::Oidc;
pub(crate) use self::routes::{protected_routes, public_routes};
pub(crate) use self::throttle::Throttle;
