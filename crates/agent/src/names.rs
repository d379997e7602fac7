//! The names and ids that every provider accepts.

/// The longest name of a tool or an argument.
pub(crate) const LONGEST_NAME: usize = 64;

/// `name` with an underscore for each character that is no letter or digit and not in `allowed`.
pub(crate) fn replace_refused(name: &str, allowed: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric() && !allowed.contains(c), "_")
}
