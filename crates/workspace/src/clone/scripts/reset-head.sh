# shellcheck shell=bash
# Puts HEAD back at $COMMIT, on $BRANCH if that is set, with $MERGING as its unfinished merge. The workspace's
# files stay as they are. It can be repeated.
if [ -n "$SUBFOLDER" ]; then
    # No checkpoint has the rest of the repository, which a sync has changed too.
    files=$(working_tree)
    outside=$COMMIT
    if [ -n "$MERGING" ]; then merge_commits "$COMMIT" "$MERGING" || true; outside=$merged; fi
    outside=$(with_users_work "$outside")
    scratch read-tree -m -u "$files" "$(graft "$outside" "$files")"
fi
git rebase --quit &>/dev/null || true
if [ -n "$BRANCH" ]; then
    git update-ref -m "wharf: rewind" "refs/heads/$BRANCH" "$COMMIT"
    git symbolic-ref HEAD "refs/heads/$BRANCH"
else
    git update-ref --no-deref -m "wharf: rewind" HEAD "$COMMIT"
fi
git reset --quiet --no-refresh
rm -f .git/wharf/conflicts
if [ -n "$MERGING" ]; then
    echo "$MERGING" >.git/MERGE_HEAD
    echo "Merge commit ${MERGING:0:12}" >.git/MERGE_MSG
fi

# The files of the submodules are rewound too, so their HEADs must follow.
follow() {
    local path paths
    mapfile -d '' paths < <(submodules)
    for path in "${paths[@]}"; do
        (commit=$(git rev-parse "HEAD:$path") && cd "./$path" && git reset --quiet --no-refresh "$commit" -- && follow) || true
    done
}
follow
