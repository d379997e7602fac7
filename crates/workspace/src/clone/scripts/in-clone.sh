# shellcheck shell=bash
# What the scripts that run in the clone share. They use its settings, so its filters apply.
#
# START        The commit that the clone began at
# START_FILES  The tree of the files that it began with: that commit's, and the user's uncommitted work
# BASE, BASE_FILES  The same two for the commit that the session's work sits on now
# SUBFOLDER    The workspace's path from the top, if it is not the top
#
# In .git/wharf, `others` lists the commits that the clone was given, `shared-refs` the refs that it began
# with, and `own-branches` the branches that hold the session's own work.
# `conflicts` has the tree that the last sync left, and its conflicting paths.

scratch() { GIT_INDEX_FILE=$OUT/index git -c core.splitIndex=false "$@"; }

# Prints the tree that `git add -A` would stage. It is left in the scratch index.
working_tree() {
    rm -f "$OUT/index"
    [ ! -e .git/index ] || cp -p .git/index "$OUT/index"
    scratch "$@" add --all --sparse
    scratch "$@" write-tree
}

# Replaces the index with the scratch one, under git's own lock.
install_index() {
    (set -o noclobber && : >.git/index.lock) || fail Conflict "Another git command is running in the session. Wait for it, or remove .git/index.lock."
    cp -p "$OUT/index" .git/index.lock
    mv .git/index.lock .git/index
}

# Usage: wrap TREE [PARENT...]
# Prints a commit that exists only to be merged. The same arguments give the same commit.
wrap() {
    local tree=$1 parent parents=()
    for parent in "${@:2}"; do parents+=(-p "$parent"); done
    env GIT_{AUTHOR,COMMITTER}_{NAME=Wharf,EMAIL=wharf@localhost,DATE='@1 +0000'} \
        git commit-tree --no-gpg-sign -m merge "${parents[@]}" "$tree^{tree}"
}

# Merges two commits into the tree $merged, without touching any file. On a conflict it returns 1, the
# tree has markers, and $OUT/stages has the entries for the index.
merge_commits() {
    local status=0
    git merge-tree --write-tree --no-messages -z "$1" "$2" >"$OUT/merge" 2>"$OUT/merge-error" || status=$?
    [ $status != 129 ] || fail Invalid "This needs git 2.38 or later, and the session has $(git --version)."
    IFS= read -rd '' merged <"$OUT/merge" || fail Invalid "Git cannot merge: $(<"$OUT/merge-error")"
    tail -zn +2 "$OUT/merge" >"$OUT/stages"
    return $status
}

# Usage: merge_trees BASE OURS THEIRS
# Like merge_commits. The two sides get names, which the conflict markers show.
merge_trees() {
    local base
    base=$(wrap "$1") || exit
    git update-ref refs/wharf/session "$(wrap "$2" "$base")" || exit
    git update-ref refs/wharf/source "$(wrap "$3" "$base")" || exit
    local status=0
    merge_commits refs/wharf/session refs/wharf/source || status=$?
    printf 'delete refs/wharf/%s\n' session source | git update-ref --stdin
    return $status
}

# Prints the paths of the last merge's conflicts, each followed by NUL.
conflicts() { cut -zf 2- "$OUT/stages" | uniq -z; }

# Prints the tree of the last merge, with each conflicting path as it is in $1.
resolved_from() {
    [ -s "$OUT/stages" ] || { echo "$merged" && return; }
    local -x GIT_INDEX_FILE=$OUT/resolved
    git read-tree "$merged"
    conflicts | git reset --quiet --no-refresh --pathspec-from-file=- --pathspec-file-nul "$1"
    git write-tree
}

# Usage: resolution HEAD MERGING TREE
# Prints the tree for the commit that concludes a merge. It takes from TREE only how the conflicts were
# resolved. Other work needs a commit of its own, because `git log -p` hides a merge's changes and a rebase
# drops them.
resolution() {
    local resolved=$3 before
    if before=$(git rev-parse --quiet --verify "refs/wharf/before-merge/$1-$2"); then
        merge_trees "$before" "$3" "$1" || true
        resolved=$(resolved_from "$3")
    fi
    merge_commits "$1" "$2" || true
    resolved_from "$resolved"
}

# Prints the tree of a commit with the user's uncommitted work on top. Where the two conflict, the user has
# since committed another version of that work, so the commit's version counts.
with_users_work() {
    if [ "$START_FILES" = "$(tree_of "$START")" ]; then
        tree_of "$1"
    else
        merge_trees "$START" "$START_FILES" "$1" || true
        resolved_from "$1"
    fi
}

# Whether a remote's branch holds the session's work. One that the source had already is shared, so it
# stops counting once others' commits have been fetched on top.
is_pushed() {
    grep -sq 'update by push' ".git/logs/$1" || return
    ! grep -sqxF -- "$1" .git/wharf/shared-refs || [[ $(tail -n 1 ".git/logs/$1") = *'update by push' ]]
}

# Prints the commits that are not the session's own, as `git rev-list --stdin` excludes them. A remote's
# branch counts unless it holds the session's work.
others() {
    {
        cat .git/wharf/others
        git for-each-ref --format='%(objectname) %(refname) %(symref)' refs/remotes | while read -r commit ref target; do
            if [ -n "$target" ] || is_pushed "$ref"; then continue; fi
            grep -qxF -- "${ref#refs/remotes/*/}" .git/wharf/own-branches || echo "$commit"
        done
    } | sed 's/^/^/'
}

# Prints the session's own commits. The arguments are for `git rev-list`.
own_commits() { others | git rev-list --ignore-missing --stdin "$@" --; }

require_no_operation() {
    local state
    for state in rebase-merge rebase-apply CHERRY_PICK_HEAD REVERT_HEAD; do
        [ ! -e ".git/$state" ] ||
            fail Conflict "A rebase, cherry-pick or revert is in progress in the session. Finish or abort it first."
    done
    [ ! -e .git/index.lock ] ||
        fail Conflict "Another git command is running in the session. Wait for it, or remove .git/index.lock."
    commit_of HEAD >/dev/null || fail Invalid "The session's branch has no commit. Switch back to its own branch."
}

NO_IDENTITY="Set user.name and user.email with \`git config --global\`, or with \`git config\` in the session. The source's own settings reach only new clones."

has_identity() { { git var GIT_AUTHOR_IDENT && git var GIT_COMMITTER_IDENT; } &>/dev/null; }

require_identity() { has_identity || fail Invalid "Git has no name and address to commit with. $NO_IDENTITY"; }

# Usage: commit_tree TREE PARENT...
# Prints a new commit with the message on stdin. It is signed if the user's commits are.
commit_tree() {
    local tree=$1 parent options=()
    for parent in "${@:2}"; do options+=(-p "$parent"); done
    if is_on commit.gpgsign; then options+=(-S); fi
    git commit-tree "${options[@]}" "$tree"
}

# Usage: copy_commit COMMIT TREE PARENT...
# Prints a new commit with the message, author, committer and dates of COMMIT.
copy_commit() {
    local identity
    mapfile -t identity < <(git log -1 --no-show-signature --date=raw --format='%an%n%ae%n%ad%n%cn%n%ce%n%cd' "$1" --)
    git cat-file commit "$1" | sed '1,/^$/d' |
        GIT_AUTHOR_NAME=${identity[0]} GIT_AUTHOR_EMAIL=${identity[1]} GIT_AUTHOR_DATE=${identity[2]} \
            GIT_COMMITTER_NAME=${identity[3]} GIT_COMMITTER_EMAIL=${identity[4]} GIT_COMMITTER_DATE=${identity[5]} \
            commit_tree "${@:2}"
}

# Fails if a change from the tree $1 to the tree $2 adds a conflict marker.
require_no_markers() {
    local path driver
    git diff-tree -r -z --name-only --textconv --diff-filter=AM -G'^(<{7}|>{7}) ' "$1" "$2" | while IFS= read -rd '' path; do
        if [ "$(markers_in "$2" "$path")" -gt "$(markers_in "$1" "$path")" ]; then printf '%s\0' "$path"; fi
    done >"$OUT/marked"
    # A conflict in an LFS file leaves the markers in its pointer, which the filter then stores as content.
    git diff-tree -r -z --name-only --diff-filter=AM "$1" "$2" | git check-attr -z --stdin filter |
        while IFS= read -rd '' path && read -rd '' _ && read -rd '' driver; do
            if [ "$driver" = lfs ] && grep -aqE '^<{7} ' < <(head -c 200 -- "$path" 2>/dev/null); then printf '%s\0' "$path"; fi
        done >>"$OUT/marked"
    [ ! -s "$OUT/marked" ] ||
        fail Conflict "Nothing was changed. These files have conflict markers: $(named <"$OUT/marked"). Mend them first."
}

markers_in() { git cat-file --textconv "$1:$2" 2>/dev/null | grep -acE '^(<{7}|>{7}) ' || true; }

# Prints the paths of the last sync's conflicts that the tree $1 has not resolved, each followed by NUL. To
# resolve one is to change the file, or to stage it as it is.
unresolved() {
    local left path
    [ -e .git/wharf/conflicts ] || return 0
    {
        read -r left
        while IFS= read -rd '' path; do
            if [ "$(markers_in "$1" "$path")" -gt "$(markers_in "$BASE_FILES" "$path")" ] ||
                { git diff-tree --quiet "$left" "$1" -- "$path" &&
                    [ -n "$(git ls-files --modified --unmerged --others -- "$path")" ]; }; then
                printf '%s\0' "$path"
            fi
        done
    } <.git/wharf/conflicts
}

require_resolved() {
    unresolved "$1" >"$OUT/unresolved"
    [ ! -s "$OUT/unresolved" ] ||
        fail Conflict "Nothing was changed. The last sync's conflicts are not resolved in: $(named <"$OUT/unresolved"). Edit those files and remove any markers. To keep a file that has no markers as it is, run \`git add\` on it."
}

# Usage: graft OUTSIDE INSIDE
# Prints the tree that has the workspace from INSIDE, and the rest of the repository from OUTSIDE.
graft() {
    [ -n "$SUBFOLDER" ] || { tree_of "$2" && return; }
    local -x GIT_INDEX_FILE=$OUT/grafted
    git -c core.splitIndex=false -c core.sparseCheckout=false read-tree "$1"
    git reset --quiet --no-refresh "$2" -- "$SUBFOLDER"
    git write-tree
}

# Sets $merged to the tree $1 without the user's uncommitted work, which is the change from the commit
# $BASE to the tree $BASE_FILES.
without_users_work() {
    merged=$(tree_of "$1")
    [ "$BASE_FILES" = "$(tree_of "$BASE")" ] || merge_trees "$BASE_FILES" "$1" "$BASE" ||
        fail Conflict "The session's work builds on the user's uncommitted work in: $(conflicts | named). Commit that work in the source and call session_sync, or use session_apply."
}
