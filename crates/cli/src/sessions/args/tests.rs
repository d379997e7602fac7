use clap::Parser;
use serde_json::json;
use wharfd_protocol::TurnId;

use super::*;

#[derive(Parser)]
struct Cli {
    #[command(subcommand)]
    command: SessionCommand,
}

fn parse(line: &str) -> Option<SessionCommand> {
    Cli::try_parse_from(["wharf"].into_iter().chain(line.split(' '))).ok().map(|cli| cli.command)
}

#[test]
fn a_new_session_is_on_the_current_folder_unless_a_flag_gives_it_another_workspace() {
    for (line, cwd) in [
        ("new", json!(".")),
        ("new --isolate", json!(".")),
        ("new repo", json!("repo")),
        ("new --scratch", json!(null)),
        ("new --template rust", json!(null)),
    ] {
        let Some(SessionCommand::New(args)) = parse(line) else { panic!("{line}") };
        assert_eq!(json!(args.into_request().unwrap().cwd), cwd, "{line}");
    }
}

#[test]
fn the_flags_of_new_become_the_arguments_of_session_new() {
    let line = "new -n s --isolate --env A=1 --env B=2 --model m --system t --approval read_only";
    let Some(SessionCommand::New(args)) = parse(line) else { panic!() };
    let request = args.into_request().unwrap();
    assert_eq!(
        json!([request.name, request.isolate, request.env]),
        json!(["s", true, ["A=1", "B=2"]])
    );
    assert_eq!(
        json!([request.model, request.system, request.approval]),
        json!(["m", "t", "read_only"])
    );
}

#[test]
fn conflicting_flags_and_unknown_values_are_rejected() {
    for line in [
        "new repo --scratch",
        "new repo --template rust",
        "new --approval never",
        "chat s --model m",
        "approve s --deny --remember",
        "share s bob own",
        "apply s --revision ",
        "land s --revision ",
        "diff s --pending --turn turn_1",
    ] {
        assert!(parse(line).is_none(), "{line}");
    }
    assert!(matches!(
        parse("share s bob"),
        Some(SessionCommand::Share { access: Share::Read, .. })
    ));
}

#[test]
fn an_id_is_checked_as_the_host_would_check_it() {
    let turn = |text: &str| parse_optional::<TurnId>("turn_id", Some(text.into()));
    assert_eq!((turn("turn_7").unwrap(), turn("").unwrap()), (Some(TurnId(7)), None));
    let error = turn("7").unwrap_err();
    assert_eq!(error.code, Code::InvalidArgument);
    assert_eq!(error.message, "turn_id: expected an id such as \"turn_1\".");
}
