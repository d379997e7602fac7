//! The arguments of the commands on sessions. The doc comments on them are the text of `--help`.

#[cfg(test)]
mod tests;

use std::path::PathBuf;

use clap::builder::{NonEmptyStringValueParser, PossibleValuesParser, TypedValueParser};
use clap::{Args, Subcommand};
use jiff::{SignedDuration, Span, SpanRelativeTo};
use serde::de::DeserializeOwned;
use wharfd_protocol::tools::SessionNew;
use wharfd_protocol::{ApprovalMode, Code, Result, Share};

#[derive(Subcommand)]
pub enum SessionCommand {
    /// Give a task to an agent in a new clone of this folder, and show how it did.
    Run(RunArgs),
    /// Open a session, and print its name.
    New(NewArgs),
    /// List sessions, the most recently active first.
    #[command(alias = "list")]
    Ls {
        /// Also list closed sessions.
        #[arg(short = 'a', long = "all")]
        include_closed: bool,
        /// The maximum number of sessions to list.
        #[arg(short = 'n', long, default_value_t = 100, value_name = "N")]
        limit: usize,
        /// List only sessions with this text in their name, title, owner or folder.
        search: Option<String>,
    },
    /// Show a session's state.
    Status(SessionArg),
    /// Give a session's agent a task, and show its work. Ctrl-C cancels the turn.
    Prompt {
        #[command(flatten)]
        session: SessionArg,
        /// The task. With none, or for `-`, it is read from stdin.
        text: Vec<String>,
        /// An image file to show the agent. May be repeated.
        #[arg(long = "image", value_name = "FILE")]
        images: Vec<PathBuf>,
        /// Go on until the session's check passes.
        #[arg(long)]
        until_check: bool,
        /// Print the turn's id and return at once. `wharf wait` follows the turn later.
        #[arg(short, long)]
        detach: bool,
    },
    /// Talk to a session's agent. From a pipe, each line is a prompt.
    Chat {
        /// The session's name or id [default: a new one on this folder]
        #[arg(conflicts_with = "AgentArgs")]
        session: Option<String>,
        /// Work in a private clone of this folder, until `wharf land` or `wharf apply`.
        #[arg(long, conflicts_with = "session")]
        isolate: bool,
        #[command(flatten)]
        agent: AgentArgs,
    },
    /// Show the latest turn, and follow it to its end. Ctrl-C leaves it running.
    Wait(SessionArg),
    /// Add guidance to the running turn.
    Steer {
        #[command(flatten)]
        session: SessionArg,
        /// What to tell the agent. With none, or for `-`, it is read from stdin.
        text: Vec<String>,
    },
    /// Show a session's log.
    Log {
        #[command(flatten)]
        session: SessionArg,
        /// Keep showing new entries as they are logged.
        #[arg(short, long)]
        follow: bool,
        /// Only the newest N entries.
        #[arg(short = 'n', long, value_name = "N")]
        last: Option<u64>,
    },
    /// Show what a session has changed. In a pipe, the output is a patch for `git apply`.
    Diff {
        #[command(flatten)]
        session: SessionArg,
        /// Only this file or folder.
        path: Option<String>,
        /// Only this turn, such as turn_7.
        #[arg(long = "turn", value_name = "TURN")]
        turn_id: Option<String>,
        /// Show what `wharf apply` would change now.
        #[arg(long, conflicts_with = "turn_id")]
        pending: bool,
        /// Show the number of lines changed in each file, instead of the patch.
        #[arg(long)]
        stat: bool,
    },
    /// Run a command in a session, and exit with its exit code.
    Exec(ExecArgs),
    /// Run a session's check. Exits with 1 unless it passes.
    Check(SessionArg),
    /// Find the tool call after which a session's check, or a command, first fails.
    Bisect(BisectArgs),
    /// Print the folder that a session works in.
    Path(SessionArg),
    /// Stop the running turn.
    Cancel(SessionArg),
    /// Allow the call that is waiting for approval, and follow the turn.
    Approve {
        #[command(flatten)]
        session: SessionArg,
        /// Decide only if this approval is the pending one, such as approval_9.
        approval: Option<String>,
        /// Deny the call instead.
        #[arg(long, conflicts_with = "remember")]
        deny: bool,
        /// Tell the agent why the call is denied.
        #[arg(long, value_name = "TEXT", requires = "deny")]
        reason: Option<String>,
        /// Do not ask again for this tool in this session.
        #[arg(long)]
        remember: bool,
        /// Decide nothing, but ask again for this tool from now on.
        #[arg(long, value_name = "TOOL", conflicts_with_all = ["approval", "deny", "remember"])]
        withdraw: Option<String>,
    },
    /// Open a new session with this one's conversation and a copy of its files.
    Fork {
        #[command(flatten)]
        session: SessionArg,
        /// Fork from the end of this turn [default: the current state]
        #[arg(long = "turn", value_name = "TURN")]
        turn_id: Option<String>,
        /// Take the files as they were after the log's entry with this number.
        #[arg(long, value_name = "N", conflicts_with = "turn_id")]
        seq: Option<u64>,
        /// The new session's name.
        #[arg(short, long)]
        name: Option<String>,
        /// Go on with the built-in agent and this model, which may be `default`.
        #[arg(long, value_name = "NAME")]
        model: Option<String>,
        /// Go on with this outside agent.
        #[arg(long, value_name = "NAME")]
        agent: Option<String>,
    },
    /// Restore the conversation and the session's files to their state before a turn.
    Rewind {
        #[command(flatten)]
        session: SessionArg,
        /// The first turn to undo, such as turn_7. `wharf log` shows the turns' ids.
        #[arg(value_name = "TURN")]
        turn_id: String,
    },
    /// Merge an isolated or forked session's changes into its source folder.
    Apply {
        #[command(flatten)]
        session: SessionArg,
        /// Only these files or folders.
        #[arg(value_name = "PATH")]
        paths: Vec<String>,
        /// Refuse if the session has changed since `wharf diff` showed this revision.
        #[arg(long, value_parser = NonEmptyStringValueParser::new())]
        revision: Option<String>,
        /// Refuse unless these files have passed the check, and the source has no newer commits.
        #[arg(long)]
        require_check: bool,
    },
    /// Merge the source's newer commits into a session's clone. Exits with 5 if files conflict.
    Sync {
        #[command(flatten)]
        session: SessionArg,
        /// A ref of the source [default: the branch that the clone came from]
        #[arg(long, value_name = "REF")]
        from: Option<String>,
    },
    /// Commit a session's work, and put it on a branch of its source repository.
    Land(LandArgs),
    /// Let another principal read a session, or work in it.
    Share {
        #[command(flatten)]
        session: SessionArg,
        /// Their name, or * for everyone.
        #[arg(value_name = "PRINCIPAL")]
        with: String,
        /// What they may do. `none` stops sharing with them.
        #[arg(value_parser = one_of::<Share>(["read", "write", "none"]), default_value = "read")]
        access: Share,
    },
    /// End a session's turn and processes, and hide it from the list.
    Close(CloseArgs),
    /// Show what sessions and package caches take on disk, and delete those that you pick.
    Prune(PruneArgs),
    /// Watch and type in a session's terminal. Ctrl-] detaches.
    Attach {
        #[command(flatten)]
        session: SessionArg,
        /// The terminal's id [default: the newest running terminal, or a new shell]
        terminal: Option<String>,
        /// Open a new shell, even if a terminal is running.
        #[arg(long, conflicts_with = "terminal")]
        new: bool,
    },
    /// Sign an agent in to your subscription, for its use under Wharf.
    Login(LoginArgs),
}

#[derive(Args)]
pub struct RunArgs {
    /// The task. With none, or for `-`, it is read from stdin.
    pub(super) text: Vec<String>,
    /// How many tries to run side by side [default: one for each agent and model]
    #[arg(short = 'n', long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=32))]
    pub(super) tries: Option<u16>,
    /// Outside agents for the tries to take in turn, such as claude,codex.
    #[arg(long = "agent", value_name = "NAMES", value_delimiter = ',')]
    pub(super) agents: Vec<String>,
    /// Models in the host's config, for tries by the built-in agent.
    #[arg(long = "model", value_name = "NAMES", value_delimiter = ',')]
    pub(super) models: Vec<String>,
    /// Work in this folder itself, and not in a clone.
    #[arg(long, conflicts_with = "base")]
    pub(super) here: bool,
    /// Start clean at this git ref, without your uncommitted work.
    #[arg(long, value_name = "REF")]
    pub(super) base: Option<String>,
    /// Shell text that passes when the work is done. [default: .wharf.toml's]
    #[arg(long, value_name = "TEXT")]
    pub(super) check: Option<String>,
    /// The session's name. Several tries get -1, -2 and so on after it [default: from the task]
    #[arg(long)]
    pub(super) name: Option<String>,
    /// An image file to show the agent. May be repeated.
    #[arg(long = "image", value_name = "FILE")]
    pub(super) images: Vec<PathBuf>,
    /// Whether the agent must ask before it writes or runs anything.
    #[arg(long, value_name = "MODE", value_parser = one_of::<ApprovalMode>(["auto", "ask", "read_only"]))]
    pub(super) approval: Option<ApprovalMode>,
    /// End a try once it has cost this much, by the model's price in the config.
    #[arg(long, value_name = "AMOUNT", value_parser = parse_amount)]
    pub(super) max_cost: Option<f64>,
    /// Print the sessions' names and return at once.
    #[arg(short, long)]
    pub(super) detach: bool,
    /// Start nothing, but follow and rank the tries of the earlier run with this name.
    #[arg(long, value_name = "NAME", conflicts_with_all = [
        "text", "tries", "agents", "models", "here", "base", "check", "name", "images", "approval",
        "max_cost", "detach",
    ])]
    pub(super) resume: Option<String>,
}

#[derive(Args)]
pub struct BisectArgs {
    #[command(flatten)]
    pub(super) session: SessionArg,
    /// A program and its arguments, to run in place of the check. For shell syntax, use `sh -c TEXT`.
    #[arg(last = true)]
    pub(super) command: Vec<String>,
}

#[derive(Args)]
pub struct LoginArgs {
    /// claude, codex, gemini or opencode.
    pub(super) agent: String,
    /// Delete the login instead.
    #[arg(long, conflicts_with = "arguments")]
    pub(super) remove: bool,
    /// More arguments for the agent's own sign-in.
    #[arg(last = true)]
    pub(super) arguments: Vec<String>,
}

#[derive(Args)]
pub struct ExecArgs {
    #[command(flatten)]
    pub(super) session: SessionArg,
    /// Wait for piped input, however long it takes to start.
    #[arg(short = 'i', long = "stdin")]
    pub(super) awaits_stdin: bool,
    /// The program and its arguments. For shell syntax, use `sh -c TEXT`.
    #[arg(required = true, trailing_var_arg = true)]
    pub(super) command: Vec<String>,
}

#[derive(Args)]
pub struct LandArgs {
    #[command(flatten)]
    pub(super) session: SessionArg,
    /// The branch to create or advance [default: wharf/NAME]
    #[arg(short, long)]
    pub(super) branch: Option<String>,
    /// The commit message for uncommitted work [default: the session's title]
    #[arg(short, long, value_name = "TEXT")]
    pub(super) message: Option<String>,
    /// Refuse if the session has changed since `wharf diff` showed this revision.
    #[arg(long, value_parser = NonEmptyStringValueParser::new())]
    pub(super) revision: Option<String>,
    /// Refuse unless these files have passed the check, and the source has no newer commits.
    #[arg(long)]
    pub(super) require_check: bool,
    /// Then push the branch, with your own git.
    #[arg(long)]
    pub(super) push: bool,
    /// Then push the branch, and open a pull request with your own gh.
    #[arg(long)]
    pub(super) pr: bool,
}

#[derive(Args)]
pub struct CloseArgs {
    /// The sessions' names or ids.
    #[arg(value_name = "SESSION", required = true)]
    pub(super) sessions: Vec<String>,
    /// Also permanently delete its log and any folder that Wharf created for it.
    #[arg(long)]
    pub(super) delete: bool,
    /// Do not ask before deleting work that is nowhere else.
    #[arg(short, long)]
    pub(super) force: bool,
}

#[derive(Args)]
pub struct PruneArgs {
    /// Pick these sessions.
    #[arg(value_name = "SESSION", conflicts_with_all = ["older_than", "landed"])]
    pub(super) sessions: Vec<String>,
    /// Pick your sessions that have not changed for this long, such as 12h, 30d or 2w.
    #[arg(long, value_name = "AGE", value_parser = parse_age)]
    pub(super) older_than: Option<SignedDuration>,
    /// Pick your sessions whose work is landed. With --older-than, a session must meet both.
    #[arg(long)]
    pub(super) landed: bool,
    /// Pick your package caches.
    #[arg(long)]
    pub(super) caches: bool,
    /// Show what would be deleted, and delete nothing.
    #[arg(long)]
    pub(super) dry_run: bool,
    /// Do not ask first.
    #[arg(short, long)]
    pub(super) yes: bool,
    /// Also delete picked sessions that have work that is nowhere else.
    #[arg(short, long)]
    pub(super) force: bool,
}

fn parse_amount(text: &str) -> std::result::Result<f64, &'static str> {
    text.parse().ok().filter(|amount: &f64| amount.is_finite()).ok_or("give a number, such as 2.50")
}

fn parse_age(text: &str) -> std::result::Result<SignedDuration, String> {
    let age = text.parse().and_then(|it: Span| it.to_duration(SpanRelativeTo::days_are_24_hours()));
    let advice = "give a number and a unit, such as 90m, 12h, 30d or 2w";
    age.ok().filter(|age| !age.is_negative()).ok_or_else(|| advice.into())
}

#[derive(Args)]
pub struct NewArgs {
    /// The folder to work in [default: this one]
    #[arg(value_name = "DIR", conflicts_with = "scratch")]
    cwd: Option<String>,
    /// The session's name [default: a generated name]
    #[arg(short, long)]
    name: Option<String>,
    /// Work in a new empty folder.
    #[arg(long)]
    scratch: bool,
    /// Work in a pod made from this template.
    #[arg(long, value_name = "NAME", conflicts_with_all = ["cwd", "scratch"])]
    template: Option<String>,
    /// Work in a private clone of the folder, until `wharf land` or `wharf apply`.
    #[arg(long)]
    isolate: bool,
    /// Start a clean clone at this git ref, without your uncommitted work. Implies --isolate.
    #[arg(long, value_name = "REF", conflicts_with_all = ["scratch", "template"])]
    base: Option<String>,
    /// Shell text to run before the first turn or command [default: .wharf.toml's]
    #[arg(long, value_name = "TEXT")]
    setup: Option<String>,
    /// Shell text that passes when the work is done. [default: .wharf.toml's]
    #[arg(long, value_name = "TEXT")]
    check: Option<String>,
    /// What the session is for [default: from its first prompt]
    #[arg(long, value_name = "TEXT")]
    title: Option<String>,
    /// An environment variable for the session's commands. May be repeated.
    #[arg(long, value_name = "KEY=VALUE")]
    env: Vec<String>,
    /// Let the session's programs reach only these hosts, such as pypi.org,'*.npmjs.org'. With '', none.
    #[arg(long, value_name = "HOSTS", value_delimiter = ',')]
    egress: Option<Vec<String>>,
    #[command(flatten)]
    agent: AgentArgs,
}

impl NewArgs {
    pub(super) fn into_request(self) -> Result<SessionNew> {
        let Self {
            cwd,
            name,
            scratch,
            template,
            isolate,
            base,
            setup,
            check,
            title,
            env,
            egress,
            agent,
        } = self;
        let default_cwd = (!scratch && template.is_none()).then(|| ".".into());
        Ok(SessionNew {
            cwd: cwd.or(default_cwd).map(PathBuf::from),
            name: parse_optional("name", name)?,
            scratch: Some(scratch),
            template,
            isolate: Some(isolate || base.is_some()),
            base,
            setup,
            check,
            title,
            env: Some(env),
            egress: egress.map(|hosts| hosts.into_iter().filter(|it| !it.is_empty()).collect()),
            ..agent.into()
        })
    }
}

#[derive(Args)]
pub struct SessionArg {
    /// The session's name or id.
    #[arg(value_name = "SESSION")]
    pub session_id: String,
}

// The settings of a new session's agent. A doc comment here would replace the command's description.
#[derive(Args)]
pub struct AgentArgs {
    /// A model named in the host's config.
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// An outside agent: claude, codex, gemini, opencode, or one in the host's config.
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// Standing instructions for the agent.
    #[arg(long, value_name = "TEXT")]
    system: Option<String>,
    /// Whether the agent must ask before it writes or runs anything.
    #[arg(long, value_name = "MODE", value_parser = one_of::<ApprovalMode>(["auto", "ask", "read_only"]))]
    approval: Option<ApprovalMode>,
    /// End a turn once it has cost this much, by the model's price in the config.
    #[arg(long, value_name = "AMOUNT", value_parser = parse_amount)]
    max_cost: Option<f64>,
}

impl From<AgentArgs> for SessionNew {
    fn from(AgentArgs { model, agent, system, approval, max_cost }: AgentArgs) -> Self {
        Self { model, agent, system, approval, max_cost, ..Self::default() }
    }
}

/// Parses one of these names as the protocol's enum.
fn one_of<T: DeserializeOwned + Clone + Send + Sync + 'static>(
    names: [&'static str; 3],
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(names).try_map(|name| serde_json::from_value(name.into()))
}

/// Parses an id or a name, and fails as the host would for the tool's `argument`. This is not left
/// to clap, because `--json` must print an error body.
pub(super) fn parse_required<T: DeserializeOwned>(argument: &str, text: String) -> Result<T> {
    serde_json::from_value(text.into())
        .map_err(|error| Code::InvalidArgument.because(format!("{argument}: {error}.")))
}

/// Empty text counts as no value, as it does for the host.
pub(super) fn parse_optional<T: DeserializeOwned>(
    argument: &str,
    text: Option<String>,
) -> Result<Option<T>> {
    text.filter(|text| !text.is_empty()).map(|text| parse_required(argument, text)).transpose()
}
