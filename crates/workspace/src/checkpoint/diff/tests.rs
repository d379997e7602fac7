use std::fs;

use fastrand::Rng;

use super::*;
use crate::api::Span;
use crate::checkpoint::testing::{Contents, change_randomly, contents, record, shell, take};
use crate::fixture::Fixture;

fn pages(fixture: &Fixture, spans: &[Span], page_bytes: usize) -> Vec<DiffPage> {
    let jail = Jail { result_bytes: page_bytes, ..fixture.jail() };
    let (mut pages, mut next) = (Vec::new(), Some((0, 0)));
    while let Some(position) = next {
        let request = Diff { spans: spans.into(), position, ..Diff::default() };
        let page = page(&jail, &request).unwrap();
        assert!(page.next.is_none_or(|next| next > position), "a page made no progress");
        next = page.next;
        pages.push(page);
    }
    pages
}

fn whole(fixture: &Fixture, spans: &[Span]) -> DiffPage {
    pages(fixture, spans, usize::MAX).remove(0)
}

/// Applies the span's patch to the folder `copy`, and asserts that it then matches the workspace in
/// everything that git records.
fn assert_applies(fixture: &Fixture, span: Span, case: &str) {
    let as_in_git = |folder: &Path| -> Contents {
        let files = contents(folder).into_iter().filter(|(_, (mode, _))| mode >> 12 != 0o04);
        files.map(|(path, (mode, bytes))| (path, (mode & 0o170_100, bytes))).collect()
    };
    fixture.write("../patch", whole(fixture, &[span]).patch);
    // A patch cannot delete an empty folder, so one would stop a file from replacing its parent.
    let apply = "find . -mindepth 1 -type d -empty -not -path './.git/*' -delete
                 git apply --allow-empty --whitespace=nowarn ../patch";
    shell(&fixture.path("../copy"), apply);
    assert_eq!(as_in_git(&fixture.path("../copy")), as_in_git(&fixture.settings.root), "{case}");
}

#[test]
fn the_pages_join_into_the_whole_diff() {
    for seed in 0..20 {
        let (fixture, mut rng) = (Fixture::new(), Rng::with_seed(seed));
        let [before, after] = [(); 2].map(|()| {
            change_randomly(&mut rng, &fixture.settings.root, 8);
            take(&fixture)
        });
        let (spans, page_bytes) = ([(before, after)], rng.usize(50..600));
        let (whole, pages) = (whole(&fixture, &spans), pages(&fixture, &spans, page_bytes));
        assert_eq!(
            String::from_iter(pages.iter().map(|it| &*it.patch)),
            whole.patch,
            "seed {seed}"
        );
        let files = Vec::from_iter(pages.iter().flat_map(|it| it.files.clone()));
        assert_eq!(files, whole.files, "seed {seed}");
        for page in pages {
            assert!(
                page.patch.len() <= page_bytes && page.total_files == files.len(),
                "seed {seed}"
            );
        }
    }
}

#[test]
fn git_applies_the_patch_of_any_change() {
    for seed in 0..20 {
        let fixture = Fixture::new();
        fs::create_dir(fixture.path("../copy")).unwrap();
        let mut rng = Rng::with_seed(seed);
        change_randomly(&mut rng.clone(), &fixture.path("../copy"), 10);
        change_randomly(&mut rng, &fixture.settings.root, 10);
        let before = take(&fixture);
        change_randomly(&mut rng, &fixture.settings.root, 10);
        assert_applies(&fixture, (before, take(&fixture)), &format!("seed {seed}"));
    }
}

#[test]
fn a_patch_of_binary_files_applies_in_a_sha256_repository() {
    let fixture = Fixture::new();
    let start =
        "git init -q --object-format=sha256; printf '\\0old' | tee changed gone; echo old > text";
    shell(&fixture.settings.root, start);
    shell(&fixture.path("../copy"), start);
    let change = "printf '\\0new' | tee changed added; rm gone; echo new > text";
    assert_applies(&fixture, record(&fixture, change), change);
}

#[test]
fn a_text_patch_is_what_git_prints() {
    for (start, change) in [
        ("seq 20 > f", "sed -i '2d; s/^18$/x/' f"),
        ("echo a > f", "printf a > f"),
        ("echo a > f", "chmod +x f"),
        ("echo a > f", "chmod 600 f; mkdir empty"),
        ("echo a > f", "rm f; ln -s target f"),
        ("echo a > f", "rm f; touch empty; echo b > 'with space'"),
    ] {
        let fixture = Fixture::new();
        shell(&fixture.settings.root, &format!("{start}; git init -q --template=; git add ."));
        let span = record(&fixture, change);
        let printed = shell(&fixture.settings.root, "git add -N --ignore-removal .; git diff");
        assert_eq!(whole(&fixture, &[span]).patch, printed, "{change}");
    }
}

#[test]
fn spans_add_up_to_their_net_change_and_leave_out_the_gaps() {
    let fixture = Fixture::new();
    let first = record(&fixture, "echo one | tee kept temporary");
    record(&fixture, "touch theirs");
    let second = record(&fixture, "rm temporary; echo two > kept");
    let page = whole(&fixture, &[first, second]);
    assert_eq!(
        serde_json::json!(page.files),
        serde_json::json!([{"path": "kept", "status": "added"}])
    );
    assert!(page.patch.ends_with("@@ -0,0 +1 @@\n+two\n"), "{}", page.patch);
}
