//! Creating a clone's git repository, on a branch of its own.

use std::path::Path;

use tokio_util::sync::CancellationToken;
use wharfd_protocol::TerminalId;
use wharfd_protocol::tools::Ending;

use crate::api::{CloneFrom, Program, Start, TerminalState, Until, Wait};
use crate::error::{ErrorKind, IoContext, Result};
use crate::fs::files::remove_tree;
use crate::process::Programs;
use crate::settings::Settings;
use crate::threads::blocking;

const GIT_TIMEOUT_SECONDS: f64 = 600.0;

/// Git reads the source's configuration here, so this runs in the sandbox. Files that are ignored
/// but tracked are copied too, since the clone would otherwise show them as deleted.
const CLONE: &str = r#"set -e
git clone --quiet --shared --no-checkout --template= -- "$SOURCE" .
if git rev-parse --quiet --verify HEAD >/dev/null; then
    git branch --force --no-track -- "$BRANCH" HEAD 2>/dev/null || true
    git read-tree HEAD
fi
git symbolic-ref HEAD "refs/heads/$BRANCH"
for key in user.name user.email core.autocrlf core.filemode; do
    if value=$(git -C "$SOURCE" config --local "$key"); then git config "$key" "$value"; fi
done
clone=$PWD
cd "$SOURCE"
git ls-files -z --cached --ignored --exclude-standard | xargs -0r cp -Pp --parents -t "$clone" -- 2>/dev/null || true
"#;

pub(super) async fn clone_repository(
    programs: &Programs,
    top: &Path,
    git: &Path,
    request: &CloneFrom,
) -> Result<()> {
    let mut cloning =
        Settings { root: top.into(), repository: None, ..Settings::clone(programs.settings()) };
    // Mount points for the source would stay in the session's own home as empty, writable folders, which
    // an agent could mistake for the source.
    let private = cloning.private_folder.take().map(|_| cloning.run_folder.join("cloning"));
    cloning.private_folder.clone_from(&private);
    cloning
        .readable
        .extend([request.tree.clone(), git.into()].into_iter().chain(request.borrowed.clone()));
    cloning.env.extend([
        format!("SOURCE={}", request.tree.display()),
        format!("BRANCH={}", request.branch),
    ]);
    let start = Start {
        id: TerminalId(0),
        turn: None,
        program: Program::Shell {
            command: CLONE.into(),
            stdin: None,
            timeout_seconds: Some(GIT_TIMEOUT_SECONDS),
        },
        sandbox: request.sandbox.clone(),
        wait: Wait { until: Until::Exit, seconds: 2.0 * GIT_TIMEOUT_SECONDS },
    };
    let ended = programs.with_settings(cloning).start(start, &CancellationToken::new()).await;
    if let Some(private) = private {
        blocking(move || remove_tree(&private).at("the clone's temporary folder")).await?;
    }
    match ended? {
        TerminalState { ending: Some(Ending::Exited(0)), .. } => Ok(()),
        failed => Err(ErrorKind::Invalid.because(format!(
            "git cannot clone {}: {}",
            request.tree.display(),
            failed.output.trim()
        ))),
    }
}
