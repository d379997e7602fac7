# shellcheck shell=bash
# What the scripts that run in the source share. They use none of the clone's settings, and run no hook.
#
# SOURCE  The top of the source's work tree
# CLONE   The top of the clone's
git() { command git -c core.hooksPath=/dev/null -c core.fsmonitor=false -c gc.auto=0 "$@"; }
export GIT_OPTIONAL_LOCKS=0 GIT_NO_LAZY_FETCH=1
cd "$SOURCE" || exit

# Runs git with the clone's objects as well as the source's.
git_with_clone() {
    local objects=${CLONE//\\/\\\\}/.git/objects
    GIT_ALTERNATE_OBJECT_DIRECTORIES=\"${objects//\"/\\\"}\" git "$@"
}

common_folder() { git rev-parse --path-format=absolute --git-common-dir; }

lfs_folder() {
    local storage
    storage=$(git config lfs.storage) || storage=lfs
    [[ $storage = /* ]] || storage=$(common_folder)/$storage
    echo "$storage/objects"
}

# Fails unless a land may move the branch.
check_branch() {
    if [[ $1 = -* || $1 = HEAD ]] || ! git check-ref-format "refs/heads/$1"; then
        fail Invalid "\"$1\" is not a valid name for a branch."
    fi
    local common
    common=$(common_folder)
    if grep -qxF "branch refs/heads/$1" <<<"$(git worktree list --porcelain)" ||
        grep -sqxF "refs/heads/$1" "$common"/{,worktrees/*/}rebase-*/head-name; then
        fail Conflict "The branch $1 is checked out in the source or in one of its worktrees, so it cannot be moved. Land on another branch and merge that, or use session_apply."
    fi
    local other
    while read -r other; do
        if [[ $other/ = "$1"/?* || $1/ = "$other"/?* ]]; then
            fail Conflict "The source has a branch $other, so git cannot make one named $1. Pass another branch."
        fi
    done < <(git for-each-ref --format='%(refname:lstrip=2)' "refs/heads/${1%%/*}")
}
