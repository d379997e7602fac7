//! Preparing the folders in which an outside agent keeps its state.

use std::collections::BTreeMap;
use std::fs::Permissions;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use cap_std::fs::Dir;

use crate::api::Files;
use crate::fs::staged::StagedFile;

/// The variables with which tools find what is in the user's home, when `HOME` is another folder.
const IN_USERS_HOME: [(&str, &str); 8] = [
    ("GIT_CONFIG_GLOBAL", ".gitconfig"),
    ("RUSTUP_HOME", ".rustup"),
    ("VOLTA_HOME", ".volta"),
    ("ASDF_DATA_DIR", ".asdf"),
    ("PYENV_ROOT", ".pyenv"),
    ("RBENV_ROOT", ".rbenv"),
    ("MISE_DATA_DIR", ".local/share/mise"),
    ("MISE_CONFIG_DIR", ".config/mise"),
];

/// Gives a program its own `HOME`, with `files` in it. Git and toolchains keep the user's settings.
pub(super) fn use_own_home(
    home: &Path,
    files: Files,
    env: &mut BTreeMap<String, String>,
) -> io::Result<()> {
    put_files(home, files)?;
    let user =
        PathBuf::from(env.insert("HOME".into(), home.display().to_string()).unwrap_or_default());
    env.remove("XDG_CONFIG_HOME");
    for (name, path) in IN_USERS_HOME.map(|(name, path)| (name, user.join(path))) {
        if path.exists() {
            env.entry(name.into()).or_insert(path.display().to_string());
        }
    }
    Ok(())
}

/// Each file is replaced in one step, because another session's agent may be reading it. A script is
/// made executable.
pub(super) fn put_files(folder: &Path, files: Files) -> io::Result<()> {
    std::fs::create_dir_all(folder)?;
    // An earlier run may have left symbolic links here, so write through a handle that cannot
    // leave the folder.
    let top = Dir::open_ambient_dir(folder, cap_std::ambient_authority())?;
    for (path, content) in files {
        let parent = Path::new(".").join(path.parent().unwrap_or(&path));
        top.create_dir_all(&parent)?;
        let parent = top.open_dir(parent)?;
        let mut staged = StagedFile::new(&parent)?;
        let mode = if content.starts_with(b"#!") { 0o700 } else { 0o600 };
        staged.file.set_permissions(Permissions::from_mode(mode))?;
        staged.file.write_all(&content)?;
        staged.replace(path.file_name().unwrap_or_default())?;
    }
    Ok(())
}
