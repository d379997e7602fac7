//! The seam between the host and a workspace: one request type, one reply type, one function.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use crate::jail::Jail;
use crate::relay::volume_lock;
use crate::terminal::client;
use crate::*;

/// A session's workspace. It holds nothing open, so an idle one costs only these fields.
#[derive(Clone, Serialize, Deserialize)]
pub struct Workspace {
    /// The folder, with no link in its path.
    pub root: PathBuf,
    /// The work tree and git's own folder, for a repository that reaches beyond the workspace.
    pub repository: Option<(PathBuf, PathBuf)>,
    pub session_id: String,
    /// A private folder for what commands need beside the workspace.
    pub run_folder: PathBuf,
    /// Its repository of checkpoints.
    pub checkpoints: PathBuf,
    /// For a clone, the objects that it has from its source.
    pub borrowed: PathBuf,
    /// Where an outside agent keeps its state.
    pub agent_home: PathBuf,
    /// More that its programs may read.
    pub readable: Vec<PathBuf>,
    /// `KEY=value` pairs for commands.
    pub env: Vec<String>,
    /// The host's variables that commands get beyond the usual ones.
    pub granted_env: Vec<String>,
    pub limits: Limits,
    /// Whether its files may be applied to a source folder. A pod's never are.
    #[serde(skip)]
    pub is_clone: bool,
    /// Held while its holder is started.
    #[serde(skip)]
    pub starting: Arc<tokio::sync::Mutex<()>>,
    /// Whether its file system never waits for a server. The first file operation finds out.
    #[serde(skip)]
    pub is_local: OnceLock<bool>,
    /// Where other processes serve it too, the folder that each locks while it makes a change.
    #[serde(skip)]
    pub turnstile: Option<PathBuf>,
    /// Set if all this is in a pod, to which requests are passed on.
    #[serde(skip)]
    pub relay: Option<Arc<Relay>>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Limits {
    /// About how much text one reply may hold.
    pub result_bytes: usize,
    /// How much of a terminal's output is kept.
    pub scrollback_bytes: u64,
    /// How many commands and terminals may run at once.
    pub terminals: usize,
    /// The largest file that a checkpoint holds, how many it holds, and the size of them all.
    pub checkpoint_file_bytes: u64,
    pub checkpoint_files: usize,
    pub checkpoint_bytes: u64,
    /// How long to wait for a lock on a pod's files. A host that predates it sends none, read as 0.
    pub lock_seconds: u32,
}

/// A program's stdin and stdout.
pub type Stream = tokio::io::BufReader<tokio::net::UnixStream>;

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
    Start => Sight,
    Look => Sight,
    ListTerminals => Vec<Listed>,
    End => (),
    Checkpoint => ObjectName,
    Diff => DiffPage,
    MakePlan => Planned,
    Restore => (),
    CloneFrom => (),
    ShareCheckpoints => (),
}

impl Workspace {
    /// Carries out a request. `interrupt` ends a wait early, and nothing else.
    pub async fn call<O: Operation>(
        self: &Arc<Self>,
        operation: O,
        interrupt: &CancellationToken,
    ) -> Result<O::Output> {
        let request = operation.into();
        // Boxed, or every caller's future would be as large as the largest operation's.
        let reply = match &self.relay {
            Some(relay) => Box::pin(relay.call(self, request, interrupt)).await?,
            None => match self.serve_at_once(&request) {
                Some(reply) => reply?,
                None => Box::pin(self.serve(request, interrupt)).await?,
            },
        };
        O::output(reply)
            .ok_or_else(|| ErrorKind::Internal.because("the reply is to another request"))
    }

    /// For a new session: makes its volume and starts its pod, if it is to have them.
    pub async fn create(&self) -> Result<()> {
        match &self.relay {
            Some(relay) => relay.create(self).await,
            None => Ok(()),
        }
    }

    /// Starts a program and returns its stdin and stdout. Dropping them ends the program.
    pub async fn connect(self: &Arc<Self>, start: Start) -> Result<Stream> {
        match &self.relay {
            Some(relay) => relay.connect(self, start).await,
            None => client::connect(self, start).await,
        }
    }

    fn serve_at_once(&self, request: &Request) -> Option<Result<Reply>> {
        let Request::ReadFile(read) = request else { return None };
        Some(read::read_cached(self, read)?.map(Reply::ReadFile))
    }

    pub(crate) async fn serve(
        self: &Arc<Self>,
        request: Request,
        interrupt: &CancellationToken,
    ) -> Result<Reply> {
        Ok(match request {
            Request::ReadFile(read) => Reply::ReadFile(self.jailed(read, read::read).await?),
            Request::WriteFile(write) => Reply::WriteFile(self.alone(write, files::write).await?),
            Request::EditFile(edit) => Reply::EditFile(self.alone(edit, edit::edit).await?),
            Request::ListFiles(list) => Reply::ListFiles(self.jailed(list, list::list).await?),
            Request::SearchFiles(search) => {
                Reply::SearchFiles(self.jailed(search, search::search).await?)
            }
            Request::MoveFile(paths) => Reply::MoveFile(self.alone(paths, files::rename).await?),
            Request::DeleteFile(path) => Reply::DeleteFile(self.alone(path, files::delete).await?),
            Request::Mirror(piece) => Reply::Mirror(self.jailed(piece, mirror::write).await?),
            Request::Start(start) => Reply::Start(client::start(self, start, interrupt).await?),
            Request::Look(look) => Reply::Look(client::look(self, look, interrupt).await?),
            Request::ListTerminals(_) => Reply::ListTerminals(client::list(self).await?),
            Request::Checkpoint(scope) => {
                Reply::Checkpoint(self.alone(scope, checkpoint::checkpoint).await?)
            }
            Request::Diff(crate::Diff { make_up: Some(request), .. }) => {
                let made_up = self.alone(request, checkpoint::make_up).await?;
                Reply::Diff(crate::DiffPage { made_up, ..Default::default() })
            }
            Request::Diff(crate::Diff { release: Some(request), .. }) => {
                let released = self.alone(request, checkpoint::release).await?;
                Reply::Diff(crate::DiffPage { released, ..Default::default() })
            }
            Request::Diff(diff) => Reply::Diff(self.jailed(diff, checkpoint::diff).await?),
            Request::MakePlan(plan) => Reply::MakePlan(self.jailed(plan, checkpoint::plan).await?),
            Request::Restore(plan) => {
                let restored = self.jailed(plan, |jail, plan| {
                    let _lock = volume_lock::take_for_restore(jail)?;
                    checkpoint::restore(jail, plan)
                });
                Reply::Restore(restored.await?)
            }
            Request::CloneFrom(source) => Reply::CloneFrom(checkpoint::clone(self, source).await?),
            Request::ShareCheckpoints(from) => {
                Reply::ShareCheckpoints(self.jailed(from, checkpoint::share_checkpoints).await?)
            }
            Request::End(end) => Reply::End(client::end(self, end).await?),
        })
    }

    /// Runs a blocking file operation on a thread of its own, inside the jail.
    async fn jailed<I: Send + 'static, O: Send + 'static>(
        self: &Arc<Self>,
        input: I,
        operation: impl FnOnce(&Jail, I) -> Result<O> + Send + 'static,
    ) -> Result<O> {
        let (workspace, abandoned) = (self.clone(), CancellationToken::new());
        let _abandon = abandoned.clone().drop_guard();
        blocking(move || operation(&Jail { abandoned, ..Jail::open(&workspace)? }, input)).await
    }

    /// Like `jailed`, for a change that another process's must not overlap. The thread holds the
    /// lock, since it goes on when its caller has gone.
    async fn alone<I: Send + 'static, O: Send + 'static>(
        self: &Arc<Self>,
        input: I,
        operation: fn(&Jail, I) -> Result<O>,
    ) -> Result<O> {
        self.jailed(input, move |jail, input| {
            let _lock = volume_lock::take(jail)?;
            operation(jail, input)
        })
        .await
    }
}

pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let done = tokio::task::spawn_blocking(work).await;
    done.map_err(|error| ErrorKind::Internal.because(error.to_string()))?
}
