//! The ids and kinds of git objects.

use std::io;

use serde::{Deserialize, Serialize};
use sha1::{Digest, Sha1};

/// The SHA-1 hash of an object's header and content.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub(crate) struct Id(pub [u8; 20]);

/// The numbers are those that a pack uses.
#[derive(Clone, Copy)]
pub(crate) enum Kind {
    Tree = 2,
    Blob = 3,
}

impl Kind {
    pub fn header(self, len: usize) -> String {
        format!("{} {len}\0", if let Self::Tree = self { "tree" } else { "blob" })
    }
}

impl Id {
    pub fn of(kind: Kind, bytes: &[u8]) -> Self {
        Self(
            Sha1::new()
                .chain_update(kind.header(bytes.len()))
                .chain_update(bytes)
                .finalize()
                .into(),
        )
    }

    pub fn parse(name: &str) -> io::Result<Self> {
        hex::FromHex::from_hex(name).map(Self).map_err(io::Error::other)
    }

    pub fn name(self) -> String {
        hex::encode(self.0)
    }
}
