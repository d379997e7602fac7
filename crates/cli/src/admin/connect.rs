//! `wharf connect`: prints the set-up for a client. The text to run or paste goes to stdout, and the
//! instructions go to stderr.

use anyhow::Result;
use clap::{Args, ValueEnum};
use serde_json::{Value, json};
use wharfd_client::base_url;
use wharfd_client::daemon::{self, StartedBy, State};
use wharfd_config::{ConfigFile, Environment, Home};
use wharfd_protocol::Code;

use crate::console::print::{self, shell_quote};
use crate::exit::Exit;
use crate::host_args::HostArgs;

const TOKEN: &str = "WHARF_TOKEN";
/// The variables that decide how a remote host is reached.
const NETWORK_VARIABLES: [&str; 8] = [
    "HTTPS_PROXY",
    "https_proxy",
    "HTTP_PROXY",
    "http_proxy",
    "NO_PROXY",
    "no_proxy",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
];
/// This has spaces, so that the bridge rejects it as an invalid token if it is left in place.
const TOKEN_PLACEHOLDER: &str = "PUT YOUR TOKEN HERE";

#[derive(Args)]
pub struct Connect {
    client: Client,
    /// Connect over HTTP, to a host that `wharf serve` runs, and not by stdio.
    #[arg(long)]
    http: bool,
    #[command(flatten)]
    host: HostArgs,
}

#[derive(Clone, Copy, ValueEnum)]
enum Client {
    #[value(alias = "claude")]
    ClaudeCode,
    ClaudeDesktop,
    Codex,
    Cursor,
    #[value(alias = "vs-code", alias = "code")]
    Vscode,
    Opencode,
    Zed,
}

pub fn connect(Connect { client, http, host }: Connect) -> Result<Exit> {
    let host = host.or_from_env()?;
    let instruction = match client {
        Client::ClaudeCode | Client::Codex => "Run this:",
        Client::ClaudeDesktop => {
            "Add this to claude_desktop_config.json (Settings, Developer, Edit Config):"
        }
        Client::Cursor => "Add this to ~/.cursor/mcp.json:",
        Client::Vscode => {
            "Add this to .vscode/mcp.json, or to the file that \"MCP: Open User Configuration\" opens:"
        }
        Client::Opencode => "Add this to ~/.config/opencode/opencode.json:",
        Client::Zed => "Add this to ~/.config/zed/settings.json:",
    };
    let setup = if http { over_http(client, &host)? } else { over_stdio(client, &host)? };
    let needs_token = if http { host.url.is_some() } else { !needed_variables(&host).is_empty() };
    if needs_token {
        print::hint(&match client {
            Client::ClaudeDesktop => format!("Replace {TOKEN_PLACEHOLDER:?} with your token."),
            _ => format!("The client needs your token in {TOKEN}."),
        });
    } else if http {
        let file = shell_quote(&Home::from_env()?.join("token").to_string_lossy());
        print::hint(&format!(
            "Run `wharf serve`, and give the client its token: export WHARF_TOKEN=$(cat {file})"
        ));
    }
    print::hint(instruction);
    print::out(&setup.as_str().map_or_else(|| format!("{setup:#}"), str::to_owned))?;
    Ok(Exit::Done)
}

/// Returns a shell command as a string, or a client's settings as an object.
fn over_stdio(client: Client, host: &HostArgs) -> Result<Value> {
    let program = std::env::current_exe()?.to_string_lossy().into_owned();
    let flags = host.url.iter().flat_map(|url| ["--url".into(), url.to_string()]);
    let flags: Vec<String> = flags
        .chain(host.port.iter().flat_map(|port| ["--port".into(), port.to_string()]))
        .collect();
    let args = |command: &str| [vec![command.to_owned()], flags.clone()].concat();
    // Clients pass few variables on to a server, so a home that a variable chose is set explicitly.
    let has_custom_home =
        ["WHARF_HOME", "XDG_STATE_HOME"].iter().any(|name| std::env::var_os(name).is_some());
    let home = has_custom_home
        .then(Home::from_env)
        .transpose()?
        .map(|home| home.path().to_string_lossy().into_owned());
    let mut env = home.as_ref().map_or(json!({}), |home| json!({"WHARF_HOME": home}));
    let needed = needed_variables(host);
    for name in &needed {
        env[name] = match client {
            Client::Cursor | Client::Vscode => format!("${{env:{name}}}"),
            Client::Opencode => format!("{{env:{name}}}"),
            // Its settings cannot refer to a variable, and the token is not to be printed.
            Client::ClaudeDesktop if *name == TOKEN => TOKEN_PLACEHOLDER.into(),
            // Codex has a key of its own for this, and Claude Code and Zed pass on all variables.
            Client::ClaudeDesktop | Client::ClaudeCode | Client::Codex | Client::Zed => continue,
        }
        .into();
    }
    let env_flag = home
        .as_ref()
        .map(|home| format!(" --env {}", shell_quote(&format!("WHARF_HOME={home}"))))
        .unwrap_or_default();
    let command = [vec![program.clone()], args("mcp")].concat();
    let line = command.iter().map(|word| shell_quote(word)).collect::<Vec<_>>().join(" ");
    let server = json!({"command": program, "args": args("mcp"), "env": env});
    Ok(match client {
        Client::ClaudeCode => {
            format!("claude mcp add --scope user wharf{env_flag} -- {line}").into()
        }
        Client::Codex if !needed.is_empty() => {
            codex_table(&program, &args("mcp"), home.as_deref(), &needed).into()
        }
        Client::Codex => format!("codex mcp add wharf{env_flag} -- {line}").into(),
        Client::ClaudeDesktop | Client::Cursor => json!({"mcpServers": {"wharf": server}}),
        Client::Vscode => {
            json!({"servers": {"wharf": {"type": "stdio", "command": program, "args": args("mcp"), "env": env}}})
        }
        Client::Opencode => {
            json!({"mcp": {"wharf": {"type": "local", "command": command, "environment": env}}})
        }
        Client::Zed => json!({
            "context_servers": {"wharf": server},
            "agent_servers": {"Wharf": {"type": "custom", "command": program, "args": args("acp"), "env": env}},
        }),
    })
}

/// The variables that the bridge must get from the client. A host on this machine needs a token
/// only if it was given one in place of its home's.
fn needed_variables(host: &HostArgs) -> Vec<&'static str> {
    let is_set = |name: &&str| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    match host.url {
        Some(_) => {
            [TOKEN].into_iter().chain(NETWORK_VARIABLES.into_iter().filter(is_set)).collect()
        }
        None => [TOKEN].into_iter().filter(is_set).collect(),
    }
}

/// Shell text that adds the server to Codex's config. Codex passes on only the variables in
/// `env_vars`, for which `codex mcp add` has no flag.
fn codex_table(program: &str, args: &[String], home: Option<&str>, variables: &[&str]) -> String {
    // Strings and lists of them are written in TOML as in JSON.
    let (command, args, variables) = (json!(program), json!(args), json!(variables));
    let home = home.map(|home| format!("env.WHARF_HOME = {}\n", json!(home))).unwrap_or_default();
    format!(
        "mkdir -p \"${{CODEX_HOME:-$HOME/.codex}}\"\n\
         codex mcp remove wharf\n\
         cat >> \"${{CODEX_HOME:-$HOME/.codex}}/config.toml\" <<'EOF'\n\n\
         [mcp_servers.wharf]\ncommand = {command}\nargs = {args}\nenv_vars = {variables}\n{home}EOF"
    )
}

/// Like [`over_stdio`], for a client that connects to the host directly.
fn over_http(client: Client, host: &HostArgs) -> Result<Value> {
    let base = match (&host.url, host.port, Home::from_env()?) {
        (Some(url), ..) => base_url(url).into(),
        (None, Some(port), _) => format!("http://127.0.0.1:{port}"),
        (None, None, home) => match daemon::state(&home)? {
            // Only these hosts have a fixed port. One that a client started may get another next time.
            State::Ready(daemon) if daemon.started_by == StartedBy::User => daemon.url,
            _ => format!(
                "http://127.0.0.1:{}",
                ConfigFile::load(&home, None, &Environment::current())?.port
            ),
        },
    };
    let url = base + "/mcp";
    let word = shell_quote(&url);
    let headers = |token: &str| json!({"Authorization": format!("Bearer {token}")});
    Ok(match client {
        Client::ClaudeCode => {
            let header = r#"--header "Authorization: Bearer $WHARF_TOKEN""#;
            format!("claude mcp add --scope user --transport http wharf {word} {header}").into()
        }
        Client::Codex => {
            format!("codex mcp add wharf --url {word} --bearer-token-env-var WHARF_TOKEN").into()
        }
        Client::Cursor => {
            json!({"mcpServers": {"wharf": {"url": url, "headers": headers("${env:WHARF_TOKEN}")}}})
        }
        Client::Vscode => json!({"servers": {"wharf": {
            "type": "http", "url": url, "headers": headers("${env:WHARF_TOKEN}"),
        }}}),
        Client::Opencode => json!({"mcp": {"wharf": {
            "type": "remote", "url": url, "oauth": false, "headers": headers("{env:WHARF_TOKEN}"),
        }}}),
        Client::ClaudeDesktop | Client::Zed => {
            let why = "This client's settings cannot name a token's variable. Leave out --http; \
                --url works by stdio too.";
            return Err(Code::InvalidArgument.because(why).into());
        }
    })
}
