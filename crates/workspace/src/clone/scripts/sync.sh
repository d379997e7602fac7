# shellcheck shell=bash
# Merges the source's commit $TARGET into the session's commits, and into its files. Everything is worked
# out before anything is changed.
#
# NAME  What the caller knows the commit as
# REF   Its full name, if it is a ref
require_no_operation
head=$(commit_of HEAD)
old_head=$head
files=$(working_tree)

# An earlier sync or merge had conflicts. If the files are mended, that merge is committed now.
if merging=$(commit_of MERGE_HEAD); then
    if is_ancestor "$TARGET" "$merging"; then
        result commits 0
        exit
    fi
    require_no_markers "$BASE_FILES" "$files"
    require_identity
    without_users_work "$files"
    head=$(git stripspace --strip-comments <.git/MERGE_MSG | commit_tree "$merged" "$head" "$merging")
    staged=$merged
else
    staged=$(git write-tree 2>/dev/null) || staged=$(tree_of "$head")
fi

result commits "$(git rev-list --count "$TARGET" "^$head" --)"
shared=$(git merge-base "$head" "$TARGET") ||
    fail Invalid "$NAME has no history in common with the session. Pass another ref as from."
[ "$shared" != "$TARGET" ] || exit 0

before=$(with_users_work "$shared")
after=$(with_users_work "$TARGET")
merge_trees "$before" "$files" "$after" || conflicts >"$OUT/conflicts"
new_files=$merged

message="Merge $NAME into $(git symbolic-ref --quiet --short HEAD || echo HEAD)"
new_head=$head
if [ "$shared" = "$head" ]; then
    new_head=$TARGET
elif merge_commits "$head" "$TARGET"; then
    require_identity
    new_head=$(commit_tree "$merged" "$head" "$TARGET" <<<"$message")
else
    # The next commit concludes the merge, as after `git merge`.
    is_unfinished=1
    new_staged=$merged
    { conflicts | sed -z "s/^/0 ${head//?/0}\t/" && cat "$OUT/stages"; } >"$OUT/unmerged"
fi
if [ -z "${is_unfinished-}" ]; then
    new_staged=$new_head
    if merge_trees "$head" "$staged" "$new_head"; then new_staged=$merged; fi
fi

scratch read-tree -m -u "$files" "$new_files"
# Others' commits on the session's own branch become part of its work.
grep -qxF -- "${REF#refs/heads/}" .git/wharf/own-branches || echo "$TARGET" >>.git/wharf/others
git update-ref -m "wharf: sync" HEAD "$new_head" "$old_head"
rm -f .git/MERGE_{HEAD,MSG,MODE}
scratch read-tree --reset "$new_staged"
if [ -n "${is_unfinished-}" ]; then
    scratch update-index -z --index-info <"$OUT/unmerged"
    echo "$TARGET" >.git/MERGE_HEAD
    echo "$message" >.git/MERGE_MSG
fi
install_index

# The clone's copy of the ref follows the source's, so that `git diff main` shows the session's work.
if [ -n "$REF" ] && [ "$REF" != "$(git symbolic-ref --quiet HEAD)" ]; then
    if ! known=$(commit_of "$REF") || is_ancestor "$known" "$TARGET"; then
        git update-ref "$REF" "$TARGET" || true
    fi
fi

# Usage: follow FROM TO
# Moves each submodule that differs between two trees.
follow() {
    local mode old new path
    while read -rd '' _ mode old new _ && IFS= read -rd '' path; do
        if [ "$mode" != 160000 ]; then
            continue
        elif [ -e "$path/.git" ] && git -C "./$path" checkout --quiet --detach "$new"; then
            echo "$new" >>"$path/.git/wharf/others" || true
            (cd "./$path" && follow "$old" "$new")
        else
            warn "The submodule $path could not be moved to its new commit. Run \`git submodule update --init\` in the session."
        fi
    done < <(git diff-tree -r -z "$1" "$2")
}
follow "$files" "$new_files"
