//! Splitting a shell line into the commands that it runs.

use tree_sitter::{Node, Parser};

/// A word's text without its quotes. `None` if the shell works it out when the line runs.
pub(super) type Word = Option<String>;

#[derive(Default)]
pub(super) struct ShellLine {
    /// Every simple command, also those in substitutions, loops and functions.
    pub commands: Vec<Vec<Word>>,
    /// True if the line writes a file by redirection, sets a variable or defines a function. Any of them can
    /// make a harmless command do harm.
    pub has_other_effects: bool,
}

impl ShellLine {
    /// `None` if it is not valid bash.
    pub fn parse(text: &str) -> Option<Self> {
        let mut parser = Parser::new();
        parser.set_language(&tree_sitter_bash::LANGUAGE.into()).ok()?;
        let tree = parser.parse(text, None).filter(|tree| !tree.root_node().has_error())?;
        let (mut line, mut nodes) = (Self::default(), vec![tree.root_node()]);
        while let Some(node) = nodes.pop() {
            match node.kind() {
                "command" => line.commands.push(words(node, text)),
                "file_redirect" => line.has_other_effects |= writes_file(node, text),
                "variable_assignment"
                | "declaration_command"
                | "unset_command"
                | "for_statement"
                | "function_definition" => line.has_other_effects = true,
                _ => {}
            }
            nodes.extend(node.named_children(&mut node.walk()));
        }
        Some(line)
    }
}

fn words(command: Node, text: &str) -> Vec<Word> {
    let mut cursor = command.walk();
    let arguments = command.children_by_field_name("argument", &mut cursor);
    command
        .child_by_field_name("name")
        .into_iter()
        .chain(arguments)
        .map(|it| word(it, text))
        .collect()
}

fn word(node: Node, text: &str) -> Word {
    let mut nodes = vec![node];
    while let Some(part) = nodes.pop() {
        match part.kind() {
            "word" if text[part.byte_range()].contains(['*', '?', '[', '{']) => return None,
            "command_name" | "concatenation" | "string" | "string_content" | "raw_string"
            | "word" | "number" => {}
            _ => return None,
        }
        nodes.extend(part.named_children(&mut part.walk()));
    }
    let [word] = shlex::split(&text[node.byte_range()])?.try_into().ok()?;
    Some(word)
}

/// The parser takes any words after a redirection for its targets, so more than one counts too.
fn writes_file(redirect: Node, text: &str) -> bool {
    let whole = text[redirect.byte_range()].trim_start_matches(|it: char| it.is_ascii_digit());
    let (operator, target) =
        whole.split_at(whole.find(|it| !"<>&|".contains(it)).unwrap_or(whole.len()));
    let is_descriptor =
        operator == ">&" && target.trim().bytes().all(|it| it.is_ascii_digit() || it == b'-');
    let mut cursor = redirect.walk();
    redirect.children_by_field_name("destination", &mut cursor).count() > 1
        || (operator.contains('>') && !is_descriptor && target.trim() != "/dev/null")
}
