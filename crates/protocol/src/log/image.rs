//! An image in a prompt, or in a tool's result.

use base64::prelude::{BASE64_STANDARD, Engine};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Image {
    pub mime_type: String,
    pub base64: String,
}

impl Image {
    /// Providers accept images of up to 5 MB in base64.
    pub const MAX_BYTES: u64 = 3_750_000;

    /// The type of the file that begins with `head`, if it is an image that providers accept.
    pub fn mime_type_of(head: &[u8]) -> Option<&'static str> {
        match head {
            [0x89, b'P', b'N', b'G', ..] => Some("image/png"),
            [0xff, 0xd8, 0xff, ..] => Some("image/jpeg"),
            [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => Some("image/gif"),
            [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Some("image/webp"),
            _ => None,
        }
    }

    /// The error completes a sentence whose subject is the image.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, String> {
        let mime_type = Self::mime_type_of(bytes).ok_or("is not a PNG, JPEG, GIF or WebP image")?;
        if bytes.len() as u64 > Self::MAX_BYTES {
            return Err(format!("has more than {} bytes", Self::MAX_BYTES));
        }
        Ok(Self { mime_type: mime_type.into(), base64: BASE64_STANDARD.encode(bytes) })
    }

    /// `None` if `text` is not a `data:` URL. The type comes from the bytes, whatever the URL says.
    pub fn from_data_url(text: &str) -> Option<Result<Self, String>> {
        let encoded = text.strip_prefix("data:")?.split_once(";base64,").map(|(_, rest)| rest);
        let bytes = encoded.and_then(|encoded| BASE64_STANDARD.decode(encoded).ok());
        Some(bytes.ok_or("is not in base64".into()).and_then(|bytes| Self::from_bytes(&bytes)))
    }

    pub fn data_url(&self) -> String {
        format!("data:{};base64,{}", self.mime_type, self.base64)
    }
}
