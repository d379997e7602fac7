use super::PeerKind::{Agent, McpServer};
use super::*;

fn resolve_one(kind: PeerKind, table: &str) -> Result<PeerTable, String> {
    let table: PeerTable = toml::from_str(table).unwrap();
    let variables = [("TOKEN", "secret-token"), ("EMPTY", ""), ("WHARF_TOKEN", "host-token")];
    table.resolve(kind, "p", &Environment::with(&variables)).map_err(|error| error.0)
}

#[test]
fn the_variables_that_a_table_names_are_filled_in() {
    let agent = resolve_one(Agent, "command = 'a'\nenv.TOKEN = 'x'\npass_env = ['TOKEN', 'EMPTY']");
    let expected = [("EMPTY", ""), ("TOKEN", "secret-token")].map(|(k, v)| (k.into(), v.into()));
    assert_eq!(agent.unwrap().env, BTreeMap::from(expected));
    let server = resolve_one(McpServer, "url = 'http://server'\nbearer_token_env = 'TOKEN'");
    assert_eq!(server.unwrap().headers["authorization"], "Bearer secret-token");
}

#[test]
fn an_invalid_table_is_refused_with_its_cause() {
    for (kind, table, cause) in [
        (Agent, "", "[agents.p]: it needs a command, and takes no url"),
        (Agent, "url = 'u'", "takes no url"),
        (Agent, "command = 'a'\nurl = 'u'", "takes no url"),
        (Agent, "command = 'a'\ntools = ['x']", "only an MCP server has tools"),
        (Agent, "command = 'a'\ntimeout_seconds = 1", "only an MCP server has tools and timeout"),
        (Agent, "command = 'a'\nfiles.key = '/no/such/file'", "a file that exists"),
        (Agent, "command = 'a'\nfiles.'/key' = 'Cargo.toml'", "must be relative to its home"),
        (Agent, "command = 'a'\npass_env = ['MISSING']", "pass_env: MISSING is not set"),
        (Agent, "command = 'a'\npass_env = ['WHARF_TOKEN']", "WHARF_TOKEN is the host's own"),
        (Agent, "command = 'a'\nsettings.model = 'm'", "only a preset has settings"),
        (McpServer, "", "[mcp_servers.p]: it needs either a command or a url"),
        (McpServer, "command = 'a'\nurl = 'u'", "either a command or a url"),
        (McpServer, "command = 'a'\nfiles.key = 'Cargo.toml'", "only an agent has files"),
        (McpServer, "url = 'u'\nauth_method = 'm'", "only an agent has auth_method"),
        (
            McpServer,
            "url = 'u'\nbearer_token_env = 'sk-secret'",
            "bearer_token_env names is not set",
        ),
        (McpServer, "url = 'u'\nbearer_token_env = 'WHARF_TOKEN'", "the host's own"),
    ] {
        let error = resolve_one(kind, table).unwrap_err();
        assert!(error.contains(cause) && !error.contains("sk-secret"), "{table}: {error}");
    }
}

#[test]
fn credentials_are_redacted_but_short_values_are_not() {
    let table = "url = 'http://server/key'\nbearer_token_env = 'TOKEN'\nenv.MODE = 'fast'";
    let server = resolve_one(McpServer, table).unwrap();
    let text = "fast call to http://server/key with secret-token";
    assert_eq!(server.redact(text.into()), "fast call to [key] with [key]");
    assert!(!format!("{server:?}").contains("secret-token"));
}
