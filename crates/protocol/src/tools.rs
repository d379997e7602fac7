//! Every tool's input and output. The doc comment on a field is its description in the tool's
//! schema, which models read on every request, so those comments are kept short.

mod branches;
mod changes;
mod checks;
mod commands;
mod disk;
mod files;
mod history;
mod host;
mod logins;
mod overview;
mod servers;
mod sessions;
mod terminals;
mod turns;
mod views;

pub use self::branches::*;
pub use self::changes::*;
pub use self::checks::*;
pub use self::commands::*;
pub use self::disk::*;
pub use self::files::*;
pub use self::history::*;
pub use self::host::*;
pub use self::logins::*;
pub use self::overview::*;
pub use self::servers::*;
pub use self::sessions::*;
pub use self::terminals::*;
pub use self::turns::*;
pub use self::views::*;
use crate::tool::Request;

macro_rules! requests {
    ($($tool:literal: $input:ty => $output:ty,)*) => {
        $(impl Request for $input {
            const TOOL: &'static str = $tool;
            type Output = $output;
        })*
    };
}

requests! {
    "session_new": SessionNew => Opened,
    "session_list": SessionList => SessionPage,
    "session_status": SessionStatus => Status,
    "session_prompt": SessionPrompt => TurnReport,
    "session_wait": SessionWait => TurnReport,
    "session_wait_any": SessionWaitAny => Settled,
    "session_steer": SessionSteer => Steered,
    "session_cancel": SessionCancel => Cancelled,
    "session_approve": SessionApprove => TurnReport,
    "session_history": SessionHistory => Entries,
    "session_diff": SessionDiff => Changed,
    "session_fork": SessionFork => Forked,
    "session_rewind": SessionRewind => Rewound,
    "session_apply": SessionApply => Applied,
    "session_sync": SessionSync => Synced,
    "session_land": SessionLand => Landed,
    "session_check": SessionCheck => Checked,
    "session_close": SessionClose => SessionClosed,
    "session_share": SessionShare => SharesSet,
    "read_file": ReadFile => FileContent,
    "write_file": WriteFile => Written,
    "edit_file": EditFile => Edited,
    "list_files": ListFiles => FileList,
    "search_files": SearchFiles => Matches,
    "move_file": MoveFile => Moved,
    "delete_file": DeleteFile => Deleted,
    "git": Git => Ran,
    "run_command": RunCommand => Ran,
    "terminal_open": TerminalOpen => Shown,
    "terminal_send": TerminalSend => Shown,
    "terminal_read": TerminalRead => Shown,
    "terminal_close": TerminalClose => TerminalClosed,
    "terminal_view": TerminalView => Viewed,
    "terminal_type": TerminalType => Viewed,
    "session_follow": SessionFollow => Followed,
    "session_outline": SessionOutline => Outline,
    "session_browse": SessionBrowse => FileList,
    "session_peek": SessionPeek => FileContent,
    "session_withdraw": SessionWithdraw => Withdrawn,
    "host_overview": HostOverview => Overview,
    "session_set_servers": SessionSetServers => ServersSet,
    "session_disk_use": SessionDiskUse => SessionOnDisk,
    "session_prune": SessionPrune => SessionClosed,
    "session_login": SessionLogin => LoginStarted,
    "host_login": HostLogin => Login,
    "host_disk_use": HostDiskUse => HostOnDisk,
    "host_clear_caches": HostClearCaches => CachesCleared,
    "host_diagnose": HostDiagnose => Findings,
    "host_templates": HostTemplates => TemplateList,
    "host_whoami": HostWhoami => Identity,
}
