use super::clones::{run_in, shop};
use crate::support::*;

#[tokio::test]
async fn close_goes_on_after_a_failure_and_never_asks_without_a_terminal() {
    let (host, _) = shop().await;
    let setup = &host.setup;
    run_in(&host, "try", "touch unsaved").await;
    setup.stdout(&["fork", "try", "-n", "twin"]).await;
    assert_eq!(setup.stdout(&["close", "try"]).await, "Closed. It reopens when used.\n");
    let (code, said, errors) = setup.cli(&["close", "try", "nil", "twin", "--delete"], b"").await;
    assert_eq!((code, &*said), (4, "try: Deleted.\ntwin: Deleted.\n"));
    assert_has!(errors, "wharf: nil: ");
}

#[tokio::test]
async fn a_person_is_asked_before_work_that_is_nowhere_else_is_deleted() {
    let (host, _) = shop().await;
    let setup = &host.setup;
    for name in ["clean", "landed", "forced"] {
        setup.stdout(&["fork", "try", "-n", name]).await;
    }
    for name in ["try", "landed", "forced"] {
        shell(setup.stdout(&["path", name]).await.trim().as_ref(), "touch by-hand");
    }
    setup.stdout(&["land", "landed"]).await;
    for arguments in ["close clean landed --delete", "close forced --delete --force"] {
        let (_desk, person) = person(&host, arguments).await;
        assert_eq!(person.ended().await["exit_code"], 0);
    }
    for (answer, code, left) in [("\n", 130, &["try"][..]), ("y\n", 0, &[])] {
        let (_desk, person) = person(&host, "close try --delete").await;
        person.shows(r"y/N").await;
        person.send(answer, "kept|Deleted").await;
        assert_eq!(person.ended().await["exit_code"], code);
        assert_eq!(each(&setup.json(&["ls", "--all"]).await["sessions"], "name"), left);
    }
}
