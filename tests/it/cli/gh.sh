#!/bin/bash
# A stand-in for GitHub's gh. It keeps pull requests as files in the repository's git folder, and
# refuses what the real one refuses.
fail() { echo "$1" >&2; exit "${2:-1}"; }
[[ $1 == --version ]] && exec echo "gh version 2"
[[ $GH_TOKEN ]] || fail "To get started with GitHub CLI, please run:  gh auth login" 4
folder=$(git rev-parse --git-dir) || exit 1
url=https://github.example/shop/pull/1
case "$*" in
"pr view $3 --json url,state,headRefName")
    [[ -e $folder/pull-${3//\//-} ]] || fail "no pull requests found for branch \"$3\""
    echo "{\"headRefName\":\"$3\",\"state\":\"OPEN\",\"url\":\"$url\"}"
    ;;
"pr create --head $4 --fill")
    git ls-remote --exit-code origin "refs/heads/$4" > /dev/null ||
        fail "pull request create failed: GraphQL: Head ref must be a branch (createPullRequest)"
    [[ $(git rev-list "origin/main..$4") ]] || fail "could not find any commits between origin/main and $4"
    [[ -e $folder/pull-${4//\//-} ]] && fail "a pull request for branch \"$4\" into branch \"main\" already exists"
    touch "$folder/pull-${4//\//-}"
    echo "Creating pull request for $4 into main" >&2
    echo $url
    ;;
*) fail "unknown command or flag: $*" ;;
esac
