//! The hints and errors that a client gets for a glob that finds nothing.

use crate::support::*;

#[tokio::test]
async fn a_glob_that_finds_nothing_says_why() {
    let host = Host::start().await;
    let session = host
        .open_on(
            "repo",
            "mkdir dist; echo needle | tee a.rs > dist/out.css; echo dist > .gitignore",
        )
        .await;
    for (tool, mut arguments) in
        [("list_files", json!({})), ("search_files", json!({"pattern": "needle"}))]
    {
        for (glob, why) in [("/elsewhere/*.rs", "matches no file"), ("*.css", "git ignores")] {
            arguments["glob"] = glob.into();
            let result = session.result(tool, arguments.clone()).await;
            assert_has!(result["structuredContent"]["hint"], why);
            assert_has!(result["content"], why);
        }
        for (glob, why) in [("*.{rs", "unclosed"), (&"{a,b}".repeat(40), "too many")] {
            arguments["glob"] = glob.into();
            assert_has!(session.fails(tool, arguments.clone(), "invalid_argument").await, why);
        }
    }
}
