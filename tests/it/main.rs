//! Wharf's behaviour, shown on the real binary over real sockets.

#[path = "../support/mod.rs"]
mod support;

mod acp;
mod approvals;
mod arguments;
mod attach;
mod bounds;
mod bridge;
mod cli;
mod clones;
mod commands;
mod compaction;
mod diff;
mod docs;
mod edits;
mod encodings;
mod files;
mod fuzz;
mod holders;
mod http;
mod log;
mod matrix;
mod notifications;
mod observability;
mod outside;
mod peers;
mod providers;
mod quotas;
mod recovery;
mod rest;
mod rewind;
mod roles;
mod sandbox;
mod sessions;
mod soak;
mod startup;
mod stateful;
mod syncs;
mod tasks;
mod terminals;
mod tokens;
mod transfer;
mod turns;
mod web;
