//! Shell completion. The generated scripts complete commands and flags, and for bash, zsh and fish
//! they also run `wharf complete-session` to complete session names.

use clap_complete::Shell;
use wharfd_cli::Exit;

use crate::args;

/// How the generated function starts, in both bash and zsh.
const FUNCTION_START: &str = "_wharf() {\n";

const BASH: &str = r#"    local names name
    if names=$("${1/#\~\//$HOME/}" complete-session -- "${COMP_WORDS[@]:1:COMP_CWORD-1}" "${2//\\/}" 2>/dev/null); then
        COMPREPLY=()
        while IFS= read -r name; do
            [[ -z $name ]] || COMPREPLY+=("$(printf %q "$name")")
        done <<< "$names"
        return 0
    fi
"#;

const ZSH: &str = r#"    local names
    if names=$("${${(Q)words[1]}/#\~\//$HOME/}" complete-session -- "${(@Q)words[2,CURRENT-1]}" "${(Q)PREFIX}" 2>/dev/null); then
        compadd -- ${(f)names}
        return
    fi
"#;

const FISH: &str = r#"
function __fish_wharf_sessions
    set -l words (commandline -opc)
    set -l current (commandline -ct | string unescape)
    command -q $words[1]; and command $words[1] complete-session -- $words[2..] "$current" 2>/dev/null
end
complete -c wharf -n '__fish_wharf_sessions >/dev/null' -f -a '(__fish_wharf_sessions)'
"#;

pub fn script(shell: Shell) -> String {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut args::visible(), "wharf", &mut script);
    let script = String::from_utf8_lossy(&script);
    match shell {
        Shell::Bash => script.replacen(FUNCTION_START, &[FUNCTION_START, BASH].concat(), 1),
        Shell::Zsh => script.replacen(FUNCTION_START, &[FUNCTION_START, ZSH].concat(), 1),
        Shell::Fish => script.into_owned() + FISH,
        _ => script.into_owned(),
    }
}

/// `words` follow `wharf`, and end with the one being completed. Fails if that one is not a session,
/// so that the script completes it in the usual way.
pub async fn complete_session(words: &[String]) -> Exit {
    match words.split_last() {
        Some((prefix, before)) if !prefix.starts_with('-') && is_session_next(before) => {
            wharfd_cli::print_session_names(prefix).await;
            Exit::Done
        }
        _ => Exit::Failed,
    }
}

fn is_session_next(words: &[String]) -> bool {
    let mut all = args::visible();
    all.build();
    let mut words = words.iter().map(String::as_str).peekable();
    let Some(command) = words.next().and_then(|name| all.find_subcommand(name)) else {
        return false;
    };
    let takes_value = |word: &str| {
        command.get_opts().any(|option| {
            let long = option.get_long().map(|long| format!("--{long}"));
            let short = option.get_short().map(|short| format!("-{short}"));
            [long, short].contains(&Some(word.into()))
        })
    };
    let mut positionals = command.get_positionals().peekable();
    while let Some(word) = words.next() {
        // The names would come from the usual host, and these flags choose another.
        if word.starts_with("--url") || word.starts_with("--port") {
            return false;
        } else if takes_value(word) {
            // Bash makes a word of the `=` in `--flag=value`.
            words.next_if_eq(&"=");
            if words.next().is_none() {
                return false;
            }
        } else if !word.starts_with('-') {
            positionals.next_if(|it| it.get_num_args().is_none_or(|it| it.max_values() == 1));
        }
    }
    let names = positionals.next().and_then(|next| next.get_value_names());
    names.is_some_and(|names| names.iter().any(|name| name == "SESSION"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_session_is_completed_only_where_a_command_takes_one() {
        let is_next =
            |line: &str| is_session_next(&Vec::from_iter(line.split(' ').map(String::from)));
        for line in
            ["diff", "chat", "diff --stat", "land -m text", "land --branch = b", "close a b"]
        {
            assert!(is_next(line), "{line}");
        }
        for line in ["", "new", "ls", "diff a", "land -m", "exec a -- ls", "status --port 1"] {
            assert!(!is_next(line), "{line}");
        }
    }
}
