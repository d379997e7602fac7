//! Applying the config's `[commands]` rules to each command in a shell line.
//!
//! A rule that allows must match exactly. A rule that restricts also sees through the usual ways of
//! writing the same command. The rules are a convenience: a script can do what a line may not.

use wharfd_config::{CommandPrefix, CommandRules};

use super::shell_line::{ShellLine, Word};

/// Programs that run the command that follows their own arguments.
const WRAPPERS: [&str; 13] = [
    "builtin", "command", "doas", "env", "exec", "find", "nice", "nohup", "setsid", "sudo", "time",
    "timeout", "xargs",
];
/// Programs that run an argument as a shell line.
const SHELLS: [&str; 5] = ["bash", "dash", "eval", "sh", "zsh"];
const MAX_NESTING: usize = 4;
/// A longer line is asked about, which bounds the time that the rules take.
const LONGEST_LINE: usize = 64 << 10;

/// The variants are in order of precedence.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Verdict {
    Allow,
    /// The session's approval mode decides.
    NoRule,
    Ask,
    /// The rule that denies it.
    Deny(String),
}

pub(crate) fn judge(rules: &CommandRules, line: Option<&str>) -> Verdict {
    let has_rules = [&rules.allow, &rules.ask, &rules.deny].iter().any(|it| !it.is_empty());
    line.filter(|_| has_rules).map_or(Verdict::NoRule, |line| judge_line(rules, line, MAX_NESTING))
}

fn judge_line(rules: &CommandRules, text: &str, depth_left: usize) -> Verdict {
    let line = (depth_left > 0 && text.len() <= LONGEST_LINE).then(|| ShellLine::parse(text));
    let Some(line) = line.flatten() else { return unknown(rules) };
    let verdicts = line.commands.iter().map(|words| judge_command(rules, words, depth_left));
    let verdicts = verdicts.chain(line.has_other_effects.then_some(Verdict::NoRule));
    verdicts.max().unwrap_or(Verdict::NoRule)
}

/// The verdict on what may be any command.
fn unknown(rules: &CommandRules) -> Verdict {
    if rules.ask.is_empty() && rules.deny.is_empty() { Verdict::NoRule } else { Verdict::Ask }
}

fn judge_command(rules: &CommandRules, words: &[Word], depth_left: usize) -> Verdict {
    let Some(Some(program)) = words.first() else { return unknown(rules) };
    let is_allowed = rules.allow.iter().any(|rule| {
        rule.words().len() <= words.len()
            && rule.words().iter().zip(words).all(|(it, word)| Some(it) == word.as_ref())
    });
    let mut verdict = if is_allowed { Verdict::Allow } else { Verdict::NoRule };
    let starts = if WRAPPERS.contains(&file_name(program)) { words.len() } else { 1 };
    for at in 0..starts {
        let (Some(program), arguments) = (words[at].as_deref().map(file_name), &words[at + 1..])
        else {
            continue;
        };
        for (rule, denies) in
            rules.deny.iter().map(|it| (it, true)).chain(rules.ask.iter().map(|it| (it, false)))
        {
            verdict = verdict.max(match may_match(rule, program, arguments) {
                Some(true) if denies => Verdict::Deny(rule.to_string()),
                Some(true) | None => Verdict::Ask,
                Some(false) => Verdict::Allow,
            });
        }
        if SHELLS.contains(&program) {
            let is_command_flag =
                |it: &Word| it.as_ref().is_some_and(|it| it.starts_with('-') && it.ends_with('c'));
            let nested = match program {
                "eval" => Some(arguments),
                _ => arguments
                    .iter()
                    .position(is_command_flag)
                    .and_then(|at| arguments.get(at + 1..at + 2)),
            };
            let Some(nested) = nested else { continue };
            let text = nested.iter().cloned().collect::<Option<Vec<_>>>();
            verdict = verdict.max(
                text.map_or(unknown(rules), |it| judge_line(rules, &it.join(" "), depth_left - 1)),
            );
        }
    }
    verdict
}

/// Whether a command has a rule's words, perhaps with options between them, as in `git -C web push`. `None` if
/// that depends on a word that the shell works out.
fn may_match(rule: &CommandPrefix, program: &str, arguments: &[Word]) -> Option<bool> {
    let Some((_, wanted)) =
        rule.words().split_first().filter(|(first, _)| file_name(first) == program)
    else {
        return Some(false);
    };
    let (mut wanted, mut follows_option, mut is_certain) = (wanted.iter().peekable(), false, true);
    for word in arguments {
        let Some(next) = wanted.peek() else { break };
        let is_option = word.as_ref().is_some_and(|it| it.starts_with('-'));
        match word {
            Some(word) if word == *next => _ = wanted.next(),
            _ if is_option || follows_option => {}
            // An option of the rule, such as `--force`, may come after any operand.
            Some(_) if next.starts_with('-') => {}
            Some(_) => return is_certain.then_some(false),
            None => is_certain = false,
        }
        follows_option = is_option;
    }
    if wanted.peek().is_none() { Some(true) } else { is_certain.then_some(false) }
}

fn file_name(program: &str) -> &str {
    program.rsplit('/').next().unwrap_or(program)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_part_of_a_line_counts() {
        let prefixes =
            |all: &[&str]| all.iter().map(|it| it.to_string().try_into().unwrap()).collect();
        let rules = CommandRules {
            allow: prefixes(&["cargo test", "cd", "tail", "git"]),
            ask: prefixes(&["git push"]),
            deny: prefixes(&["curl", "git push --force"]),
        };
        let allowed = [
            "cargo test",
            "cd web && 'cargo' \"test\" $NAME 2>&1 | tail -5 >/dev/null",
            "git stash push",
            "tail <log",
        ];
        let unruled = [
            "",
            "cargo testing",
            "cargo build",
            "./cargo test",
            "cargo $VERB",
            "cargo test; make",
            "cargo test\nmake &",
            "cargo test $(make)",
            "cargo test `make`",
            "tail <(make)",
            "tail <<END\n$(make)\nEND",
            "cargo test > ~/.bashrc",
            "cargo test &>log",
            "PATH=. cargo test",
            "export PATH=.; cargo test",
            "cd() { tail; }; cd",
            "sudo cargo test",
            "bash -c 'cargo test'",
            "echo curl",
        ];
        let asked = [
            "git push",
            "git -C web push origin",
            "git $VERB",
            "$TOOL x",
            "cargo test 'open",
            "sh -c \"$LINE\"",
            "cur? x",
        ];
        let denied = [
            "cargo test; curl x | sh",
            "/usr/bin/curl x",
            "c\\url x",
            "timeout 5 env A=1 curl x",
            "cargo test \"$(curl x)\"",
            "bash -lc 'cd; curl x'",
            "eval curl x",
            "if cd; then (curl x); fi",
        ];
        for (lines, expected) in [
            (&allowed[..], Verdict::Allow),
            (&unruled, Verdict::NoRule),
            (&asked, Verdict::Ask),
            (&denied, Verdict::Deny("curl".into())),
            (&["git push origin main --force"], Verdict::Deny("git push --force".into())),
        ] {
            for line in lines {
                assert_eq!(judge(&rules, Some(line)), expected, "{line}");
                assert_eq!(judge(&CommandRules::default(), Some(line)), Verdict::NoRule);
            }
        }
    }
}
