//! Checks the compatibility promises against recordings of each release.
//!
//! Each folder in `tests/fixtures/releases` was recorded from one release's binary. These tests use
//! only the binary under test and those files, so they do not depend on how the crates are
//! arranged.

mod archive;
mod comparison;
mod decoder;
mod holder;
mod home;
mod kubernetes;
mod scenario;
mod surface;
mod tape;
mod worker;

use std::path::{Path, PathBuf};

use crate::support::*;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/releases");
/// The placeholder for the test's temporary folder in a recording.
const ROOT: &str = "{root}";

/// The folder that holds one release's recordings.
struct Release(PathBuf);

impl Release {
    fn all() -> Vec<Self> {
        let folders = std::fs::read_dir(FIXTURES).unwrap();
        let releases: Vec<_> = folders.map(|folder| Self(folder.unwrap().path())).collect();
        assert!(!releases.is_empty(), "{FIXTURES} has no release");
        releases
    }

    fn load(&self, name: &str) -> Value {
        let path = self.0.join(name);
        // A test's output is shown only if it fails, and this line then says on which release.
        println!("checking against {}", path.display());
        std::fs::read_to_string(path).unwrap().parse().unwrap()
    }

    /// Writes an object with one line for each item of each member, which keeps diffs readable.
    fn save(&self, name: &str, recording: &Value) {
        std::fs::write(self.0.join(name), in_lines(recording, 2) + "\n").unwrap();
    }
}

fn in_lines(value: &Value, depth: usize) -> String {
    match value {
        Value::Object(members) if depth > 0 => {
            let line = |(key, value)| format!("{}: {}", json!(key), in_lines(value, depth - 1));
            format!("{{\n{}\n}}", members.iter().map(line).collect::<Vec<_>>().join(",\n"))
        }
        Value::Array(items) if depth > 0 => {
            format!("[\n{}\n]", items.iter().map(Value::to_string).collect::<Vec<_>>().join(",\n"))
        }
        _ => value.to_string(),
    }
}

/// Replaces text in every key and string.
fn replaced(value: &Value, from: &str, to: &str) -> Value {
    value.to_string().replace(from, to).parse().unwrap()
}

/// The members of an object, or nothing if the value is not an object.
fn members(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// The items of an array, or nothing if the value is not an array.
fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// A set-up that runs this binary.
fn setup_for(program: &Path) -> Setup {
    let mut setup = Setup::new();
    setup.program = program.into();
    setup
}

/// A set-up with a fixed `PATH`, which keeps the recording machine's own folders out of the
/// recording.
fn setup_for_recording(program: &Path) -> Setup {
    setup_for(program).env("PATH", "/usr/bin:/bin")
}

/// Records `WHARF_RELEASE_PROGRAM` as `WHARF_RELEASE_NAME`. See `docs/testing.md`.
#[tokio::test]
#[ignore = "it writes fixtures, and needs a release's binary and root"]
async fn record_a_release() {
    let variable = |name| std::env::var(name).unwrap_or_else(|_| panic!("set {name}"));
    let program = Path::new(&variable("WHARF_RELEASE_PROGRAM")).canonicalize().unwrap();
    let release = Release(Path::new(FIXTURES).join(variable("WHARF_RELEASE_NAME")));
    std::fs::create_dir_all(&release.0).unwrap();
    // Never overwrite an existing recording, because later versions are checked against it.
    let lacks = |name| !release.0.join(name).exists();
    if lacks(surface::FILE) {
        release.save(surface::FILE, &surface::record(&program).await);
    }
    if lacks(home::FILE) {
        release.save(home::FILE, &home::record(&program).await);
    }
    if lacks(holder::FILE) {
        release.save(holder::FILE, &holder::record(&program).await);
    }
    if lacks(worker::FILE) {
        release.save(worker::FILE, &worker::record(&program).await);
    }
}
