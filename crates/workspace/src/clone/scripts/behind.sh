# shellcheck shell=bash
# Counts the commits of the source's ref $FROM that are in none of the clone's commits $HEADS.
# shellcheck disable=SC2086
git_with_clone rev-list --count "$FROM" --not $HEADS -- >"$OUT/count"
