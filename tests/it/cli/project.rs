use crate::support::*;

async fn run_in_subfolder(setup: &Setup, command: &str) -> (i32, String) {
    let output =
        setup.command(&[command]).current_dir(setup.path("shop/web")).output().await.unwrap();
    (output.status.code().unwrap(), String::from_utf8(output.stdout).unwrap())
}

#[tokio::test]
async fn init_writes_a_project_file_once_and_doctor_checks_it() {
    let setup = Setup::new();
    let files = "mkdir -p web/.env; touch web/index.js web/.env/pyvenv.cfg package-lock.json; \
        echo KEY=1 > .env; echo .env > .gitignore";
    let repo = setup.folder("shop", &format!("{files}; {INIT_REPO}"));
    assert_has!(run_in_subfolder(&setup, "doctor").await.1, "`wharf init` writes one");
    assert_eq!(run_in_subfolder(&setup, "init").await.0, 0);
    assert_eq!(
        shell(&repo, "grep = .wharf.toml"),
        "include = [\".env\"]\nsetup = \"npm ci\"\n# check = \"make test\"\n"
    );
    assert_has!(run_in_subfolder(&setup, "doctor").await.1, "shop/.wharf.toml");
    setup.stdout(&["new", "shop", "--isolate", "-n", "try", "--setup", "true"]).await;
    assert_eq!(setup.stdout(&["exec", "try", "--", "cat", ".env"]).await, "KEY=1\n");

    shell(&repo, "echo 'include = [\"web/.env\"]' > .wharf.toml");
    assert_has!(run_in_subfolder(&setup, "doctor").await.1, "a Python environment");
    shell(&repo, "echo 'stup = 1' > .wharf.toml");
    assert_eq!(run_in_subfolder(&setup, "init").await.0, 5);
    let (code, report) = run_in_subfolder(&setup, "doctor").await;
    assert_eq!(code, 1);
    assert_has!(report, "stup");
}
