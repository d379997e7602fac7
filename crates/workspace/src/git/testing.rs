//! Running the real git in tests, to make the files that Wharf reads or to check those it writes.

use std::path::Path;
use std::process::Command;

/// Runs a bash script in `folder`, which is created if needed, and returns its output. The script
/// must succeed. Git sees neither the user's configuration nor a repository above the folder.
pub(crate) fn shell(folder: &Path, script: &str) -> String {
    std::fs::create_dir_all(folder).unwrap();
    let output = Command::new("bash")
        .args(["-ec", script])
        .current_dir(folder)
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap())
        .env("GIT_CONFIG_NOSYSTEM", "1")
        .env("GIT_CEILING_DIRECTORIES", folder.parent().unwrap())
        .output()
        .unwrap();
    assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}
