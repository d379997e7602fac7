//! Finding what a project tells agents: its files of rules, and its skills.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use wharfd_protocol::tools::Guidance;
use wharfd_protocol::{Skill, WorkspacePath};

use super::jail::{Jail, or_dot};
use crate::git::config::text_of;

/// The first of these that a folder has is its file of rules.
const RULE_FILES: [&str; 2] = ["AGENTS.md", "CLAUDE.md"];
/// Each folder in one of these is a skill. An earlier skill hides a later one of the same name.
const SKILL_PLACES: [&str; 5] =
    [".agents/skills", ".claude/skills", ".codex/skills", ".github/skills", ".opencode/skills"];
const USER_SKILL_PLACES: [&str; 3] = [".agents/skills", ".claude/skills", ".codex/skills"];
const MAX_SKILLS: usize = 100;
const LONGEST_NAME: usize = 64;
const LONGEST_DESCRIPTION: usize = 1024;

/// A file that cannot be read counts as missing.
pub(super) fn guidance(workspace: &Jail, subfolders: &[String]) -> Guidance {
    let top = workspace.elsewhere(workspace.tree).ok();
    let jail = top.as_ref().unwrap_or(workspace);
    let own = workspace.root.strip_prefix(jail.root).unwrap_or(Path::new(""));
    // Each folder as the jail names it, and as the workspace does. The nearest comes first.
    let folders =
        own.ancestors().enumerate().map(|(up, folder)| (folder, PathBuf::from("../".repeat(up))));
    let mut rules = Vec::from_iter(
        folders.clone().filter_map(|(folder, shown)| rules_in(jail, folder, &shown)),
    );
    rules.reverse();

    let mut skills = Vec::<Skill>::new();
    let of_project = folders.flat_map(|(folder, shown)| {
        SKILL_PLACES.map(|place| skills_in(jail, &folder.join(place), &shown.join(place))).concat()
    });
    let of_user = workspace.settings.user_skills.iter().flat_map(|folder| {
        workspace
            .elsewhere(folder)
            .map(|jail| skills_in(&jail, "".as_ref(), folder))
            .unwrap_or_default()
    });
    for skill in of_project.chain(of_user) {
        if skills.len() < MAX_SKILLS && skills.iter().all(|known| known.name != skill.name) {
            skills.push(skill);
        }
    }
    let below = subfolders.iter().filter_map(|it| rules_in(workspace, it.as_ref(), it.as_ref()));
    Guidance { rules, subfolder_rules: below.collect(), skills }
}

fn rules_in(jail: &Jail, folder: &Path, shown: &Path) -> Option<(String, String)> {
    let found =
        |name| Some((shown.join(name).to_str()?.to_owned(), read(jail, &folder.join(name))?));
    RULE_FILES.into_iter().find_map(found)
}

fn skills_in(jail: &Jail, place: &Path, shown: &Path) -> Vec<Skill> {
    let entries = resolve(jail, place).and_then(|it| jail.dir.read_dir(or_dot(&it)).ok());
    let mut names =
        Vec::from_iter(entries.into_iter().flatten().flatten().map(|it| it.file_name()));
    names.sort();
    let found = names.into_iter().take(MAX_SKILLS).filter_map(|name| {
        let file = Path::new(&name).join("SKILL.md");
        skill(&read(jail, &place.join(&file))?, name.to_str()?, shown.join(file).to_str()?)
    });
    found.collect()
}

/// The folders of skills in the user's home. A link counts only if it leads to a folder of the same name,
/// because a session may have made it.
pub fn user_skill_folders() -> Vec<PathBuf> {
    let places = std::env::home_dir().map(|home| USER_SKILL_PLACES.map(|place| home.join(place)));
    let folders = places.into_iter().flatten().filter_map(|place| place.canonicalize().ok());
    folders.filter(|folder| folder.ends_with("skills")).collect()
}

/// `None` if the front matter has no description, or says that only a person may pick the skill.
fn skill(text: &str, folder: &str, path: &str) -> Option<Skill> {
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "kebab-case")]
    struct FrontMatter {
        name: Option<String>,
        description: Option<String>,
        disable_model_invocation: bool,
    }
    let (yaml, _) = text.trim_start().strip_prefix("---")?.split_once("\n---")?;
    // People often leave a colon in a description unquoted, and other agents accept that.
    let field =
        |key: &str| Some(yaml.lines().find_map(|it| it.strip_prefix(key))?.trim().to_owned());
    let front = serde_saphyr::from_str(yaml).unwrap_or_else(|_| FrontMatter {
        name: field("name:"),
        description: field("description:"),
        disable_model_invocation: field("disable-model-invocation:").is_some_and(|it| it == "true"),
    });
    let one_line = |text: &str, max| {
        Vec::from_iter(text.split_whitespace()).join(" ").chars().take(max).collect()
    };
    let description = front.description.filter(|_| !front.disable_model_invocation)?;
    Some(Skill {
        name: one_line(front.name.as_deref().unwrap_or(folder), LONGEST_NAME),
        description: one_line(&description, LONGEST_DESCRIPTION),
        path: path.into(),
    })
}

fn resolve(jail: &Jail, path: &Path) -> Option<PathBuf> {
    jail.resolve(&WorkspacePath(Path::new(".").join(path).to_str()?.into())).ok()
}

fn read(jail: &Jail, path: &Path) -> Option<String> {
    text_of(jail.open_file(&resolve(jail, path)?, "").ok()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_skill_is_read_from_front_matter_as_people_write_it() {
        for (front, expected) in [
            ("name: pdf\ndescription: Reads PDFs.\nlicense: MIT", Some(("pdf", "Reads PDFs."))),
            ("description: >\r\n  Two\r\n  lines\r", Some(("folder", "Two lines"))),
            ("name: a\ndescription: Use when: asked", Some(("a", "Use when: asked"))),
            ("description: Deploys\ndisable-model-invocation: true", None),
            ("name: bare", None),
        ] {
            let found = skill(&format!("---\n{front}\n---\nBody"), "folder", "path");
            assert_eq!(found.as_ref().map(|it| (&*it.name, &*it.description)), expected, "{front}");
        }
    }
}
