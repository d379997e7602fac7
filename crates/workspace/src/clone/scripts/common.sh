# shellcheck shell=bash
# The start of every script. A script gets its arguments in variables, and writes each of its results to a
# file in the folder $OUT.
set -euo pipefail
shopt -s inherit_errexit
export GIT_LITERAL_PATHSPECS=1

result() { printf %s "$2" >"$OUT/$1"; }

# Adds a sentence for the caller.
warn() { printf '%s\0' "$1" >>"$OUT/warnings"; }

# Usage: fail Invalid|NotFound|Conflict MESSAGE
fail() {
    [ -e "$OUT/error" ] || { result error-kind "$1" && result error "$2"; }
    exit 1
}

commit_of() { git rev-parse --quiet --verify --end-of-options "$1^{commit}"; }
tree_of() { git rev-parse --verify "$1^{tree}"; }
is_ancestor() { git merge-base --is-ancestor "$1" "$2" 2>/dev/null; }
is_on() { [ "$(git config --type=bool "$1")" = true ]; }

# Joins the first of the paths on stdin, each of which ends with NUL, for a message.
named() { tr '\0' '\n' | sed -n '1,20p; 21s/.*/and more/p' | paste -sd , | sed 's/,/, /g'; }

# Prints the paths of the submodules that are checked out, each followed by NUL.
submodules() {
    [ -e .gitmodules ] || return 0
    git ls-files -z --stage | sed -zn 's/^160000 [^\t]*\t//p' | sort -zu | while IFS= read -rd '' path; do
        if [ -e "$path/.git" ] && [ ! -L "$path" ]; then printf '%s\0' "$path"; fi
    done
}

# Usage: in_submodules COMMAND...
# Runs the command in each submodule, with its path from the top in $prefix.
in_submodules() {
    local path paths
    mapfile -d '' paths < <(submodules)
    for path in "${paths[@]}"; do
        (
            prefix=${prefix-}$path/
            cd "./$path"
            "$@"
        )
    done
}
