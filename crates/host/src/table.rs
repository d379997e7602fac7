//! The tool table. A tool is a name, typed input, typed output, an access level and a handler;
//! every tool list and the reference page are made from it.

mod arguments;
mod reference;
mod schema;

use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use wharfd_agent::ToolSpec;

pub(crate) use self::arguments::read as read_arguments;
pub use self::reference::reference;
use crate::error::nearest;
use crate::session::Session;
use crate::{AccessLevel, Call, Code, Error, Object, Output, Result, ToolOutput};

pub(crate) const SESSION_ID: &str = "session_id";
pub(crate) const CHECKPOINT_ERROR: &str = "checkpoint_error";
pub(crate) const IDEMPOTENCY_KEY: &str = "idempotency_key";

/// What a tool may do.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    /// Changes files.
    Write,
    /// Runs programs, which may do anything.
    Run,
    /// Makes sessions, or directs their turns, and loses nothing.
    Manage,
    /// Ends or removes what a session has.
    End,
}

/// What a tool acts on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    Host,
    Session,
    /// A session's workspace. Only these tools are open to a turn.
    Workspace,
}

/// A call whose input has been read and that only needs to be run.
pub(crate) type Prepared =
    Box<dyn FnOnce(Call, Option<Arc<Session>>) -> BoxFuture<'static, Result<Output>> + Send>;

pub struct Tool {
    pub name: &'static str,
    pub description: &'static str,
    pub access: Access,
    pub scope: Scope,
    /// False for one that only Wharf's own commands call.
    pub listed: bool,
    /// The tool that roles know it as: itself, or for an unlisted one, the listed one that it is like.
    pub counts_as: &'static str,
    /// How far the caller must reach into the session.
    pub needs: AccessLevel,
    /// An argument that may be a secret.
    pub(crate) unlogged: Option<&'static str>,
    /// What callers see.
    pub input_schema: Arc<Object>,
    pub output_schema: Arc<Object>,
    /// What a turn sees: the input type alone, without `session_id` and `idempotency_key`.
    pub(crate) own_schema: Arc<Object>,
    pub(crate) prepare: Box<dyn Fn(Object) -> Result<Prepared> + Send + Sync>,
}

impl Tool {
    /// A tool that names no session.
    pub fn host<I, O, F>(
        name: &'static str,
        access: Access,
        handler: fn(Call, I) -> F,
        description: &'static str,
    ) -> Self
    where
        I: DeserializeOwned + JsonSchema + Send + 'static,
        O: ToolOutput,
        F: Future<Output = Result<O>> + Send + 'static,
    {
        Self::new(name, access, Scope::Host, description, move |call, _, input| {
            handler(call, input)
        })
    }

    /// A tool that takes `session_id`.
    pub(crate) fn on<I, O, F>(
        scope: Scope,
        name: &'static str,
        access: Access,
        handler: fn(Call, Arc<Session>, I) -> F,
        description: &'static str,
    ) -> Self
    where
        I: DeserializeOwned + JsonSchema + Send + 'static,
        O: ToolOutput,
        F: Future<Output = Result<O>> + Send + 'static,
    {
        let mut tool = Self::new(name, access, scope, description, move |call, session, input| {
            handler(call, session.expect("dispatch resolves the session of such a tool"), input)
        });
        let property = json!({"type": "string", "description": "The session's id or name."});
        schema::add_first_required(Arc::make_mut(&mut tool.input_schema), SESSION_ID, property);
        if tool.has_effect() {
            Arc::make_mut(&mut tool.output_schema)["properties"][CHECKPOINT_ERROR] = json!({
                "type": "string",
                "description": "Why the call's changes are not in a checkpoint.",
            });
        }
        tool
    }

    /// Lets the tool take `idempotency_key`.
    pub(crate) fn keyed(mut self) -> Self {
        Arc::make_mut(&mut self.input_schema)["properties"][IDEMPOTENCY_KEY] = json!({
            "type": "string",
            "description": "A repeat with the same key returns the first call's outcome.",
        });
        self
    }

    pub(crate) fn unlisted(self, counts_as: &'static str) -> Self {
        Self { listed: false, counts_as, ..self }
    }

    /// Keeps it from those with whom the session is only shared.
    pub(crate) fn for_owners(self) -> Self {
        Self { needs: AccessLevel::Own, ..self }
    }

    pub(crate) fn not_logging(self, argument: &'static str) -> Self {
        Self { unlogged: Some(argument), ..self }
    }

    fn new<I, O, F>(
        name: &'static str,
        access: Access,
        scope: Scope,
        description: &'static str,
        handler: impl Fn(Call, Option<Arc<Session>>, I) -> F + Copy + Send + Sync + 'static,
    ) -> Self
    where
        I: DeserializeOwned + JsonSchema + Send + 'static,
        O: ToolOutput,
        F: Future<Output = Result<O>> + Send + 'static,
    {
        let prepare = move |arguments| -> Result<Prepared> {
            let input: I = serde_path_to_error::deserialize(Value::Object(arguments))
                .map_err(|error| Code::InvalidArgument.because(format!("{error}.")))?;
            Ok(Box::new(move |call, session| {
                handler(call, session, input).map(|output| Output::new(output?)).boxed()
            }))
        };
        let own_schema = Arc::new(schema::of_input::<I>());
        let (input_schema, output_schema) =
            (own_schema.clone(), Arc::new(schema::of_output::<O>()));
        Self {
            name,
            description,
            access,
            scope,
            listed: true,
            counts_as: name,
            needs: if access == Access::Read { AccessLevel::Read } else { AccessLevel::Write },
            unlogged: None,
            input_schema,
            output_schema,
            own_schema,
            prepare: Box::new(prepare),
        }
    }

    /// Whether it can change a workspace, so that its intent and outcome are logged.
    pub(crate) fn has_effect(&self) -> bool {
        self.scope == Scope::Workspace && self.access != Access::Read
    }

    fn check(&self) -> std::result::Result<(), String> {
        let plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_';
        if !(1..=64).contains(&self.name.len()) || !self.name.chars().all(plain) {
            return Err("its name must be 1 to 64 of a-z, 0-9 and _".into());
        }
        if self.description.is_empty() {
            return Err("it needs a description".into());
        }
        if self.scope == Scope::Workspace && matches!(self.access, Access::Manage | Access::End) {
            return Err("a turn may call it, so its access must be Read, Write or Run".into());
        }
        schema::check_input(&self.input_schema).map_err(|fault| format!("its input {fault}"))?;
        schema::check(&self.output_schema).map_err(|fault| format!("its output {fault}"))
    }
}

pub struct Table {
    tools: Vec<Tool>,
    /// The tools as a turn's model sees them.
    pub(crate) for_turns: Vec<ToolSpec>,
}

impl Table {
    pub fn new(tools: Vec<Tool>) -> Self {
        let open = tools.iter().filter(|tool| tool.scope == Scope::Workspace);
        let for_turns: Vec<_> = open
            .map(|tool| ToolSpec {
                name: tool.name.into(),
                description: tool.description.into(),
                schema: tool.own_schema.clone(),
            })
            .collect();
        Self { for_turns, tools }
    }

    /// The tools that callers are told of.
    pub fn tools(&self) -> impl Iterator<Item = &Tool> {
        self.tools.iter().filter(|tool| tool.listed)
    }

    /// The unlisted ones too.
    pub fn all(&self) -> &[Tool] {
        &self.tools
    }

    pub fn get(&self, name: &str) -> Option<&Tool> {
        self.tools.iter().find(|tool| tool.name == name)
    }

    /// Finds the first tool that clients or providers would refuse, and says why.
    pub fn check(&self) -> std::result::Result<(), String> {
        for (at, tool) in self.tools.iter().enumerate() {
            if self.tools[..at].iter().any(|earlier| earlier.name == tool.name) {
                return Err(format!("two tools are named {:?}: rename one", tool.name));
            }
            tool.check().map_err(|fault| format!("tool {:?}: {fault}", tool.name))?;
        }
        Ok(())
    }

    /// The tool of this name among those that `open` admits. Any other is as good as missing.
    pub(crate) fn find(&self, name: &str, open: impl Fn(&Tool) -> bool) -> Result<&Tool> {
        let open = || self.tools.iter().filter(|tool| open(tool));
        open().find(|tool| tool.name == name).ok_or_else(|| -> Error {
            let names =
                nearest(name, open().filter(|tool| tool.listed).map(|tool| tool.name)).join(", ");
            Code::NotFound.because(format!("There is no tool {name:?}. The tools: {names}."))
        })
    }
}
