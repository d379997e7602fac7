//! The text of a first `.wharf.toml`, from the files that a repository has.

use serde_json::json;
use wharfd_protocol::PathPattern;

/// The environment ignores itself, so that it stays out of the session's diff.
const PIP: &str = "python3 -m venv .venv && echo '*' > .venv/.gitignore && \
    .venv/bin/pip install -r requirements.txt";

/// The files that show a package manager is in use, and its command to install what they lock.
type Installer = (&'static [&'static str], &'static str);

/// One list for each language. Only the first match in a list is used, because a project that has
/// changed its package manager often keeps the old files.
const INSTALLERS: [&[Installer]; 7] = [
    &[
        (&["pnpm-lock.yaml"], "pnpm install --frozen-lockfile"),
        (&["bun.lock"], "bun install --frozen-lockfile"),
        (&["bun.lockb"], "bun install --frozen-lockfile"),
        (&["yarn.lock", ".yarnrc.yml"], "yarn install --immutable"),
        (&["yarn.lock"], "yarn install --frozen-lockfile"),
        (&["package-lock.json"], "npm ci"),
        (&["npm-shrinkwrap.json"], "npm ci"),
        (&["package.json"], "npm install --no-package-lock"),
    ],
    &[
        (&["uv.lock"], "uv sync --frozen"),
        (&["poetry.lock"], "poetry install"),
        (&["pdm.lock"], "pdm sync"),
        (&["Pipfile.lock"], "pipenv sync --dev"),
        (&["requirements.txt"], PIP),
    ],
    &[(&["Cargo.lock"], "cargo fetch")],
    &[(&["go.mod"], "go mod download")],
    &[(&["Gemfile.lock"], "bundle install")],
    &[(&["composer.lock"], "composer install --no-interaction")],
    &[(&["mix.lock"], "mix deps.get")],
];

/// Like `INSTALLERS`, with the command that runs the tests.
const TEST_RUNNERS: [&[Installer]; 6] = [
    &[
        (&["pnpm-lock.yaml"], "pnpm test"),
        (&["bun.lock"], "bun run test"),
        (&["yarn.lock"], "yarn test"),
        (&["package.json"], "npm test"),
    ],
    &[
        (&["uv.lock"], "uv run pytest -q"),
        (&["poetry.lock"], "poetry run pytest -q"),
        (&["pdm.lock"], "pdm run pytest -q"),
        (&["Pipfile.lock"], "pipenv run pytest -q"),
        (&["requirements.txt"], ".venv/bin/python -m pytest -q"),
    ],
    &[(&["Cargo.toml"], "cargo test")],
    &[(&["go.mod"], "go test ./...")],
    &[(&["Gemfile.lock", ".rspec"], "bundle exec rspec")],
    &[(&["mix.lock"], "mix test")],
];

/// Local settings that a project needs in order to run, besides `.env` and its variants.
const SETTINGS: [&str; 4] = [".envrc", ".dev.vars", "local.properties", "local_settings.py"];

/// `ignored` has the paths that git ignores, with a slash after each folder.
pub fn text<'a>(has_file: impl Fn(&str) -> bool, ignored: impl Iterator<Item = &'a str>) -> String {
    let in_use = |(files, _): &&Installer| files.iter().all(|file| has_file(file));
    let line = |key: &str, languages: &[&[Installer]], example: &str| {
        let commands = languages.iter().filter_map(|list| Some(list.iter().find(in_use)?.1));
        // A JSON string is also a TOML string.
        match Vec::from_iter(commands).join(" && ") {
            none if none.is_empty() => format!("# {key} = {}", json!(example)),
            commands => format!("{key} = {}", json!(commands)),
        }
    };
    let setup = line("setup", &INSTALLERS, "make deps");
    let check = line("check", &TEST_RUNNERS, "make test");
    let paths = ignored.filter(|path| is_local_settings(path)).map(|path| json!(path).to_string());
    let include = match Vec::from_iter(paths).join(", ") {
        none if none.is_empty() => "# include = [\".env\"]".into(),
        paths => format!("include = [{paths}]"),
    };
    format!(
        "# Ignored paths to copy into each session's clone.\n{include}\n\n\
         # Runs once in each new clone, in the sandbox.\n{setup}\n\n\
         # Passes when work is done. It is a guess, so try it.\n{check}\n"
    )
}

/// A folder never matches, which rules out a Python environment named `.env`. Production secrets are
/// left for a person to add.
fn is_local_settings(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    let is_env = name == ".env" || (name.starts_with(".env.") && !name.contains("prod"));
    (is_env || SETTINGS.contains(&name)) && PathPattern::try_from(path.to_owned()).is_ok()
}

#[cfg(test)]
mod tests {
    use wharfd_config::ProjectFile;

    use super::*;

    fn draft(files: &str, ignored: &str) -> ProjectFile {
        let text = text(|name| files.split(' ').any(|file| file == name), ignored.split(' '));
        ProjectFile::parse(text.as_bytes(), "draft".as_ref()).unwrap()
    }

    #[test]
    fn the_setup_has_one_installer_for_each_language() {
        for (files, setup) in [
            ("README.md", None),
            ("package.json package-lock.json", Some("npm ci")),
            ("package-lock.json pnpm-lock.yaml", Some("pnpm install --frozen-lockfile")),
            ("yarn.lock .yarnrc.yml", Some("yarn install --immutable")),
            ("requirements.txt", Some(PIP)),
            ("Cargo.lock requirements.txt uv.lock", Some("uv sync --frozen && cargo fetch")),
        ] {
            assert_eq!(draft(files, "").setup.as_deref(), setup, "{files}");
        }
    }

    #[test]
    fn the_check_has_one_test_runner_for_each_language() {
        let check = draft("package.json yarn.lock go.mod", "").check;
        assert_eq!(check.as_deref(), Some("yarn test && go test ./..."));
        assert_eq!(draft("README.md", "").check, None);
    }

    #[test]
    fn only_local_settings_are_included() {
        let ignored = ".env .env.production .venv/ api/.env/ a\"b/.env.local node_modules/ a?/.env";
        let include = Vec::from_iter(draft("", ignored).include.into_iter().map(String::from));
        assert_eq!(include, [".env", "a\"b/.env.local"]);
    }
}
