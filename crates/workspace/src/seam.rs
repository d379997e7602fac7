//! The seam between the host and a workspace: one request type, one reply type, one function.

use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use crate::jail::Jail;
use crate::*;

/// A session's workspace. It holds nothing open, so an idle one costs only these fields.
#[derive(Clone, Serialize, Deserialize)]
pub struct Workspace {
    /// The folder, with no link in its path.
    pub root: PathBuf,
    pub session_id: String,
    /// A private folder for what commands need beside the workspace.
    pub run_folder: PathBuf,
    /// `KEY=value` pairs for commands.
    pub env: Vec<String>,
    /// About how much text one reply may hold.
    pub result_bytes: usize,
    /// The time-out of a command that names none.
    pub command_seconds: u64,
}

/// A request that is known to get one kind of reply.
pub trait Operation: Into<Request> {
    type Output;

    fn output(reply: Reply) -> Option<Self::Output>;
}

macro_rules! operations {
    ($($request:ident => $output:ty,)*) => {
        #[derive(Serialize, Deserialize)]
        pub enum Request { $($request($request),)* }

        #[derive(Serialize, Deserialize)]
        pub enum Reply { $($request($output),)* }

        $(impl From<$request> for Request {
            fn from(request: $request) -> Self {
                Self::$request(request)
            }
        }

        impl Operation for $request {
            type Output = $output;

            fn output(reply: Reply) -> Option<$output> {
                if let Reply::$request(output) = reply { Some(output) } else { None }
            }
        })*
    };
}

operations! {
    ReadFile => FileContent,
    WriteFile => Written,
    EditFile => Edited,
    ListFiles => FileList,
    SearchFiles => Matches,
    MoveFile => Moved,
    DeleteFile => Deleted,
    Mirror => u64,
    Git => CommandOutput,
    RunCommand => CommandOutput,
    EndProcesses => (),
}

impl Workspace {
    /// Carries out a request. `cancel` ends a command early; file operations always finish.
    pub async fn call<O: Operation>(
        self: &Arc<Self>,
        operation: O,
        cancel: &CancellationToken,
    ) -> Result<O::Output> {
        O::output(self.serve(operation.into(), cancel).await?)
            .ok_or_else(|| ErrorKind::Internal.because("the reply is to another request"))
    }

    async fn serve(
        self: &Arc<Self>,
        request: Request,
        cancel: &CancellationToken,
    ) -> Result<Reply> {
        Ok(match request {
            Request::ReadFile(read) => Reply::ReadFile(self.jailed(read, read::read).await?),
            Request::WriteFile(write) => Reply::WriteFile(self.jailed(write, files::write).await?),
            Request::EditFile(edit) => Reply::EditFile(self.jailed(edit, edit::edit).await?),
            Request::ListFiles(list) => Reply::ListFiles(self.jailed(list, list::list).await?),
            Request::SearchFiles(search) => {
                Reply::SearchFiles(self.jailed(search, search::search).await?)
            }
            Request::MoveFile(paths) => Reply::MoveFile(self.jailed(paths, files::rename).await?),
            Request::DeleteFile(path) => Reply::DeleteFile(self.jailed(path, files::delete).await?),
            Request::Mirror(piece) => Reply::Mirror(self.jailed(piece, mirror::write).await?),
            Request::Git(git) => Reply::Git(command::git(self, git, cancel).await?),
            Request::RunCommand(run) => Reply::RunCommand(command::shell(self, run, cancel).await?),
            Request::EndProcesses(_) => Reply::EndProcesses(command::end_all(self).await?),
        })
    }

    /// Runs a blocking file operation on a thread of its own, inside the jail.
    async fn jailed<I: Send + 'static, O: Send + 'static>(
        self: &Arc<Self>,
        input: I,
        operation: fn(&Jail, I) -> Result<O>,
    ) -> Result<O> {
        let workspace = self.clone();
        blocking(move || operation(&Jail::open(&workspace)?, input)).await
    }
}

pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let done = tokio::task::spawn_blocking(work).await;
    done.map_err(|error| ErrorKind::Internal.because(error.to_string()))?
}
