//! `run_command` and `git`.

use std::sync::Arc;

use wharfd_protocol::Result;
use wharfd_protocol::tools::{Git, Ran, RunCommand};
use wharfd_workspace::Program;

use crate::call::{Call, commands};
use crate::session::Session;

pub(super) async fn run(call: Call, session: Arc<Session>, request: RunCommand) -> Result<Ran> {
    let RunCommand { command, stdin, timeout_seconds, wait_seconds } = request;
    let program = Program::Shell { command, stdin, timeout_seconds };
    commands::run(&call, &session, program, wait_seconds).await
}

pub(super) async fn git(call: Call, session: Arc<Session>, Git { args }: Git) -> Result<Ran> {
    commands::run(&call, &session, Program::Git { args }, None).await
}

/// The shell line that does the same as a call of `git`.
pub(super) fn git_line(request: &Git) -> Option<String> {
    shlex::try_join(["git"].into_iter().chain(request.args.iter().map(String::as_str))).ok()
}
