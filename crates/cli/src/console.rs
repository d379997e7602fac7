//! The process's standard streams: `input` reads what a person types or pipes in, and `print` writes.

pub mod editor;
pub mod input;
pub mod print;
