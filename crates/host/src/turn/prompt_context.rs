//! The facts that the built-in agent is told about its project and its session.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use tokio_util::sync::CancellationToken;
use wharfd_config::Model;
use wharfd_protocol::tools::Guidance;
use wharfd_protocol::{PromptContext, Result};
use wharfd_workspace::{ErrorKind, ReadGuidance};

use crate::session::Session;

const CUT_SHORT: &str = "\n[Cut short: read the file for the rest.]";
const MAX_SUBFOLDERS: usize = 1000;

/// The folders of the files that the agent has read or written in its present conversation, and those
/// above them, sorted.
pub(super) async fn subfolders_worked_in(session: &Arc<Session>) -> Result<Vec<String>> {
    let seen = session.seen_in_context().await?;
    let folders = seen.touched_paths().flat_map(|path| Path::new(path).ancestors().skip(1));
    let folders =
        folders.filter(|it| it.is_relative()).filter_map(Path::to_str).filter(|it| !it.is_empty());
    Ok(BTreeSet::from_iter(folders).into_iter().take(MAX_SUBFOLDERS).map(Into::into).collect())
}

/// `earlier` is what the model was last told.
pub(super) async fn read(
    session: &Session,
    model: &Model,
    subfolders: &[String],
    earlier: Option<&PromptContext>,
) -> PromptContext {
    // The rules may take about a sixth of the context window, at three bytes for each token.
    let room = model.context_window as usize / 2;
    let read =
        session.workspace.call(ReadGuidance(subfolders.into()), &CancellationToken::new()).await;
    let of_project = match read {
        Ok(guidance) => fit(guidance, room),
        // A workspace that is unreachable for now still has its rules.
        Err(error) if error.kind == ErrorKind::Unavailable => earlier.cloned().unwrap_or_default(),
        Err(_) => PromptContext::default(),
    };
    PromptContext {
        workspace: session.workspace.settings().root.display().to_string(),
        date: jiff::Timestamp::now().strftime("%Y-%m-%d").to_string(),
        read_only: session.is_read_only(),
        surroundings: surroundings(session).await,
        ..of_project
    }
}

/// The rules that always apply have `room` bytes, of which the nearest file is served first. The rules of
/// subfolders have half as much, and so have the skills.
fn fit(
    Guidance { mut rules, mut subfolder_rules, mut skills }: Guidance,
    room: usize,
) -> PromptContext {
    let cut = |files: &mut dyn Iterator<Item = &mut (String, String)>, mut room: usize| {
        for (_, text) in files {
            let end = text.floor_char_boundary(room);
            if end < text.len() {
                text.replace_range(end.., CUT_SHORT);
            }
            room -= end;
        }
    };
    cut(&mut rules.iter_mut().rev(), room);
    cut(&mut subfolder_rules.iter_mut(), room / 2);
    let mut used = 0;
    skills.retain(|skill| {
        used += skill.name.len() + skill.path.len() + skill.description.len();
        used <= room / 2
    });
    let rules = match &rules[..] {
        [] => None,
        [(path, text)] if path == "AGENTS.md" => Some(text.clone()),
        files => Some(
            Vec::from_iter(files.iter().map(|(path, text)| format!("From {path}:\n\n{text}")))
                .join("\n\n"),
        ),
    };
    PromptContext {
        rules,
        subfolder_rules: subfolder_rules.into_iter().collect(),
        skills,
        ..PromptContext::default()
    }
}

async fn surroundings(session: &Session) -> String {
    let (header, mut facts) = (&session.header, Vec::new());
    if let Some(start) = header.workspace.start() {
        facts.push(format!(
            "The workspace is a private clone, which began on the branch {}.",
            start.branch
        ));
    }
    if let Some(setup) = header.setup.as_ref().filter(|setup| setup.runs) {
        facts.push(format!("The workspace was set up with `{}`.", setup.line.command));
    }
    if let Some(check) = &header.check {
        facts.push(format!("Work here is done when this check passes: `{}`.", check.shell_text()));
    }
    if let Ok(Some(sandbox)) = session.sandbox().await {
        facts.push(
            "Commands run in a sandbox, which keeps them from the user's other files.".into(),
        );
        match session.workspace.settings().egress.common() {
            _ if !sandbox.network => facts.push("They have no network.".into()),
            Some(hosts) => {
                let hosts = Vec::from_iter(hosts.into_iter().map(String::from));
                facts.push(format!("They can reach only these hosts: {hosts:?}."));
            }
            None => {}
        }
    }
    facts.join(" ")
}
