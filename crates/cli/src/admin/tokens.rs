//! `wharf token`: creates, lists and revokes principals' tokens, directly in the host's store.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Subcommand;
use jiff::{SignedDuration, Span, SpanRelativeTo, Timestamp};
use serde_json::json;
use wharfd_host::Principal;
use wharfd_protocol::Code;
use wharfd_protocol::text::minute;
use wharfd_store::{Credential, CredentialKind, Credentials, digest, random_secret};

use super::stores::StoreArgs;
use crate::console::print::{self, DIM, RED, paint, sanitize};
use crate::exit::Exit;

/// A token's id is this many digits of its hash.
const ID_DIGITS: usize = 12;

#[derive(Subcommand)]
pub enum TokenCommand {
    /// Create a token and print it. It cannot be shown again.
    Create {
        /// The principal's name. Tokens with the same name share their sessions.
        name: String,
        /// viewer, member, admin, or one from the config.
        #[arg(long, default_value = "member")]
        role: String,
        /// A folder under which it may open sessions. May be repeated [default: the role's]
        #[arg(long = "root", value_name = "DIR")]
        roots: Vec<PathBuf>,
        /// How long the token is valid, such as 12h or 90d [default: until it is revoked]
        #[arg(long, value_name = "TIME", value_parser = duration)]
        expires: Option<SignedDuration>,
        /// Whether it may decide approvals [default: the role's setting]
        #[arg(long, value_name = "true|false")]
        approve: Option<bool>,
    },
    /// List the tokens.
    #[command(alias = "ls")]
    List {
        /// Print them as JSON.
        #[arg(long)]
        json: bool,
    },
    /// Revoke one token, or all of a principal's tokens and sign-ins. It takes effect at once.
    Revoke {
        #[arg(value_name = "NAME|ID")]
        which: String,
    },
}

pub fn token(command: TokenCommand, store: StoreArgs) -> Result<Exit> {
    let (home, config, url) = store.settings()?;
    let credentials = wharfd_store::open_credentials(home.path(), url.as_deref())
        .context("cannot open the store")?;
    let invalid = |why: String| Code::InvalidArgument.because(why);
    match command {
        TokenCommand::Create { name, role, roots, expires, approve } => {
            Principal::check_name(&name).map_err(invalid)?;
            config.roles()?.get(&role).map_err(invalid)?;
            let roots = roots.iter().map(|root| {
                root.canonicalize()
                    .ok()
                    .filter(|root| root.is_dir() && root.to_str().is_some())
                    .ok_or_else(|| invalid(format!("the root {} is not a folder", root.display())))
            });
            let token = format!("wharf_{}", random_secret());
            let roots = roots.collect::<Result<_, _>>()?;
            let expires_at = expires
                .map(|time| Timestamp::now().checked_add(time))
                .transpose()
                .context("--expires")?;
            credentials.add(&Credential {
                id: digest(&token),
                roots,
                approve,
                expires_at,
                ..Credential::new(&name, &role)
            })?;
            print::out(&token)?;
        }
        TokenCommand::List { json } => list(&*credentials, json)?,
        TokenCommand::Revoke { which } => revoke(&*credentials, &which)?,
    }
    Ok(Exit::Done)
}

fn list(credentials: &dyn Credentials, json: bool) -> Result<()> {
    let mut tokens = credentials.all()?;
    tokens.retain(|it| it.kind == CredentialKind::Token);
    tokens.iter_mut().for_each(|it| it.id.truncate(ID_DIGITS));
    if json {
        print::json(&json!({"tokens": tokens}))?;
    } else if tokens.is_empty() {
        print::note("No tokens. `wharf token create NAME` makes one.");
    } else {
        print::titled_table(["ID", "NAME", "ROLE", "EXPIRES", "ROOTS"], tokens.iter().map(row))?;
    }
    Ok(())
}

fn revoke(credentials: &dyn Credentials, which: &str) -> Result<()> {
    let mut revoked = 0;
    for credential in credentials.all()? {
        if credential.name == which || credential.id.get(..ID_DIGITS) == Some(which) {
            revoked += usize::from(credentials.remove(&credential.id)?);
        }
    }
    if revoked == 0 {
        let why = format!("no token has the name or id {which:?}. `wharf token list` shows them");
        return Err(Code::NotFound.because(why).into());
    }
    Ok(print::out(&format!("Revoked: {revoked}."))?)
}

fn row(token: &Credential) -> [String; 5] {
    let expires = match token.expires_at {
        None => paint(DIM, "never"),
        Some(_) if token.has_expired() => paint(RED, "expired"),
        Some(time) => minute(time),
    };
    let roots: Vec<_> = token.roots.iter().map(|root| root.to_string_lossy()).collect();
    [
        token.id.clone(),
        sanitize(&token.name),
        sanitize(&token.role),
        expires,
        sanitize(&roots.join(", ")),
    ]
}

fn duration(text: &str) -> Result<SignedDuration, &'static str> {
    let parsed =
        text.parse::<Span>().and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
    parsed.ok().filter(SignedDuration::is_positive).ok_or("give a time such as 12h, 90d or 4w")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_expiry_is_a_positive_time_in_units_of_fixed_length() {
        for (text, hours) in [
            ("12h", Some(12)),
            ("90d", Some(2160)),
            ("4w", Some(672)),
            ("0s", None),
            ("-1h", None),
            ("1y", None),
            ("12", None),
        ] {
            assert_eq!(duration(text).ok().map(|time| time.as_hours()), hours, "{text}");
        }
    }
}
