//! The current repository's `.wharf.toml`: `wharf init` writes a first one, and `wharf doctor` checks
//! it. `draft` decides what the first one says.

mod draft;

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use wharfd_config::{PROJECT_FILE, ProjectFile};
use wharfd_protocol::Code;
use wharfd_protocol::tools::Finding;

use crate::console::print::{self, sanitize};
use crate::exit::Exit;
use crate::git;

const CHECK: &str = "project";

pub fn init() -> Result<Exit> {
    let top = repository().map_or_else(std::env::current_dir, Ok)?;
    let list = ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"];
    let ignored = git::query(&top, &list).unwrap_or_default();
    let text = draft::text(|name| top.join(name).is_file(), ignored.split('\0'));
    let path = top.join(PROJECT_FILE);
    match File::create_new(&path).and_then(|mut file| file.write_all(text.as_bytes())) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
            let why = format!("{} exists already, and was left as it is.", path.display());
            return Err(Code::EditConflict.because(why).into());
        }
        written => written.with_context(|| format!("cannot write {}", path.display()))?,
    }
    print::out(&sanitize(&format!("Wrote {}:\n\n{text}", path.display())))?;
    print::hint(
        "Check it, and commit it if this is a repository. Sessions' programs can read the files that it includes.",
    );
    Ok(Exit::Done)
}

/// `None` if the current folder has no project file, and is not in a repository.
pub fn check() -> Option<Finding> {
    let repository = repository();
    let top = repository.clone().or_else(|| std::env::current_dir().ok())?;
    let path = top.join(PROJECT_FILE);
    let parsed = match fs::read(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            let found = format!("no {PROJECT_FILE}; `wharf init` writes one");
            return repository.map(|_| Finding::fine(CHECK, found));
        }
        Err(error) => Err(format!("{}: {error}", path.display())),
        Ok(bytes) => ProjectFile::parse(&bytes, &path).map_err(|error| error.to_string()),
    };
    Some(match parsed.map(|file| included_venv(&top, &file)) {
        Err(why) => Finding::failure(CHECK, why, "Correct it. No session opens here until then."),
        Ok(Some(venv)) => Finding::warning(
            CHECK,
            format!("include has {venv}, a Python environment, which works only where it was made"),
            "Take it out, and create it in setup.",
        ),
        Ok(None) => Finding::fine(CHECK, path.to_string_lossy()),
    })
}

fn included_venv(top: &Path, file: &ProjectFile) -> Option<String> {
    let mut paths = file.include.iter().map(ToString::to_string);
    paths.find(|path| top.join(path).join("pyvenv.cfg").exists())
}

/// The top of the repository that the current folder is in.
fn repository() -> Option<PathBuf> {
    git::query(Path::new("."), &["rev-parse", "--show-toplevel"]).map(PathBuf::from)
}
