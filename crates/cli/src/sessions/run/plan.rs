//! The tries of a run: how many there are, their engines and their names.

use wharfd_protocol::tools::{Identity, SessionNew};
use wharfd_protocol::{Code, Result, random_hex};

use crate::console::print;
use crate::sessions::args::{RunArgs, parse_required};

const NAME_WORDS: usize = 3;
const FILLERS: [&str; 8] = ["a", "an", "the", "to", "in", "of", "for", "please"];

/// The run's name, and the request that opens each try.
pub fn tries(args: &RunArgs, task: &str, identity: &Identity) -> Result<(String, Vec<SessionNew>)> {
    let named = |names: &[String]| {
        Vec::from_iter(names.iter().map(|it| it.trim().to_owned()).filter(|it| !it.is_empty()))
    };
    let agents = named(&args.agents).into_iter().map(|agent| (Some(agent), None));
    let models = named(&args.models).into_iter().map(|model| (None, Some(model)));
    let mut engines = Vec::from_iter(agents.chain(models));
    if engines.is_empty() {
        engines.push((installed_agent(identity)?, None));
    }
    let count = args.tries.map_or(engines.len(), usize::from);
    if count < engines.len() {
        let why = format!("-n is {count}, but {} agents and models are named.", engines.len());
        return Err(Code::InvalidArgument.because(why));
    }
    if count > 1 && args.here {
        return Err(
            Code::InvalidArgument.because("Several tries need clones, so leave --here out.")
        );
    }
    let name = args.name.clone().unwrap_or_else(|| format!("{}-{:.4}", stem(task), random_hex()));
    let requests = (1..=count).zip(engines.iter().cycle()).map(|(number, (agent, model))| {
        let name = if count == 1 { name.clone() } else { format!("{name}-{number}") };
        Ok(SessionNew {
            cwd: Some(".".into()),
            isolate: Some(!args.here),
            name: Some(parse_required("name", name)?),
            agent: agent.clone(),
            model: model.clone(),
            base: args.base.clone(),
            check: args.check.clone(),
            approval: args.approval,
            max_cost: args.max_cost,
            ..SessionNew::default()
        })
    });
    Ok((name.clone(), requests.collect::<Result<_>>()?))
}

pub fn is_try_of(session: &str, run: &str) -> bool {
    let is_number = |rest: &str| rest.strip_prefix('-').is_some_and(|it| it.parse::<u8>().is_ok());
    session.strip_prefix(run).is_some_and(|rest| rest.is_empty() || is_number(rest))
}

/// `None` if the host has a default of its own.
fn installed_agent(identity: &Identity) -> Result<Option<String>> {
    if !identity.lacks_default_engine {
        return Ok(None);
    }
    if let Some(agent) = identity.ready_agents.first() {
        print::hint(&format!("Using {agent}. To choose, pass --agent or set default_agent."));
        return Ok(Some(agent.clone()));
    }
    Err(Code::ModelNotConfigured.because(match identity.agents.first() {
        Some(agent) => format!(
            "The agent {agent} is installed, but not signed in. To use your subscription:\n  \
             wharf login {agent}\nOr set its key, and run `wharf stop` so that the next host has it."
        ),
        None => "No agent is installed, and no model is configured. To use Claude Code, install its adapter:\n  \
                 npm install -g @agentclientprotocol/claude-agent-acp\n  wharf login claude"
            .into(),
    }))
}

/// The first words of the task that say something.
fn stem(task: &str) -> String {
    let task = task.to_lowercase();
    let words = task.split(|it: char| !it.is_alphanumeric());
    let words = words.filter(|word| !word.is_empty() && word.is_ascii() && !FILLERS.contains(word));
    let words = Vec::from_iter(words.take(NAME_WORDS).map(|word| format!("{word:.12}")));
    if words.is_empty() { "run".into() } else { words.join("-") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_is_named_after_its_task_and_finds_only_its_own_tries() {
        assert_eq!(stem("Please fix the flaky `cart` test"), "fix-flaky-cart");
        assert_eq!(stem("直して!"), "run");
        let found = ["fix", "fix-12", "fix-cart", "fixed-1"].map(|it| is_try_of(it, "fix"));
        assert_eq!(found, [true, true, false, false]);
    }
}
