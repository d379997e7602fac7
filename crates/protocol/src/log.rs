//! The entries of a session's log. These types are the stored format, which `docs/log-format.md`
//! describes, and `session_history` returns them to callers.

mod entry;
mod remark;
mod reply;
mod standing;

pub use self::entry::{
    Approval, Draft, Entry, Event, FileVersion, Idempotency, Image, Missed, Page, Purpose,
    Restoring, Share, StopReason, ToolOutcome, Usage,
};
pub use self::remark::remark;
pub use self::reply::{Finish, GaveUp, Part, PromptContext, Reply, Skill, ToolCall};
pub use self::standing::{Base, Changes, Head, Landing, Standing};

#[cfg(test)]
mod tests;
