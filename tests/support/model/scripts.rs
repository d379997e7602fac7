//! Scripts: prompts that tell the mock model which tools to call, and the replies that carry them
//! out.

use super::*;

/// A prompt that makes the model call tools. `steps` is a list of replies, each a list of
/// `[tool, arguments]`. After the last step, the model says "done: " and the last result.
pub fn script(steps: Value) -> String {
    format!("script:{steps}")
}

/// A script that writes the line "new" to each path, one in each reply.
pub fn writing(paths: &[&str]) -> String {
    let write = |path| json!([["write_file", {"path": path, "content": "new\n"}]]);
    script(paths.iter().map(write).collect())
}

/// A script that runs one command.
pub fn running(command: &str) -> String {
    script(json!([[["run_command", {"command": command}]]]))
}

pub(super) fn follow_script(request: &Request) -> Reply {
    let say = |text| Reply { text, ..Reply::default() };
    if request.tools.is_empty() {
        return say("A summary.".into());
    }
    let (at, prompt) = request.prompt();
    let Some((_, steps)) = prompt.rsplit_once("script:") else {
        return say(format!("echo: {}", prompt.rsplit("\n\n").next().unwrap()));
    };
    let steps: Value = steps.lines().next().unwrap().parse().unwrap();
    let done = request.said[at..].iter().filter(|said| matches!(said, Said::Agent { .. })).count();
    match steps[done].as_array() {
        None => say(format!("done: {}", request.results().last().unwrap())),
        Some(calls) => {
            let calls = calls.iter().map(|call| (text(&call[0]).into(), call[1].to_string()));
            Reply { calls: calls.collect(), ..Reply::default() }
        }
    }
}
