//! Session logs and credentials, in files or in Postgres. Internal to Wharf: this API is not offered
//! to other programs. Every call here blocks, so async code must call it from a blocking thread.
//!
//! The modules form three layers, and each layer imports only from those listed before it.
//!
//! 1. What all stores share: a log's `header`, its `summary` and its `reader`; the `log` that appends
//!    to it; and the traits in `store`, `credentials`, `medium` and `replicas`. Start at `store.rs`.
//! 2. The two stores, `files` and `postgres`.
//! 3. `open`, which chooses a store, and `transfer`, which copies sessions between stores.
//!
//! # Adding a store
//!
//! Add a module beside `files`, which is the simpler example, and a case to `open.rs`. Implement:
//!
//! | Trait | In | Job |
//! |---|---|---|
//! | `Store` | `store.rs` | Create, find, list and delete sessions. |
//! | `Medium` and `Writer` | `medium.rs` | Lock one log, and durably append a line to it. |
//! | `Source` | `reader.rs` | Read one log's bytes. |
//! | `Credentials` | `credentials.rs` | Keep the hashes of tokens. |
//! | `Replicas` | `replicas.rs` | Only if several hosts share the store: leases and notifications. |
//!
//! Numbering entries, folding the summary and skipping damaged lines are shared, and need no code.
//! The config crate checks the scheme of the store's URL, in its `store_url.rs`.

mod clock;
mod credentials;
mod error;
mod files;
mod header;
mod home_id;
mod listing;
mod log;
mod medium;
mod open;
mod postgres;
mod reader;
mod replicas;
mod secrets;
mod store;
mod summary;
mod tail;
mod transfer;

pub use clock::now;
pub use credentials::{Credential, CredentialKind, Credentials, digest, random_secret};
pub use error::{Error, Result};
pub use header::{
    CloneStart, FORMAT_VERSION, HOST_OWNER, Header, Origin, Place, ProjectCommand, SetupCommand,
};
pub use listing::{Filter, Having, ListPosition, Listed, Whose};
pub use log::{Log, Transaction};
pub use medium::{Claim, KeyUse, ReplicaLock};
pub use open::{Opened, open, open_credentials};
pub use reader::{Line, Reader};
pub use replicas::{LiveText, Notification, Replicas};
pub use secrets::Secrets;
pub use store::Store;
pub use summary::{CheckRun, Summary, Turn, TurnState, Work};
pub use transfer::{Imported, export, import};
