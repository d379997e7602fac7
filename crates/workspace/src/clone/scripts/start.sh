# shellcheck shell=bash
# Finishes a new clone, and each of its submodules: gives it an index that matches its HEAD, and records
# the files that it begins with.
#
# IS_CLEAN  If set, no files have been copied, and they are checked out

# A filter that cannot run would put the wrong content in commits, such as a secret in plain text.
check_filters() {
    local driver file
    while read -r driver; do
        IFS= read -rd '' file < <(GIT_LITERAL_PATHSPECS=0 git ls-files -z -- ":(attr:filter=$driver)" 2>/dev/null) || continue
        git hash-object --stdin --path "$file" </dev/null >/dev/null 2>"$OUT/refusal" ||
            fail Invalid "Git's filter \"$driver\" does not work in the clone, so its commits of files such as ${prefix-}$file would be wrong. Put the filter's program on the PATH, or grant what it needs. Git said: $(<"$OUT/refusal")"
    done < <(git config --name-only --get-regexp '^filter\..*\.(clean|process)$' | sed 's/^filter\.//; s/\.[^.]*$//' | sort -u)
}

check_hooks() {
    local folder hook
    folder=$(git rev-parse --git-path hooks)
    if [[ -L $folder || ($folder = /* && $folder != /dev/null && $folder != "$PWD"/*) ]] && ! ls "$folder/" &>/dev/null; then
        warn "The hooks in $folder are missing or closed to the sandbox, so commits skip them. A read grant opens them."
    fi
    for hook in "$folder"/*; do
        if [ -L "$hook" ] && [ ! -r "$hook" ]; then
            warn "The hook ${prefix-}$hook leads to a file that the session lacks, so commits skip it. A read grant opens it."
        fi
    done
}

# The index is the source's, and the copied files have their originals' sizes and times. Comparing only
# those saves reading every file.
record_files() {
    local quick=(-c core.checkStat=minimal -c core.trustctime=false -c core.fsync=all -c core.fsyncMethod=batch) files
    check_filters
    check_hooks
    commit_of HEAD >/dev/null || { rm -f .git/index && return; }
    in_submodules record_files
    files=$(working_tree "${quick[@]}")
    git "${quick[@]}" update-ref refs/wharf/start-files "$files"
    git "${quick[@]}" reset --quiet --no-refresh
    result files "$files"
    git diff-tree -r -z --name-only HEAD "$files" >"$OUT/uncommitted"
}

# Usage: check_out COMMIT
check_out() {
    local path commit
    git update-ref HEAD "$1"
    git reset --quiet --hard
    mapfile -d '' paths < <(submodules)
    for path in "${paths[@]}"; do
        commit=$(git rev-parse "HEAD:$path")
        if git -C "./$path" cat-file -e "$commit" 2>/dev/null; then
            (cd "./$path" && check_out "$commit")
        else
            rm -rf "./$path/.git"
            warn "The source lacks the commit of the submodule $path, so the submodule is empty."
        fi
    done
}

if [ -n "$IS_CLEAN" ]; then
    # The source may have a submodule that this commit does not.
    while IFS= read -r path; do
        grep -q ^160000 <<<"$(git ls-tree HEAD -- "$path")" || rm -rf "./$path"
    done <<<"${SUBMODULES:-.git/none}"
    check_out HEAD
fi
record_files
has_identity || warn "Git has no name and address to commit with, so a land will fail. $NO_IDENTITY"
commit_of HEAD >/dev/null || warn "The repository has no commit, so the session can be applied, but not synced or landed."
