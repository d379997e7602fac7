//! Puts the bundled dashboard in `OUT_DIR/dist`. A packaged crate carries that in `web/dist`. In a checkout it
//! is built with npm, in a copy of `web/`, so that the checkout is not written to.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

const PACKAGE_FILES: [&str; 3] = ["package.json", "package-lock.json", ".npmrc"];
const PAGES: [&str; 2] = ["index.html", "app.html"];
const ASSETS: [&str; 3] = ["dashboard.js", "dashboard.css", "licences.txt"];

fn main() -> io::Result<()> {
    let (web, out) =
        (Path::new("web"), PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets it")));
    let dist = out.join("dist");
    fs::create_dir_all(&dist)?;
    // Cargo adds this file to a crate that it packages.
    if Path::new("Cargo.toml.orig").exists() && web.join("dist").exists() {
        println!("cargo::rerun-if-changed=web/dist");
        return PAGES.iter().chain(&ASSETS).try_for_each(|it| copy(&web.join("dist"), &dist, it));
    }
    for name in
        PACKAGE_FILES.iter().chain(&["build.mjs", "src", "tsconfig.json", "without-npm.html"])
    {
        println!("cargo::rerun-if-changed=web/{name}");
    }
    match Command::new("npm").arg("--version").output() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => without_npm(web, &dist),
        _ => bundle(web, &out.join("web"), &dist),
    }
}

fn bundle(web: &Path, work: &Path, dist: &Path) -> io::Result<()> {
    // This is written only after an install has succeeded.
    let (lock, installed) = (fs::read(web.join("package-lock.json"))?, work.join("installed.json"));
    if fs::read(&installed).ok().as_ref() != Some(&lock) {
        fs::create_dir_all(work)?;
        PACKAGE_FILES.iter().try_for_each(|name| copy(web, work, name))?;
        run(Command::new("npm")
            .args(["ci", "--ignore-scripts", "--no-audit", "--no-fund", "--prefer-offline"])
            .current_dir(work))?;
        fs::write(installed, lock)?;
    }
    copy(web, work, "build.mjs")?;
    run(Command::new("node").arg(work.join("build.mjs")).arg(web.canonicalize()?).arg(dist))
}

fn without_npm(web: &Path, dist: &Path) -> io::Result<()> {
    println!("cargo::warning=npm was not found, so this build has no dashboard. All else works.");
    // A file that does not exist makes Cargo run this at every build, and so notice when npm is there.
    println!("cargo::rerun-if-changed={}", dist.join("never").display());
    PAGES
        .iter()
        .try_for_each(|it| fs::copy(web.join("without-npm.html"), dist.join(it)).map(drop))?;
    ASSETS.iter().try_for_each(|it| fs::write(dist.join(it), ""))
}

fn copy(from: &Path, to: &Path, name: &str) -> io::Result<()> {
    fs::write(to.join(name), fs::read(from.join(name))?)
}

fn run(command: &mut Command) -> io::Result<()> {
    // Cargo reads a build script's stdout as instructions.
    let status = command.stdout(io::stderr()).status()?;
    if status.success() { Ok(()) } else { Err(io::Error::other(format!("{command:?} failed"))) }
}
