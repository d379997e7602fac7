# shellcheck shell=bash
# Finds the commit on which the session's own work now sits. If that is not $CURRENT, it also checks out
# the files that differ from those that the clone began with.

# Whether HEAD has gone back before the clone's start to these commits, but the files still have what the
# commits in between added, as after an amend of the source's last commit.
is_amended() {
    local files
    [ -z "$(git rev-list -n 1 "$@" "^$START" --)" ] || return
    [ "$1" != "$START" ] || return 0
    files=$(working_tree)
    ! merge_trees "$1" "$files" "$START" || [ "$merged" = "$files" ]
}

base_commit() {
    local heads head candidate candidates base
    mapfile -t heads < <(commit_of HEAD || echo "$START"; commit_of MERGE_HEAD)
    own_commits --boundary "${heads[@]}" >"$OUT/own"
    mapfile -t candidates < <(sed -n 's/^-//p' "$OUT/own")
    for head in "${heads[@]}"; do grep -qx "$head" "$OUT/own" || candidates+=("$head"); done
    if [ ${#candidates[@]} = 0 ] || is_amended "${candidates[@]}"; then
        echo "$START"
        return
    fi
    for candidate in $(git merge-base --independent "${candidates[@]}"); do
        if [ -z "${base-}" ]; then
            base=$candidate
        elif git merge-base "$base" "$candidate" >/dev/null; then
            merge_commits "$base" "$candidate" || true
            base=$(wrap "$merged" "$base" "$candidate")
        fi
    done
    echo "$base"
}

# Usage: export_changes FROM TO
# Lists the changed paths in $OUT/changed, and writes those that TO has to $OUT/new, through the filters.
export_changes() {
    local mode old new status path
    local -A is_sparse=()
    if is_on core.sparseCheckout; then
        while IFS= read -rd '' path; do is_sparse[$path]=1; done < <(git ls-files -z -t | sed -zn 's/^S //p')
    fi
    git diff-tree -r -z "$1" "$2" | while read -rd '' _ mode old new status && IFS= read -rd '' path; do
        if [ "$mode" != 160000 ]; then
            [ -z "${is_sparse[$path]-}" ] || continue
            printf '%s\0' "${prefix-}$path" >>"$OUT/changed"
            [ "$status" = D ] || printf '%s\0' "$path"
        elif [ "$status" = M ] && [ -e "$path/.git" ] && git -C "./$path" merge-base --is-ancestor "$new" HEAD 2>/dev/null; then
            (cd "./$path" && prefix=${prefix-}$path/ export_changes "$old" "$new" >&2)
        fi
    done | {
        local -x GIT_INDEX_FILE=$OUT/export-$BASHPID
        git -c core.splitIndex=false -c core.sparseCheckout=false read-tree "$2"
        git checkout-index -z --stdin --prefix="$OUT/new/${prefix-}"
    }
}

base=$(base_commit)
result commit "$base"
if [ "$base" != "$CURRENT" ] && [ "$base" != "$START" ]; then
    files=$(with_users_work "$base")
    # This keeps the tree from being collected as garbage.
    git update-ref "refs/wharf/base-files/$base" "$files"
    result files "$files"
    mkdir "$OUT/new"
    export_changes "$START_FILES" "$files"
fi
