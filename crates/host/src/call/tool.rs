//! A tool: its typed input and output, its handler, and what it declares about itself.

use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use serde_json::{Value, json};
use wharfd_protocol::{
    AccessLevel, Code, IDEMPOTENCY_KEY, Object, Request, Result, SESSION_ID, ToolOutput,
};

use super::footprint::Footprint;
use super::outcome::CHECKPOINT_ERROR;
use super::table::schema;
use super::{Call, Effect, Returned};
use crate::policy::{Permission, Principal, Rule};
use crate::session::Session;

/// What a tool may do. MCP's annotations and REST's methods follow from it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    /// Changes files.
    Write,
    /// Runs programs, which may do anything.
    Run,
    /// Creates sessions or directs their turns, and destroys nothing.
    Manage,
    /// Ends or removes something that a session has.
    End,
}

/// What a tool acts on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    Host,
    Session,
    /// A session's workspace. A turn can call only these tools.
    Workspace,
}

pub struct Tool {
    pub name: &'static str,
    pub description: &'static str,
    pub access: Access,
    pub scope: Scope,
    /// False for a tool that only Wharf's own clients call.
    pub listed: bool,
    pub input_schema: Arc<Object>,
    pub output_schema: Arc<Object>,
    /// The input as a turn sees it, without `session_id` and `idempotency_key`.
    pub(super) turn_schema: Arc<Object>,
    pub(super) permission: Permission,
    /// The access to the session that the caller needs.
    pub(super) required_access: AccessLevel,
    /// An argument that may be a secret, and so is kept out of the log.
    pub(super) secret_argument: Option<&'static str>,
    /// Whether a direct call waits for the session's set-up.
    pub(super) awaits_setup: bool,
    /// Whether the tool runs programs although it is not a workspace tool.
    runs_programs: bool,
    bind: Box<dyn Fn(Object) -> Result<Bound> + Send + Sync>,
}

/// A handler together with its parsed input.
pub(super) enum Bound {
    Host(Box<dyn FnOnce(Call) -> Running + Send>),
    Session(SessionHandler, Footprint),
}

pub(super) type SessionHandler = Box<dyn FnOnce(Call, Arc<Session>) -> Running + Send>;
type Running = BoxFuture<'static, Returned>;

impl Tool {
    /// A tool that names no session.
    pub fn host<I: Request, F>(
        access: Access,
        handler: fn(Call, I) -> F,
        description: &'static str,
    ) -> Self
    where
        F: Future<Output = Result<I::Output>> + Send + 'static,
    {
        Self::new(Scope::Host, access, description, move |input| {
            Bound::Host(Box::new(move |call| start(handler(call, input))))
        })
    }

    /// A tool that acts on a session as a whole.
    pub(crate) fn session<I: Request, F>(
        access: Access,
        handler: fn(Call, Arc<Session>, I) -> F,
        description: &'static str,
    ) -> Self
    where
        F: Future<Output = Result<I::Output>> + Send + 'static,
    {
        let bind = move |input| Bound::Session(bind_input(handler, input), Footprint::Nothing);
        Self::new(Scope::Session, access, description, bind).with_session_id()
    }

    /// A tool that works in a session's workspace, and that the session's agent can call too.
    pub(crate) fn workspace<I: Request, F>(
        effect: Effect<I>,
        handler: fn(Call, Arc<Session>, I) -> F,
        description: &'static str,
    ) -> Self
    where
        F: Future<Output = Result<I::Output>> + Send + 'static,
    {
        let access = match effect {
            Effect::Inspects | Effect::ReadsFile(_) => Access::Read,
            Effect::WritesFiles(_) => Access::Write,
            Effect::RunsProgram | Effect::RunsLine(_) => Access::Run,
        };
        let bind = move |input| {
            let footprint = effect.footprint(&input);
            Bound::Session(bind_input(handler, input), footprint)
        };
        let tool = Self::new(Scope::Workspace, access, description, bind).with_session_id();
        if tool.has_effect() { tool.with_checkpoint_error() } else { tool }
    }

    fn new<I: Request>(
        scope: Scope,
        access: Access,
        description: &'static str,
        bind: impl Fn(I) -> Bound + Send + Sync + 'static,
    ) -> Self {
        let parse_and_bind = move |arguments| {
            let input = serde_path_to_error::deserialize(Value::Object(arguments));
            input.map(&bind).map_err(|error| Code::InvalidArgument.because(format!("{error}.")))
        };
        let (rule, required_access) = match access {
            Access::Read => (Rule::Read, AccessLevel::Read),
            _ => (Rule::Change, AccessLevel::Write),
        };
        let turn_schema = Arc::new(schema::of_input::<I>());
        Self {
            name: I::TOOL,
            description,
            access,
            scope,
            listed: true,
            input_schema: turn_schema.clone(),
            output_schema: Arc::new(schema::of_output::<I::Output>()),
            turn_schema,
            permission: Permission { name: I::TOOL, needs: None, rule },
            required_access,
            secret_argument: None,
            awaits_setup: false,
            runs_programs: false,
            bind: Box::new(parse_and_bind),
        }
    }

    fn with_session_id(mut self) -> Self {
        let property = json!({"type": "string", "description": "Session id or name."});
        schema::add_first_required(Arc::make_mut(&mut self.input_schema), SESSION_ID, property);
        self
    }

    pub(crate) fn with_idempotency_key(mut self) -> Self {
        Arc::make_mut(&mut self.input_schema)["properties"][IDEMPOTENCY_KEY] = json!({
            "type": "string",
            "description": "Makes a retry safe.",
        });
        self
    }

    pub(crate) fn with_secret_argument(self, name: &'static str) -> Self {
        Self { secret_argument: Some(name), ..self }
    }

    pub(crate) fn after_setup(self) -> Self {
        Self { awaits_setup: true, ..self }
    }

    /// Gives a session's tool the checkpoints and the log entries of a workspace tool that runs a program.
    pub(crate) fn running_programs(mut self) -> Self {
        self.runs_programs = true;
        self.with_checkpoint_error()
    }

    fn with_checkpoint_error(mut self) -> Self {
        Arc::make_mut(&mut self.output_schema)["properties"][CHECKPOINT_ERROR] = json!({
            "type": "string",
            "description": "Why the call's changes are not in a checkpoint.",
        });
        self
    }

    /// Allows the tool only to those whose role allows the tool `R`.
    pub(crate) fn needing<R: Request>(mut self) -> Self {
        self.permission.needs = Some(R::TOOL);
        self
    }

    /// Replaces the rule that follows from the tool's access.
    pub(crate) fn with_rule(mut self, rule: Rule) -> Self {
        self.permission.rule = rule;
        self
    }

    /// Keeps the tool from those with whom the session is only shared.
    pub(crate) fn for_owners(self) -> Self {
        Self { required_access: AccessLevel::Own, ..self }
    }

    pub(crate) fn unlisted(self) -> Self {
        Self { listed: false, ..self }
    }

    /// Unlists the tool, and makes a role's `allow` and `deny` of the listed tool `R` apply to it too.
    pub(crate) fn unlisted_as<R: Request>(mut self) -> Self {
        self.permission.name = R::TOOL;
        self.unlisted()
    }

    pub fn is_allowed_for(&self, principal: &Principal) -> bool {
        principal.has(self.permission)
    }

    /// Whether the tool can change a workspace, in which case its intent and outcome are logged.
    pub(super) fn has_effect(&self) -> bool {
        self.runs_programs || (self.scope == Scope::Workspace && self.access != Access::Read)
    }

    /// Whether the tool needs the workspace, now or in the turn that it starts.
    pub(super) fn uses_workspace(&self) -> bool {
        self.scope == Scope::Workspace || matches!(self.access, Access::Write | Access::Run)
    }

    pub(super) fn bind(&self, arguments: Object) -> Result<Bound> {
        (self.bind)(arguments)
    }
}

fn bind_input<I: Request, F>(handler: fn(Call, Arc<Session>, I) -> F, input: I) -> SessionHandler
where
    F: Future<Output = Result<I::Output>> + Send + 'static,
{
    Box::new(move |call, session| start(handler(call, session, input)))
}

fn start<O: ToolOutput>(handling: impl Future<Output = Result<O>> + Send + 'static) -> Running {
    Returned::catching_panics(handling.map(Returned::of)).boxed()
}
