//! A fake outside agent and a fake MCP server, written in shell. They imitate the ways in which
//! real ones behave differently from Wharf.

use super::*;

const LOOP: &str = r#"
send() { printf '{"jsonrpc":"2.0",%s}\n' "$1"; }
result() { send "\"id\":$id,\"result\":$1"; }
fail() { send "\"id\":$id,\"error\":{\"code\":$1,\"message\":\"$2\"}"; }
while read -r line; do
    [[ $line =~ \"id\":(\"[^\"]*\"|[0-9]+) ]] || continue
    id=${BASH_REMATCH[1]}
    [[ $line =~ \"method\":\"([^\"]*) ]] && answer "${BASH_REMATCH[1]}"
done
"#;

const AGENT: &str = r#"
update() { send '"method":"session/update","params":{"sessionId":"s","update":'"$1}"; }
say() { update '{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"'"$1"'"}}'; }
call() { update '{"sessionUpdate":"tool_call",'"$1}"; }
news() { update '{"sessionUpdate":"tool_call_update",'"$1}"; }
ask() {
    local options='[{"optionId":"yes","kind":"allow_once"},{"optionId":"no","kind":"reject_once"}]'
    send '"id":"'$1'","method":"session/request_permission","params":{"sessionId":"s","options":'$options',"toolCall":{"toolCallId":"'$1'","kind":"execute"}}'
}
hear() { read -r heard; [[ $heard =~ \"optionId\":\"([a-z]*) ]]; say "${BASH_REMATCH[1]} "; }
answer() {
    case $1 in
    initialize) result '{"protocolVersion":1,"agentCapabilities":{"loadSession":true}}' ;;
    session/new) result '{"sessionId":"s"}' ;;
    session/load) . ./load ;;
    session/prompt) . ./prompt; result '{"stopReason":"end_turn"}' ;;
    esac
}"#;

const CAPABILITIES: &str =
    r#""sessionCapabilities":{"fork":{}},"promptCapabilities":{"image":true}"#;
const STEERING: &str = r#""_meta":{"steering":{"supported":true}}"#;

/// The config table of an agent that handles a prompt or a load request by running the file
/// `prompt` or `load` in its workspace.
pub fn agent(name: &str) -> String {
    format!("[agents.{name}]\ncommand = 'bash'\nargs = ['-c', {:?}]\n", AGENT.to_owned() + LOOP)
}

/// The same agent as a script, to be installed under the name of a preset's program. It also forks,
/// takes images and is steered. With any argument, it runs the script `sign-in` beside it instead.
pub fn program() -> String {
    let agent = AGENT
        .replace(
            r#""loadSession":true}"#,
            &format!(r#""loadSession":true,{CAPABILITIES}}},{STEERING}"#),
        )
        .replace("    esac", "    session/fork) . ./fork ;;\n    esac");
    format!(
        "#!/usr/bin/env bash\n[ $# = 0 ] || exec bash \"$(dirname \"$0\")/sign-in\" \"$@\"\n{agent}{LOOP}"
    )
}

/// The config table of an MCP server whose tools each return their own name.
pub fn server(name: &str, tools: &[&str]) -> String {
    let tools = tools
        .iter()
        .map(|name| json!({"name": name, "inputSchema": {"type": "object", "properties": {}}}));
    let hello = json!({"protocolVersion": LEGACY, "capabilities": {"tools": {}}, "serverInfo": {"name": name, "version": "1"}});
    let answer = format!(
        r#"answer() {{
    case $1 in
    initialize) result '{hello}' ;;
    tools/list) result '{}' ;;
    tools/call) [[ $line =~ \"name\":(\"[^\"]*\") ]]; result '{{"content":[{{"type":"text","text":'${{BASH_REMATCH[1]}}'}}]}}' ;;
    *) fail -32601 'Method not found' ;;
    esac
}}"#,
        json!({"tools": Vec::from_iter(tools)})
    );
    format!("[mcp_servers.{name}]\ncommand = 'bash'\nargs = ['-c', {:?}]\n", answer + LOOP)
}

/// Opens a session with the agent `puppet`, which runs the shell code in `prompt` for each prompt.
pub async fn session(host: &Host, approval: &str, prompt: &str) -> Session {
    let session =
        host.open(json!({"scratch": true, "agent": "puppet", "approval": approval})).await;
    std::fs::write(session.root.join("prompt"), prompt).unwrap();
    session
}
