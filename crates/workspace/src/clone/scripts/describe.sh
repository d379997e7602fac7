# shellcheck shell=bash
# Describes the source's repository, and each of its submodules.
#
# REVISION  If set, a revision to look up
# IS_WHOLE  If set, also lists the settings and refs, from which a clone is made
describe() {
    local number
    number=$(wc -l <"$OUT/count")
    echo >>"$OUT/count"
    printf '%s\0' "${prefix-}" "$(git rev-parse --absolute-git-dir)" "$(common_folder)" "$(lfs_folder)" \
        "$(commit_of HEAD)" >>"$OUT/repositories"
    if [ -n "$IS_WHOLE" ]; then
        command git config -z --list --show-scope >"$OUT/$number.settings"
        git for-each-ref --format='%(objectname) %(refname) %(symref)' >"$OUT/$number.refs"
        check_includes
    fi
    in_submodules describe
}

check_includes() {
    local file
    while IFS= read -rd '' file; do
        (cd "$(common_folder)" && [ -r "$file" ]) ||
            warn "The repository's config includes $file, which is missing or closed to the sandbox, so the clone lacks its settings. A read grant opens it."
    done < <(git config -z --local --type=path --get-all include.path)
}

git rev-parse --git-dir >/dev/null
: >"$OUT/count"
describe
# The settings that apply to every repository.
command git -C "$OUT" config -z --list --show-scope >"$OUT/general.settings"

commit=$(commit_of "${REVISION:-HEAD}") || [ -z "$REVISION" ] ||
    fail NotFound "The source has no branch, tag or commit \"$REVISION\". \`git branch --all\` there lists its branches."
result commit "$commit"
result ref "$(git rev-parse --verify --quiet --symbolic-full-name --end-of-options "${REVISION:-HEAD}")"
