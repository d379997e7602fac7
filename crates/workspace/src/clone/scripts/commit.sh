# shellcheck shell=bash
# The first half of a land. It commits what is uncommitted, takes the user's own uncommitted work out of the
# session's commits, and gives the commit that $BRANCH is to move to.
#
# PREVIOUS     The branch's commit in the source, if it exists
# REQUIRED     The commit that the session must contain, if any, so that nobody else's work is overwritten
# MESSAGE      The caller's message, if any
# TITLE        The message otherwise
# REWOUND      Ranges of the commits that were made during turns that have been rewound
require_no_operation
head=$(commit_of HEAD)
merging=$(commit_of MERGE_HEAD) || true
if [ -n "$REQUIRED" ] && ! is_ancestor "$REQUIRED" "$head" && ! is_ancestor "$REQUIRED" "$merging"; then
    fail Conflict "Nothing was changed. The source's branch $BRANCH has commits that the session lacks. Call session_sync with from: \"$BRANCH\" to take them in, or land on another branch."
fi

# Prints the commits that the land adds to the branch. The arguments are for `git rev-list`.
new_commits() { own_commits "$@" ${PREVIOUS:+"^$PREVIOUS"}; }

check_submodule_is_committed() {
    local files
    files=$(working_tree)
    [ "$files" = "$(tree_of HEAD)" ] || [ "$files" = "$(git rev-parse --quiet --verify refs/wharf/start-files)" ] ||
        fail Invalid "Nothing was changed. The submodule ${prefix-} has uncommitted changes, which a land cannot carry. Commit and push them there, or use session_apply."
    in_submodules check_submodule_is_committed
}

# A commit that names a submodule's new commit would be useless to everyone else.
check_submodule_commits_exist() {
    local mode commit path
    { git diff-tree -r -z "$BASE" "$1" && new_commits HEAD | git diff-tree --stdin --no-commit-id -r -z; } |
        while read -rd '' _ mode _ commit _ && IFS= read -rd '' path; do
            if [ "$mode" != 160000 ] || [ ! -e "$path/.git" ]; then continue; fi
            [ -z "$(cd "./$path" && { sed 's/^/^/' .git/wharf/others 2>/dev/null || true; } |
                git rev-list --ignore-missing -n 1 "$commit" --stdin --not --remotes --)" ] ||
                fail Invalid "Nothing was changed. $path is at a commit that exists only in the session, which a land cannot carry. Push that commit from the session first, or use session_apply."
        done
}

# Prints the new HEAD: the session's commits, each without the user's work. Authors and dates are kept.
rewrite_commits() {
    local commit parents parent new_parents tree base
    local -A rewritten=() files_at=([$BASE]=$BASE_FILES)
    while read -r commit parents; do
        # A commit from before a sync has the user's work as it was then.
        base=$(git merge-base "$commit" "$BASE") || base=$BASE
        [ -n "${files_at[$base]-}" ] || files_at[$base]=$(with_users_work "$base")
        tree=$(tree_of "$commit")
        if merge_trees "${files_at[$base]}" "$commit" "$base"; then
            tree=$merged
        else
            warn "The commit ${commit:0:7} builds on the user's uncommitted work in $(conflicts | named), so that work is in the branch's history."
        fi
        new_parents=()
        for parent in $parents; do new_parents+=("${rewritten[$parent]-$parent}"); done
        if [ "$tree" = "$(tree_of "$commit")" ] && [ "${new_parents[*]}" = "$parents" ]; then
            continue
        elif [ ${#new_parents[@]} = 1 ] && [ "$tree" = "$(tree_of "${new_parents[0]}")" ] &&
            [ "$(tree_of "$commit")" != "$(tree_of "$parents")" ]; then
            # The commit had nothing but the user's work.
            rewritten[$commit]=${new_parents[0]}
            continue
        fi
        rewritten[$commit]=$(copy_commit "$commit" "$tree" "${new_parents[@]}")
    done < <(new_commits --topo-order --reverse --parents HEAD)
    commit=$(commit_of HEAD)
    echo "${rewritten[$commit]-$commit}"
}

# Usage: commit_files TREE [MESSAGE]
# Commits as the user would, with the hooks. A merge has a message already. If the commit fails, the index is
# put back.
commit_files() {
    require_identity
    local message=(--no-edit --cleanup=strip)
    [ -z "${2-}" ] || message=(-m "$2")
    cp -p .git/index "$OUT/saved-index"
    scratch read-tree --reset "$1"
    install_index
    if ! env -u GIT_LITERAL_PATHSPECS git -c core.fsync=all commit --quiet --allow-empty "${message[@]}" &>"$OUT/refusal"; then
        cp -p "$OUT/saved-index" "$OUT/index"
        install_index
        fail Conflict "Nothing was landed, because git or one of its hooks refused the commit: $(tail -c 8000 "$OUT/refusal")"
    fi
    [ "$(tree_of HEAD)" = "$1" ] || result is-changed-by-hook 1
}

# A rebase or a rewrite gives a commit a new id, so these are matched by their authors' dates and subjects.
point_out_rewound() {
    local range line
    for range in $REWOUND; do
        git log --no-show-signature --format='%at %s' "$range" -- 2>/dev/null || true
    done >"$OUT/rewound"
    new_commits --no-commit-header --format='%h %at %s' HEAD | while IFS= read -r line; do
        if grep -qxF -- "${line#* }" "$OUT/rewound"; then
            warn "The commit ${line%% *} (${line#* * }) holds work that was rewound. A later commit takes it back, but it stays in the branch's history."
        fi
    done
}

# Git does not look at a file that is marked skip-worktree or assume-unchanged. A copied file is older than
# the clone's repository.
point_out_skipped() {
    local path
    git ls-files -z -v | sed -zn 's/^[Sa-z] //p' | while IFS= read -rd '' path; do
        if [ "$path" -nt .git/objects/info/alternates ] && [ "$(git hash-object -- "$path")" != "$(git rev-parse ":0:$path")" ]; then
            warn "The change to $path was not landed, because git is told to skip that file. \`git update-index --no-skip-worktree --no-assume-unchanged\` undoes that."
        fi
    done
}

in_submodules check_submodule_is_committed
all_files=$(working_tree)
# Diff shows only the workspace, so nothing outside it may be landed.
files=$(graft "$BASE_FILES" "$all_files")
[ "$files" = "$all_files" ] ||
    warn "Changes outside the session's folder were left out: $(git diff-tree -r -z --name-only "$files" "$all_files" | named)."
require_no_markers "$BASE_FILES" "$files"
require_resolved "$files"
without_users_work "$files"
tree=$merged
check_submodule_commits_exist "$tree"
if [ -z "$merging" ]; then
    without_users_work "$head"
    [ "$tree" = "$merged" ] || commit_files "$tree" "${MESSAGE:-$TITLE}"
else
    resolved=$(resolution "$head" "$merging" "$tree")
    if [ "$resolved" = "$tree" ]; then
        commit_files "$tree" "$MESSAGE"
    else
        commit_files "$resolved"
        # A hook may have changed the files.
        without_users_work "$(graft "$BASE_FILES" "$(working_tree)")"
        commit_files "$merged" "${MESSAGE:-$TITLE}"
    fi
fi

if [ "$START_FILES" != "$(tree_of "$START")" ]; then
    committed=$(commit_of HEAD)
    new_head=$(rewrite_commits)
    if [ "$new_head" != "$committed" ]; then
        git update-ref -m "wharf: leave out the user's uncommitted work" HEAD "$new_head" "$committed"
        git reset --quiet --no-refresh
    fi
fi

commits=$(new_commits --count HEAD)
[ "$commits" != 0 ] || [ -n "$PREVIOUS" ] ||
    fail Invalid "There is nothing to land: the session has no commits or changes of its own."
point_out_rewound
point_out_skipped
rm -f .git/wharf/conflicts
# A branch that others began stays theirs, so that what they add to it is not taken for the session's work.
[ -n "$REQUIRED" ] || grep -qxF -- "$BRANCH" .git/wharf/own-branches || echo "$BRANCH" >>.git/wharf/own-branches
# The project file has no bearing on a check, because the session read it when it was opened.
git diff-tree -r -z --name-only "$all_files" HEAD | sed -z '/^\.wharf\.toml$/d' >"$OUT/left-out"
[ ! -s "$OUT/left-out" ] || result left-out "$(named <"$OUT/left-out")"
result commits "$commits"
result commit "$(commit_of HEAD)"
