//! Waits for a session's set-up, for as long as it takes, before a program is started there.

use wharfd_client::{Client, RemoteHost};
use wharfd_protocol::tools::{SessionStatus, Setup, TerminalRead};
use wharfd_protocol::{Code, Request, Result, TerminalId};

use crate::console::print;
use crate::display::state::attach_command;

/// Returns once the set-up's program has ended. Nothing has been started until then, so it is safe
/// for Ctrl-C to end this process.
pub async fn wait(host: &RemoteHost, session: &str) -> Result<()> {
    let Some(terminal_id) = running_terminal(host, session).await? else { return Ok(()) };
    let attach = attach_command(session, terminal_id);
    print::hint(&format!("Waiting for the set-up. To watch it: {attach}"));
    let request = TerminalRead::until_exit(terminal_id);
    // If the terminal cannot be read, as when it has been closed, `call_after` does the waiting.
    while host.call_in(session, request.clone()).await.is_ok_and(|shown| shown.running) {}
    Ok(())
}

/// Calls a tool that waits for the set-up, again each time that the host gives up waiting.
pub async fn call_after<R: Request + Clone>(
    host: &RemoteHost,
    session: &str,
    request: R,
) -> Result<R::Output> {
    let mut may_be_setting_up = true;
    loop {
        match host.call_in(session, request.clone()).await {
            // Call once more even if the set-up has ended, because it may have ended only just now.
            Err(error) if error.code == Code::SessionBusy && may_be_setting_up => {
                may_be_setting_up = running_terminal(host, session).await?.is_some();
            }
            result => return result,
        }
    }
}

async fn running_terminal(host: &RemoteHost, session: &str) -> Result<Option<TerminalId>> {
    let status = host.call_in(session, SessionStatus {}).await?;
    let setup = status.session.setup.filter(|setup| setup.running);
    Ok(setup.map(|Setup { terminal_id, .. }| terminal_id))
}
