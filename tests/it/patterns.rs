//! Globs in the forms that models write, and the hints that explain an empty search result.

use crate::support::*;

const FILES: &str = r"mkdir -p src/deep 'app/(group)/[user-id]' 'app/[[...all]]' '{{name}}' dist
    for f in top.rs src/a.rs src/deep/b.rs src/c.md 'app/[slug].tsx' 'app/(group)/[user-id]/p.ts' \
        'app/[[...all]]/q.js' '{{name}}/r.py' 'odd[.txt' dist/out.css; do echo needle > $f; done
    echo dist > .gitignore; ln -s src/deep link";

#[tokio::test]
async fn a_glob_finds_a_path_however_it_is_written() {
    let host = Host::start().await;
    let session = host.open_on("repo", &format!("set -f; {FILES}")).await;
    let status = session.status().await;
    let root = text(&status["workspace"]);
    let (src, page) = ("src/a.rs src/c.md src/deep/b.rs", "app/(group)/[user-id]/p.ts");
    for (glob, expected) in [
        ("./src/*.rs", "src/a.rs"),
        ("/src/*.rs", "src/a.rs"),
        ("src//./deep/../*.rs", "src/a.rs"),
        (&format!("{root}/src/*.rs"), "src/a.rs"),
        (&format!("{root}/*.rs"), "top.rs"),
        (&format!("{root}/**/b.rs"), "src/deep/b.rs"),
        (&format!("{root}/src"), src),
        ("./*.rs", "top.rs"),
        ("src/*", "src/a.rs src/c.md"),
        ("src", src),
        ("src/", src),
        ("./src", src),
        ("src/**", src),
        ("deep", "src/deep/b.rs"),
        ("**/deep/", "src/deep/b.rs"),
        ("link/*.rs", "src/deep/b.rs"),
        ("src/**.rs", "src/a.rs src/deep/b.rs"),
        ("[ab].rs", "src/a.rs src/deep/b.rs"),
        ("[slug].tsx", "app/[slug].tsx"),
        (r"app/\[slug\].tsx", "app/[slug].tsx"),
        ("app/[[]slug[]].tsx", "app/[slug].tsx"),
        ("app/(group)/**", page),
        ("app/(group)/[user-id]/*.[jt]s", page),
        ("**/[[...all]]/*", "app/[[...all]]/q.js"),
        ("{{name}}/*.{py,md}", "{{name}}/r.py"),
        ("odd[.txt", "odd[.txt"),
        ("*.ts{,x}", &format!("{page} app/[slug].tsx")),
        ("{./top.rs,src/{deep/,*.md}}", "src/c.md src/deep/b.rs top.rs"),
        ("*.md, *.py", "src/c.md {{name}}/r.py"),
        ("!{app,src,.*,*.rs,*.py}", "odd[.txt"),
        ("*.rs,!a.rs", "src/deep/b.rs top.rs"),
        ("{*.rs,!a.rs}", "src/deep/b.rs top.rs"),
        ("!*.md, src", "src/a.rs src/deep/b.rs"),
        ("*.{rs,md},!src/deep/**,!top.*", "src/a.rs src/c.md"),
        ("!app,!.*,!*.{py,txt},![a,b].rs,", "src/c.md top.rs"),
        ("dist/*.css", "dist/out.css"),
        ("*.css", ""),
    ] {
        let listed = session.call("list_files", json!({"glob": glob})).await;
        let files = list(&listed["files"]).iter().map(text).filter(|file| *file != "link");
        assert_eq!(files.collect::<Vec<_>>().join(" "), expected, "{glob}");
        let found = session.call("search_files", json!({"glob": glob, "pattern": "needle"})).await;
        assert_eq!(each(&found["matches"], "path").join(" "), expected, "{glob}");
    }
    for glob in ["deep/*.rs", "src/deep/*.rs", &format!("{root}/src/deep")] {
        let listed = session.call("list_files", json!({"path": "src", "glob": glob})).await;
        assert_eq!(listed["files"], json!(["src/deep/b.rs"]), "{glob}");
    }
}

#[tokio::test]
async fn a_glob_that_finds_nothing_says_why() {
    let host = Host::start().await;
    let session = host.open_on("repo", &format!("set -f; {FILES}")).await;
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

#[tokio::test]
async fn text_with_a_nul_is_searched_and_a_binary_file_is_named() {
    let host = Host::start().await;
    let files = r"printf 'needle\nsplit(\0)\nneedle\n' > early.js
        { seq 50000; printf '\0\nneedle\n'; } > late.js; printf '\x7fELF\0\0\0\xff hidden' > program";
    let session = host.open_on("repo", files).await;
    let found = session.call("search_files", json!({"pattern": "needle"})).await;
    let places = list(&found["matches"]).iter().map(|it| json!([it["path"], it["line"]]));
    assert_eq!(
        Value::from_iter(places),
        json!([["early.js", 1], ["early.js", 3], ["late.js", 50_002]])
    );
    let missed = session.call("search_files", json!({"pattern": "hidden"})).await;
    assert_eq!(missed["hint"], "Not searched: program (binary)");

    let edit = json!({"path": "early.js", "old_text": "split", "new_text": "join"});
    session.call("edit_file", edit).await;
    let read = session.call("read_file", json!({"path": "early.js"})).await;
    assert_eq!(read["content"], "needle\njoin(\0)\nneedle\n");
    session.fails("read_file", json!({"path": "program"}), "not_text").await;
}

#[tokio::test]
async fn a_search_stops_where_a_file_turns_binary() {
    let host = Host::start().await;
    let files = r"{ seq 3000; echo needle; } | tee installer > image; truncate -s 40M image
        for _ in $(seq 9000); do printf '\xff needle\n\0\x01\n'; done >> installer";
    let session = host.open_on("repo", files).await;
    // Neither characters that span two blocks nor a NUL in a short last block make a file binary.
    let wide = format!("{}\0{}\nneedle\n", "漢".repeat(3000), "漢".repeat(3000));
    std::fs::write(session.root.join("wide"), wide).unwrap();
    std::fs::write(session.root.join("short"), "\n".repeat(8187) + "needle\0\n").unwrap();
    for (pattern, paths) in
        [("needle", &["image", "installer", "short", "wide"][..]), ("absent", &[])]
    {
        let found = session.call("search_files", json!({"pattern": pattern})).await;
        assert_eq!(each(&found["matches"], "path"), paths);
        assert_eq!(found["truncated"], false);
        assert_eq!(found["hint"], "Searched only in part: image (binary), installer (binary)");
    }
}

#[tokio::test]
async fn an_empty_search_names_links_and_ignored_files_as_such() {
    let host = Host::start().await;
    let files = "mkdir src dist; touch src/a; echo needle > dist/b; echo dist > .gitignore
        ln -s src folder; ln -s src/a file";
    let session = host.open_on("repo", files).await;
    let missed = session.call("search_files", json!({"pattern": "needle"})).await;
    assert_has!(missed["hint"], "file (a link, not followed), folder (a link, not followed)");
    assert_has!(missed["hint"], "What git ignores was left out");
    let missed = session.call("search_files", json!({"pattern": "needle", "path": "src"})).await;
    assert_eq!(missed.get("hint"), None);
}
