//! The commands that set up, check and maintain a host, one file for each command or pair of them.
//! `tokens` and `stores` open the host's store directly, so they work while no host is running.

pub mod connect;
pub mod doctor;
pub mod open;
pub mod project;
pub mod restart;
pub mod stores;
pub mod tokens;
