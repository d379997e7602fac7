//! The process's standard streams and signals: `input` reads what a person types or pipes in, `editor`
//! edits a line, `print` writes, and `signals` waits to be told to stop.

pub mod editor;
pub mod input;
pub mod print;
pub mod signals;
