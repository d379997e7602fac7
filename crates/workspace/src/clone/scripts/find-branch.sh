# shellcheck shell=bash
# Checks that a land may move the source's branch $BRANCH, and gives its commit if it exists.
check_branch "$BRANCH"
result commit "$(commit_of "refs/heads/$BRANCH")"
