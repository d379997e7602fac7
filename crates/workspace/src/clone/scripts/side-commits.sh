# shellcheck shell=bash
# Looks for commits of the session that are in its stash, under a tag or on a branch other than HEAD, and nowhere else.
#
# LANDED  The commits that it has landed
mapfile -t tips < <(find .git/logs/refs/heads .git/logs/refs/stash -type f -printf '%p\n' 2>/dev/null | cut -d / -f 3-)
# shellcheck disable=SC2086
[ -z "$(own_commits -n 1 "${tips[@]}" --tags --not HEAD --remotes $LANDED)" ] || result is-found 1
