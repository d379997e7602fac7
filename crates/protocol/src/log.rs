//! The entries of a session's log. These types are the stored format, which `docs/log-format.md`
//! describes, and `session_history` returns them to callers.

mod check;
mod entry;
mod image;
mod outside;
mod remark;
mod reply;
mod standing;
mod usage;

pub use self::check::CheckOutcome;
pub use self::entry::{
    Approval, Draft, Entry, Event, FileVersion, Idempotency, Missed, Page, Purpose, Receivers,
    Restoring, Share, StopReason, ToolOutcome,
};
pub use self::image::Image;
pub use self::outside::{AgentConversation, AgentPoint};
pub use self::remark::remark;
pub use self::reply::{Finish, GaveUp, Part, PromptContext, Reply, Skill, ToolCall};
pub use self::standing::{Base, Changes, Head, Landing, Standing};
pub use self::usage::Usage;

#[cfg(test)]
mod tests;
