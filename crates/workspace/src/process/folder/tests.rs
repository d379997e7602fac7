use std::time::{Duration, SystemTime};

use super::*;

fn create(run_folder: &Path, id: u64) -> ProgramFolder {
    let folder = ProgramFolder::new(run_folder, TerminalId(id));
    let info =
        ProgramInfo { command: "ls".into(), interactive: false, sandboxed: true, turn: None };
    folder.create(&info).unwrap();
    folder
}

fn ids(run_folder: &Path) -> Vec<u64> {
    ProgramFolder::all(run_folder).iter().map(|folder| folder.id.0).collect()
}

#[test]
fn the_files_keep_their_released_names_and_formats() {
    let run_folder = tempfile::tempdir().unwrap();
    let folder = create(run_folder.path(), 7);
    folder.save_pending_text(3, "$ ");
    folder.save_final_state(&TerminalState::default()).unwrap();
    folder.mark_collected();
    for (name, start) in [
        ("about.json", r#"{"command":"ls","interactive":false,"sandboxed":true,"turn":null"#),
        ("unspooled.json", r#"[3,"$ "]"#),
        ("ending.json", r#"{"ending":null,"#),
        ("collected", ""),
    ] {
        let content = fs::read_to_string(run_folder.path().join("term_7").join(name)).unwrap();
        assert!(content.starts_with(start), "{name}: {content}");
    }
}

#[test]
fn a_reused_id_starts_with_an_empty_folder() {
    let run_folder = tempfile::tempdir().unwrap();
    create(run_folder.path(), 7).save_final_state(&TerminalState::default()).unwrap();
    assert!(create(run_folder.path(), 7).final_state().is_none());
}

#[test]
fn pruning_keeps_the_programs_that_ended_last_and_a_few_collected_ones() {
    let run_folder = tempfile::tempdir().unwrap();
    fs::write(run_folder.path().join("holder.key"), "").unwrap();
    for id in 1..=35 {
        // The first program to start is the last to end.
        let ended = SystemTime::UNIX_EPOCH + Duration::from_secs(if id == 1 { 99 } else { id });
        fs::File::open(create(run_folder.path(), id).path).unwrap().set_modified(ended).unwrap();
    }
    (101..=110).for_each(|id| create(run_folder.path(), id).mark_collected());
    ProgramFolder::prune(ProgramFolder::all(run_folder.path()).into_iter());
    assert_eq!(ids(run_folder.path()), Vec::from_iter((1..=1).chain(5..=35).chain(103..=110)));
}
