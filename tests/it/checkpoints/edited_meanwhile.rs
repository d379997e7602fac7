//! A person keeps editing while an apply or a rewind is writing files.

use std::path::Path;

use crate::support::*;

const FILES: &str = "for n in $(seq 10 69); do seq 20 > f$n; done";
const CHANGE: &str = "sed -i '1s/$/ agent/' f*";

async fn start() -> (Host, Model, Disk) {
    let model = Model::start(Wire::Chat).await;
    let (setup, disk) = Disk::under(Setup::new().model(&model));
    (setup.start().await, model, disk)
}

/// Makes the call on a slow disk, and runs `edit` as soon as the call has changed the file `first`.
async fn interrupt<T>(
    disk: &Disk,
    folder: &Path,
    (first, edit): (&str, &str),
    call: impl Future<Output = T>,
) -> T {
    let content = || std::fs::read(folder.join(first)).ok();
    let before = content();
    disk.begin(Disk::SLOW);
    let (result, ()) = tokio::join!(call, async {
        the_moment("the first file to change", || content() != before).await;
        shell(folder, edit);
        disk.mend();
    });
    result
}

#[tokio::test]
async fn an_apply_merges_an_edit_of_another_line_that_is_made_while_it_runs() {
    let (host, _model, disk) = start().await;
    let source = host.setup.folder("repo", FILES);
    let session = host.isolate(&source).await;
    session.output(CHANGE).await;
    let (edit, apply) = ("echo person >> f69", session.call("session_apply", json!({})));
    assert_eq!(interrupt(&disk, &source, ("f10", edit), apply).await["total_files"], 60);
    assert_eq!(
        tree(&source),
        tree(&host.setup.folder("both", &format!("{FILES}; {CHANGE}; {edit}")))
    );
}

#[tokio::test]
async fn an_apply_that_meets_a_conflict_halfway_takes_back_only_its_own_changes() {
    let (host, _model, disk) = start().await;
    // An apply writes files in ascending order of name, and removes them in descending order.
    let cases = [
        (CHANGE, "f10", "sed -i '1s/$/ person/' f69"),
        (CHANGE, "f10", "rm f69"),
        (CHANGE, "f10", "echo person >> f10; sed -i '1s/$/ person/' f69"),
        (&format!("{CHANGE}; echo agent > new"), "f10", "echo person > new"),
        ("rm f*", "f69", "echo person >> f10"),
    ];
    for (number, (change, first, edit)) in cases.into_iter().enumerate() {
        let source = host.setup.folder(&format!("repo{number}"), FILES);
        let session = host.isolate(&source).await;
        session.output(change).await;
        let apply = session.fails("session_apply", json!({}), "edit_conflict");
        assert_has!(interrupt(&disk, &source, (first, edit), apply).await, "Nothing was changed");
        let wanted = host.setup.folder(&format!("wanted{number}"), &format!("{FILES}; {edit}"));
        assert_eq!(tree(&source), tree(&wanted), "{edit}");
    }
}

#[tokio::test]
async fn a_rewind_is_a_conflict_if_a_file_is_edited_before_it_is_reached() {
    let (host, _model, disk) = start().await;
    let session = host.open_on("repo", FILES).await;
    let turn = session.turn_running(CHANGE).await;
    let rewind = || session.fails("session_rewind", turn.clone(), "edit_conflict");
    let edit = "echo person >> f69";
    assert_has!(interrupt(&disk, &session.root, ("f10", edit), rewind()).await, "f69");
    // A second rewind fails too, which shows that the edit was not attributed to the session.
    assert_has!(rewind().await, "f69");
    let wanted = host.setup.folder("wanted", &format!("{FILES}; {CHANGE}; {edit}"));
    assert_eq!(tree(&session.root), tree(&wanted));
}

#[tokio::test]
async fn undoing_a_rewind_does_not_erase_an_edit_that_was_made_while_it_ran() {
    let (host, _model, disk) = start().await;
    let session = host.open_on("repo", FILES).await;
    let rewind = session.call("session_rewind", session.turn_running(CHANGE).await);
    let rewound = interrupt(&disk, &session.root, ("f10", "echo person >> f10"), rewind).await;
    let undo = json!({"turn_id": rewound["undo_turn_id"]});
    assert_has!(session.fails("session_rewind", undo, "edit_conflict").await, "f10");
    assert_has!(session.file("f10"), "person");
}

#[tokio::test]
async fn an_apply_that_is_finished_after_a_crash_merges_what_was_edited_in_between() {
    let (mut host, _model, disk) = start().await;
    let source = host.setup.folder("repo", FILES);
    let session = host.isolate(&source).await;
    session.output(CHANGE).await;
    disk.begin(Disk::SLOW);
    let has_begun = || std::fs::read_to_string(source.join("f10")).unwrap().contains("agent");
    tokio::select! {
        _ = session.result("session_apply", json!({})) => panic!("it was not cut short"),
        () = the_moment("a file to change", has_begun) => host.kill().await,
    }
    disk.mend();
    let edit = "echo person | tee -a f10 f69";
    shell(&source, edit);
    host.revive().await;
    let wanted = host.setup.folder("wanted", &format!("{FILES}; {CHANGE}; {edit}"));
    assert_eq!(shell(&source, "cat f*"), shell(&wanted, "cat f*"));
}

#[tokio::test]
async fn an_apply_that_fails_after_a_crash_names_the_files_that_it_could_not_take_back() {
    let (mut host, _model, disk) = start().await;
    let source = host.setup.folder("repo", FILES);
    let session = host.isolate(&source).await;
    session.output(CHANGE).await;
    disk.begin(Disk::SLOW);
    let has_begun = || std::fs::read_to_string(source.join("f11")).unwrap().contains("agent");
    tokio::select! {
        _ = session.result("session_apply", json!({})) => panic!("it was not cut short"),
        () = the_moment("two files to change", has_begun) => host.kill().await,
    }
    disk.mend();
    shell(&source, "echo person | tee -a f10 f11; sed -i '1s/$/ person/' f69");
    host.revive().await;
    until("the apply to end", async || host.log(&session).contains("restore_finished")).await;
    assert_eq!(shell(&source, "grep -l agent f*"), "f10\nf11\n");
    assert_has!(host.log(&session), "may still hold its changes: f10, f11");
    assert!(!host.log(&session).contains("Nothing was changed"));
}

#[tokio::test]
async fn a_large_apply_merges_an_edit_and_is_taken_back_whole_after_a_conflict() {
    let (host, _model, disk) = start().await;
    let files = "for n in $(seq 100 999); do seq 20 > f$n; done";
    for (name, edit) in
        [("merges", "echo person | tee -a f[3-9]99"), ("conflicts", "sed -i '1s/$/ person/' f999")]
    {
        let source = host.setup.folder(name, files);
        let session = host.isolate(&source).await;
        session.output(CHANGE).await;
        let apply = session.result("session_apply", json!({}));
        let has_failed = interrupt(&disk, &source, ("f100", edit), apply).await["isError"] == true;
        assert_eq!(has_failed, name == "conflicts");
        let change = if has_failed { "true" } else { CHANGE };
        let wanted =
            host.setup.folder(&format!("wanted-{name}"), &format!("{files}; {change}; {edit}"));
        assert_eq!(tree(&source), tree(&wanted), "{name}");
        assert!(disk.is_synced(&source) && disk.is_synced(&source.join("f100")), "{name}");
    }
}
