# shellcheck shell=bash
# The only script that writes to the source: it copies the objects of the clone's commit $COMMIT, and then
# moves $BRANCH to it, if the branch is still at $PREVIOUS. Every object is checked against its hash.
#
# BORROWED  The folder with the objects that the clone has on loan
check_branch "$BRANCH"
synced=(-c core.fsync=all -c core.fsyncMethod=fsync)

git_with_clone rev-list --objects --missing=allow-promisor "$COMMIT" --not --all -- >"$OUT/objects"
if [ -s "$OUT/objects" ]; then
    git_with_clone pack-objects --quiet --stdout <"$OUT/objects" | git "${synced[@]}" index-pack --stdin
fi
git rev-list --quiet --objects --missing=allow-promisor "$COMMIT" --not --all --

lfs=$(lfs_folder)
for object in {"$CLONE/.git","$BORROWED"}/lfs/objects/??/??/*; do
    name=${object##*/}
    copy=$lfs/${name:0:2}/${name:2:2}/$name
    if [ -e "$copy" ] || [ ! -f "$object" ]; then continue; fi
    mkdir -p "${copy%/*}"
    cat "$object" >"$copy.$$"
    if [ "$(sha256sum <"$copy.$$")" != "$name  -" ]; then
        rm "$copy.$$"
        fail Invalid "The clone's LFS object $name is damaged. Remove it from .git/lfs, and add its file again."
    fi
    sync "$copy.$$" && mv "$copy.$$" "$copy" && sync "${copy%/*}"
done

git "${synced[@]}" update-ref --no-deref -m "wharf: land" "refs/heads/$BRANCH" "$COMMIT" "$PREVIOUS" 2>"$OUT/refusal" ||
    fail Conflict "The branch $BRANCH was not moved, and the commits are in the session. Land again. Git said: $(<"$OUT/refusal")"
