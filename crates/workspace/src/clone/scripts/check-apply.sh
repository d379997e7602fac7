# shellcheck shell=bash
# Fails if an apply would damage the source: with a sync's conflict markers, or by taking away the user's
# uncommitted work because the session has stashed it.
files=$(working_tree)
require_resolved "$files"
commit_of refs/stash >/dev/null || exit 0

# The user's work is missing from a file if taking it out changes nothing there.
merge_trees "$BASE_FILES" "$files" "$BASE" || true
git diff-tree -r -z --name-only "$BASE" "$BASE_FILES" | while IFS= read -rd '' path; do
    if git diff-tree --quiet "$files" "$merged" -- "$path" && ! grep -qzxF -- "$path" < <(conflicts); then
        printf '%s\0' "$path"
    fi
done >"$OUT/stashed"
[ ! -s "$OUT/stashed" ] ||
    fail Conflict "Nothing was changed. The session has a stash, and its files lack the user's uncommitted work in: $(named <"$OUT/stashed"). An apply would remove that from the source. Run \`git stash pop\` in the session, or name the paths to apply."
