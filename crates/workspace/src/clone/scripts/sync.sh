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

# The source's branch has been rewritten, as by an amend, if it lacks the commit that it had last time.
known=$(commit_of "${REF:-none}") || true
if [ -n "$known" ] && grep -qx "$known" .git/wharf/others && is_ancestor "$known" "$head" &&
    ! is_ancestor "$known" "$TARGET"; then
    dropped=$known
fi

require_resolved "$files"
merging=$(commit_of MERGE_HEAD) || true
if [ -z "${dropped-}" ] && { is_ancestor "$TARGET" "$head" || is_ancestor "$TARGET" "$merging"; }; then
    exit
fi

if [ -n "$merging" ]; then
    # An earlier sync or merge had conflicts. The files are mended, so that merge is committed now.
    require_no_markers "$BASE_FILES" "$files"
    require_identity
    without_users_work "$files"
    staged=$(resolution "$head" "$merging" "$merged")
    head=$(git stripspace --strip-comments <.git/MERGE_MSG | commit_tree "$staged" "$head" "$merging")
else
    staged=$(git write-tree 2>/dev/null) || staged=$(tree_of "$head")
fi

result commits "$(git rev-list --count "$TARGET" "^$head" --)"
shared=${dropped-$(git merge-base "$head" "$TARGET")} ||
    fail Invalid "$NAME has no history in common with the session. Pass another ref as from."

# Prints the new HEAD, with the session's commits on top of $TARGET. A merge would bring back what the
# source has dropped.
replay() {
    local commit onto=$TARGET
    for commit in $(own_commits --topo-order --reverse --no-merges "$head"); do
        if ! merge_trees "$commit^" "$commit" "$onto"; then
            echo "$TARGET" >>.git/wharf/others
            fail Conflict "Nothing was changed. $NAME was rewritten in the source, and the session's commits conflict with its new history. Run \`git rebase --autostash --onto $TARGET $dropped\` in the session."
        fi
        onto=$(copy_commit "$commit" "$merged" "$onto")
    done
    echo "$onto"
}

# Prints the filters that a commit's attributes name.
filters_in() {
    { GIT_LITERAL_PATHSPECS=0 git grep -hE '^[^#].*\sfilter=' "$1" -- ':(glob)**/.gitattributes' || true; } |
        sed -E 's/.*\sfilter=(\S*).*/\1/' | sort -u
}

# Git ignores a filter that has no settings, and would then commit a secret in plain text.
for driver in $(comm -13 <(filters_in "$head") <(filters_in "$TARGET")); do
    git config "filter.$driver.clean" >/dev/null || git config "filter.$driver.process" >/dev/null ||
        fail Invalid "Nothing was changed. $NAME has begun to use git's filter \"$driver\", which the clone lacks, so its commits would be wrong. Land the work and open a new session, or set up the filter in this one."
done

before=$(with_users_work "$shared")
after=$(with_users_work "$TARGET")
merge_trees "$before" "$files" "$after" || conflicts >"$OUT/conflicts"
new_files=$merged

message="Merge $NAME into $(git symbolic-ref --quiet --short HEAD || echo HEAD)"
new_head=$head
if [ -n "${dropped-}" ]; then
    new_head=$(replay)
    warn "$NAME was rewritten in the source, so the session's commits were moved onto its new history."
elif [ "$shared" = "$head" ]; then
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

# Git would overwrite an ignored file that the source has begun to track, and no checkpoint has that file.
git diff-tree -r -z --name-only --diff-filter=A "$files" "$new_files" | while IFS= read -rd '' path; do
    if [ -f "$path" ] && [ "$(git hash-object -- "$path")" != "$(git rev-parse "$new_files:$path")" ]; then
        fail Conflict "Nothing was changed. $NAME adds $path, which would replace an ignored file of the session. Move that file away first."
    fi
done

# A filter that fails, as for a missing LFS object, would stop the checkout halfway. So it is tried first.
(
    export GIT_INDEX_FILE=$OUT/trial-index
    git -c core.splitIndex=false read-tree "$new_files"
    git diff-tree -r -z --name-only --diff-filter=d "$files" "$new_files" | git check-attr --cached -z --stdin filter |
        while IFS= read -rd '' path && read -rd '' _ && read -rd '' driver; do
            [ "$driver" = unspecified ] || printf '%s\0' "$path"
        done | git checkout-index -z --stdin --prefix="$OUT/trial/" 2>"$OUT/refusal" ||
        fail Invalid "Nothing was changed, because a filter cannot check out a file. For an LFS file, run \`git lfs fetch\` in the source first. Git said: $(tail -c 2000 "$OUT/refusal")"
)

scratch read-tree -m -u "$files" "$new_files"
# Others' commits on the session's own branch become part of its work.
branch=${REF#refs/heads/}
grep -qxF -- "${branch#refs/remotes/*/}" .git/wharf/own-branches || echo "$TARGET" >>.git/wharf/others
git update-ref -m "wharf: sync" HEAD "$new_head" "$old_head"
rm -f .git/MERGE_{HEAD,MSG,MODE} .git/wharf/conflicts
[ ! -s "$OUT/conflicts" ] || { echo "$new_files" && cat "$OUT/conflicts"; } >.git/wharf/conflicts
result is-changed 1
scratch read-tree --reset "$new_staged"
if [ -n "${is_unfinished-}" ]; then
    scratch update-index -z --index-info <"$OUT/unmerged"
    git update-ref "refs/wharf/before-merge/$head-$TARGET" "$files"
    echo "$TARGET" >.git/MERGE_HEAD
    echo "$message" >.git/MERGE_MSG
fi
install_index

# The clone's copy of the ref follows the source's, so that `git diff main` shows the session's work.
if [ -n "$REF" ] && [ "$REF" != "$(git symbolic-ref --quiet HEAD)" ]; then
    if [ -z "$known" ] || [ -n "${dropped-}" ] || is_ancestor "$known" "$TARGET"; then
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
