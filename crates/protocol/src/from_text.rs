//! Deserialising a type that is parsed from a string.

use std::fmt;
use std::marker::PhantomData;

use serde::de::{Deserializer, Error, Visitor};

/// Serde's `try_from` fails after the string has been read, so an error in a list's item would be given
/// the line on which the list starts. This fails while the item is being read.
pub(crate) fn deserialize<'de, D: Deserializer<'de>, T: TryFrom<String, Error = String>>(
    deserializer: D,
) -> Result<T, D::Error> {
    struct Parser<T>(PhantomData<T>);

    impl<T: TryFrom<String, Error = String>> Visitor<'_> for Parser<T> {
        type Value = T;

        fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
            formatter.write_str("a string")
        }

        fn visit_str<E: Error>(self, text: &str) -> Result<T, E> {
            text.to_owned().try_into().map_err(E::custom)
        }
    }

    deserializer.deserialize_str(Parser(PhantomData))
}
