# shellcheck shell=bash
# Lists the conflicts of the last sync that are not resolved yet.
unresolved "$(working_tree)" >"$OUT/conflicts"
