# shellcheck shell=bash
# Looks for a ref of the source that contains $COMMIT.
[ -z "$(git for-each-ref --count=1 --contains "$COMMIT")" ] || result is-found 1
