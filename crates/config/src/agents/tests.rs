use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;

use super::*;

const KEY: (&str, &str) = ("OPENAI_API_KEY", "sk-0123456789");

fn in_pod() -> Circumstances<'static> {
    let home = Path::new("/own");
    Circumstances { home, login: None, needs_questions: false, is_on_this_machine: false }
}

fn agents(config: &str, variables: &[(&str, &str)]) -> BTreeMap<String, Agent> {
    resolve(&toml::from_str(config).unwrap(), &Environment::with(variables)).unwrap()
}

fn settings(files: &[(PathBuf, Vec<u8>)]) -> toml::Table {
    toml::from_slice(&files.last().unwrap().1).unwrap()
}

#[test]
fn a_table_replaces_a_preset_if_it_has_a_command_and_otherwise_adds_to_it() {
    let replaced = agents("codex.command = 'mine'", &[KEY])["codex"].launch(in_pod()).unwrap();
    assert_eq!((replaced.command, replaced.env.len()), (vec!["mine".to_owned()], 0));

    let table = "[codex]\nargs = ['-x']\nenv.A = 'b'\nsettings.features.apps = false";
    let added = agents(table, &[KEY])["codex"].launch(in_pod()).unwrap();
    assert_eq!([&*added.command[0], &added.args[0], &added.env["A"]], ["codex-acp", "-x", "b"]);
    let features = settings(&added.home_files)["features"].to_string();
    assert_eq!(features, "{ apps = false, shell_snapshot = false }");
}

#[test]
fn an_agent_with_a_login_gets_neither_the_key_nor_the_address_that_goes_with_it() {
    let agents = agents("", &[KEY, ("OPENAI_BASE_URL", "http://gateway"), ("OTHER", "x")]);
    let with_key = agents["codex"].launch(in_pod()).unwrap();
    assert_eq!([&*with_key.env[KEY.0], &with_key.env["CODEX_HOME"]], [KEY.1, "/own/.codex"]);
    assert!(settings(&with_key.home_files).contains_key("openai_base_url"));
    assert!(!with_key.env.contains_key("OTHER"));

    let login = Some(Path::new("/login"));
    let with_login = agents["codex"].launch(Circumstances { login, ..in_pod() }).unwrap();
    assert_eq!(with_login.env["CODEX_HOME"], "/login/.codex");
    assert!(!with_login.env.contains_key(KEY.0));
    assert!(!settings(&with_login.login_files).contains_key("openai_base_url"));
}

#[test]
fn a_program_is_found_off_the_path_with_its_packages_and_its_runtime() {
    let folder = tempfile::tempdir().unwrap();
    let home = folder.path().canonicalize().unwrap();
    let agents = agents("", &[("HOME", home.to_str().unwrap())]);
    let error = agents["gemini"].installed().err().unwrap();
    assert!(error.ends_with("npm install -g @google/gemini-cli"), "{error}");

    let prefix = home.join(".nvm/versions/node/v24.1.0");
    let (node, script) = (prefix.join("bin/node"), prefix.join("lib/node_modules/g/cli.js"));
    for (path, text) in [(&node, ""), (&script, "#!/usr/bin/env -S node --no-warnings\n")] {
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
        std::fs::set_permissions(path, PermissionsExt::from_mode(0o755)).unwrap();
    }
    symlink(&script, prefix.join("bin/gemini")).unwrap();
    let Installed { command, needs, .. } = agents["gemini"].installed().unwrap();
    assert_eq!(command, [&node, &script].map(|it| it.to_str().unwrap()));
    assert_eq!(needs, [prefix.join("lib/node_modules"), prefix.join("lib"), node]);
}
