//! Running one of Wharf's own scripts in the sandbox. The holder runs it, so it finishes even if the host
//! dies meanwhile.

use std::ffi::OsStr;
use std::fs;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use tokio_util::sync::CancellationToken;
use wharfd_protocol::TerminalId;
use wharfd_protocol::tools::{Ending, standing};

use crate::api::{Program, Sandbox, Start, Until, Wait};
use crate::error::{ErrorKind, IoContext, Result};
use crate::fs::jail::Jail;
use crate::fs::managed::remove_tree;
use crate::git::head::object_id;
use crate::process::Programs;
use crate::settings::Settings;
use crate::threads::blocking;

/// A commit's hooks may run a project's tests.
const TIMEOUT_SECONDS: f64 = 1800.0;
/// Other programs have the number of a log entry as their id, or one below this.
const FIRST_ID: u64 = 1 << 49;
const LARGEST_RESULT: u64 = 256 << 20;

pub fn is_script(id: TerminalId) -> bool {
    id.0 >= FIRST_ID
}

pub(super) struct Script<'a> {
    text: String,
    variables: Vec<String>,
    /// The top of the source's work tree and its git folder, if the script runs there.
    source: Option<(&'a Path, &'a Path)>,
    readable: Vec<PathBuf>,
    writable: Vec<PathBuf>,
}

impl<'a> Script<'a> {
    /// The script runs as the session's programs do, at the top of the clone, and cannot reach the source.
    pub fn in_clone(text: &str) -> Self {
        Self::new(include_str!("scripts/in-clone.sh"), text, None)
    }

    /// The script can read the source. It has none of the session's variables, home or `/tmp`, so that the
    /// session's programs cannot influence it.
    pub fn in_source(text: &str, top: &'a Path, git: &'a Path) -> Self {
        Self::new(include_str!("scripts/in-source.sh"), text, Some((top, git)))
    }

    fn new(shared: &str, text: &str, source: Option<(&'a Path, &'a Path)>) -> Self {
        let text = [include_str!("scripts/common.sh"), shared, text].concat();
        Self { text, variables: Vec::new(), source, readable: Vec::new(), writable: Vec::new() }
    }

    pub fn with(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.variables.push(format!("{name}={}", value.as_ref().display()));
        self
    }

    pub fn with_optional(self, name: &str, value: &Option<String>) -> Self {
        self.with(name, value.as_deref().unwrap_or_default())
    }

    pub fn reading(mut self, path: Option<PathBuf>) -> Self {
        self.readable.extend(path);
        self
    }

    pub fn writing(mut self, path: &Path) -> Self {
        self.writable.push(path.into());
        self
    }

    /// `read` gets the results on a blocking thread, if the script succeeds.
    pub async fn run<T: Send + 'static>(
        self,
        programs: &Programs,
        sandbox: &Option<Sandbox>,
        read: impl FnOnce(&Results) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let number = getrandom::u32().map_err(std::io::Error::other).at("a script's id")?;
        let id = TerminalId(FIRST_ID + u64::from(number));
        let folder = programs.settings().run_folder.join("scripts").join(id.0.to_string());
        let out = folder.join("out");
        let (source, created) =
            (self.source.map(|(top, git)| [top, git].map(Path::to_owned)), out.clone());
        blocking(move || {
            if let Some(gone) = source.iter().flatten().find(|folder| !folder.is_dir()) {
                return Err(ErrorKind::NotFound.because(format!(
                    "The source's folder {} has been moved or removed. Put it back, or push from the session.",
                    gone.display()
                )));
            }
            fs::create_dir_all(created).at("a script's folder")
        })
        .await?;

        let scripted = programs.with_settings(self.settings(programs.settings(), &folder));
        let program = Program::Shell {
            command: self.text,
            stdin: None,
            timeout_seconds: Some(TIMEOUT_SECONDS),
        };
        let wait = Wait { until: Until::Exit, seconds: 2.0 * TIMEOUT_SECONDS };
        let start = Start { id, turn: None, program, sandbox: sandbox.clone(), wait };
        let ended = scripted.start(start, &CancellationToken::new()).await;

        let settings = programs.settings().clone();
        blocking(move || {
            let outcome = ended.and_then(|ended| {
                let results = Results(Jail::at(&settings, &out)?);
                match (ended.ending, results.text("error")) {
                    (Some(Ending::Exited(0)), _) => read(&results),
                    (_, Some(message)) => Err(results.error_kind().because(message)),
                    (ending, None) => Err(ErrorKind::Invalid.because(match ended.output.trim() {
                        "" => format!("Git failed. {}.", standing(ending)),
                        output => format!("Git failed: {output}"),
                    })),
                }
            });
            let _ = remove_tree(&folder);
            outcome
        })
        .await
    }

    fn settings(&self, session: &Settings, folder: &Path) -> Settings {
        let (out, top) = (folder.join("out"), session.top().to_owned());
        let mut settings = Settings { root: top.clone(), repository: None, ..session.clone() };
        if let Some((source, git)) = self.source {
            settings.root.clone_from(&out);
            settings.private_folder =
                session.private_folder.as_ref().map(|_| folder.join("private"));
            settings.env =
                vec![format!("SOURCE={}", source.display()), format!("CLONE={}", top.display())];
            settings.readable.extend([source.into(), git.into(), top.join(".git")]);
            settings.hidden.tops.push(source.into());
        }
        settings
            .env
            .extend(self.variables.iter().cloned().chain([format!("OUT={}", out.display())]));
        settings.readable.extend(self.readable.clone());
        settings.writable.extend(self.writable.iter().cloned().chain([out]));
        settings
    }
}

/// The files that a script has written. A hook or a filter may have written them too.
pub(super) struct Results<'a>(pub Jail<'a>);

impl Results<'_> {
    /// Empty if there is no such result.
    pub fn bytes(&self, name: &str) -> Vec<u8> {
        let mut bytes = Vec::new();
        if let Ok(file) = self.0.open_file(name.as_ref(), name) {
            let _ = file.take(LARGEST_RESULT).read_to_end(&mut bytes);
        }
        bytes
    }

    /// `None` if the result is missing or empty.
    pub fn text(&self, name: &str) -> Option<String> {
        Some(String::from_utf8_lossy(&self.bytes(name)).trim().to_owned())
            .filter(|it| !it.is_empty())
    }

    /// The items of a result, each of which ends with NUL.
    pub fn paths(&self, name: &str) -> Vec<PathBuf> {
        let bytes = self.bytes(name);
        let items = bytes.split_inclusive(|byte| *byte == 0).filter_map(|it| it.strip_suffix(&[0]));
        items.map(|item| OsStr::from_bytes(item).into()).collect()
    }

    /// The first items of such a result, for the caller.
    pub fn list(&self, name: &str) -> Vec<String> {
        self.paths(name).iter().take(200).map(|item| item.display().to_string()).collect()
    }

    pub fn id(&self, name: &str) -> Option<String> {
        object_id(&self.text(name)?)
    }

    pub fn required_id(&self, name: &str) -> Result<String> {
        self.id(name).ok_or_else(|| ErrorKind::Internal.because(format!("git gave no {name}")))
    }

    pub fn number(&self, name: &str) -> u64 {
        self.text(name).and_then(|text| text.parse().ok()).unwrap_or_default()
    }

    fn error_kind(&self) -> ErrorKind {
        match self.text("error-kind").as_deref() {
            Some("NotFound") => ErrorKind::NotFound,
            Some("Conflict") => ErrorKind::Conflict,
            _ => ErrorKind::Invalid,
        }
    }
}
