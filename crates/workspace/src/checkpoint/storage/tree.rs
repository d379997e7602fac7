//! Encoding and reading trees. They use git's format, with three additions: all permission bits,
//! empty folders, and a placeholder for each path that was left out.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::id::{Id, Kind};
use super::objects::Objects;

const TYPE: u32 = 0o170_000;
const FOLDER: u32 = 0o040_000;
const FILE: u32 = 0o100_000;
const LINK: u32 = 0o120_000;
/// Git's mode for a submodule. Git does not expect a submodule's object to exist.
const PLACEHOLDER: u32 = 0o160_000;
/// Git stores no permission bits for a folder, so this most common mode is stored without them.
const USUAL_FOLDER: u32 = FOLDER | 0o755;
/// The id of an ignored path's placeholder starts with this, and ends with two stat hashes.
const IGNORED_MARK: [u8; 12] = [0xff; 12];
/// The name of the single placeholder for all the entries that the tree of a crowded ignored folder
/// does not list. No file can have so long a name.
pub(crate) const UNLISTED: &[u8] = &[b'*'; 256];

/// What a tree has at a path: a file, a symlink, a folder or a placeholder.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub mode: u32,
    pub id: Id,
}

impl Entry {
    /// The placeholder for an ignored path whose changes are not sampled.
    pub const IGNORED: Self = Self { mode: PLACEHOLDER, id: Id([0xff; 20]) };

    /// Says that a name does not exist. A tree with an `UNLISTED` entry needs this, because there a
    /// missing name may still exist.
    pub const ABSENT: Self = Self { mode: PLACEHOLDER, id: Id([0xfe; 20]) };

    /// The placeholder for a path that git ignores. It changes with the path's own stat hash, and
    /// with that of its contents if they are sampled.
    pub fn ignored(own: u64, contents: Option<u64>) -> Self {
        let hashes = [own as u32, contents.map_or(0, |it| (it >> 32) as u32 | 1)];
        let mut entry = Self::IGNORED;
        entry.id.0[IGNORED_MARK.len()..]
            .copy_from_slice(hashes.map(u32::to_be_bytes).as_flattened());
        entry
    }

    /// Whether two ignored entries differ only in that the contents of one were not sampled.
    pub fn differs_only_in_sampling(self, other: Self) -> bool {
        let [ours, theirs] = [&self, &other].map(|it| it.id.0.split_at(IGNORED_MARK.len() + 4));
        self.is_ignored() && ours.0 == theirs.0 && (ours.1 == [0; 4] || theirs.1 == [0; 4])
    }

    /// The placeholder for a path that is unreadable or beyond a limit. It changes with the stat
    /// hash.
    pub fn skipped(stat_hash: u64) -> Self {
        Self { mode: PLACEHOLDER, id: Id::of(Kind::Blob, &stat_hash.to_be_bytes()) }
    }

    /// `mode` is the `st_mode` of a file, folder or symlink.
    pub fn new(mode: u32, id: Id) -> Self {
        Self { mode: if mode & TYPE == LINK { LINK } else { mode & (TYPE | 0o777) }, id }
    }

    pub fn is_folder(self) -> bool {
        self.mode & TYPE == FOLDER
    }

    pub fn is_file(self) -> bool {
        self.mode & TYPE == FILE
    }

    pub fn is_link(self) -> bool {
        self.mode == LINK
    }

    pub fn is_placeholder(self) -> bool {
        self.mode == PLACEHOLDER
    }

    pub fn is_ignored(self) -> bool {
        self.is_placeholder() && self.id.0.starts_with(&IGNORED_MARK)
    }

    pub fn is_skipped(self) -> bool {
        self.is_placeholder() && !self.is_ignored() && self != Self::ABSENT
    }

    /// The mode as git would record it, and as a patch shows it.
    pub fn git_mode(self) -> u32 {
        match self.mode {
            LINK => LINK,
            mode if mode & 0o100 != 0 => FILE | 0o755,
            _ => FILE | 0o644,
        }
    }

    /// Clears a folder's id, so that two folders compare equal whatever they contain.
    pub fn shallow(self) -> Self {
        if self.is_folder() { Self { id: Id::default(), ..self } } else { self }
    }
}

pub(crate) fn non_folder(entry: Option<Entry>) -> Option<Entry> {
    entry.filter(|entry| !entry.is_folder())
}

/// What git would have for an entry: no folder, and no permission bits but the executable one.
pub(crate) fn as_in_git(entry: Option<Entry>) -> Option<Entry> {
    non_folder(entry).map(|entry| Entry { mode: entry.git_mode(), ..entry })
}

pub(crate) fn encode<'a>(entries: impl Iterator<Item = (&'a [u8], Entry)>) -> Vec<u8> {
    let mut entries: Vec<_> = entries.collect();
    // Git sorts a folder as if its name ended in a slash.
    let key =
        |(name, entry): &(&'a [u8], Entry)| name.iter().chain(entry.is_folder().then_some(&b'/'));
    entries.sort_by(|a, b| key(a).cmp(key(b)));
    let mut bytes = Vec::new();
    for (name, Entry { mode, id }) in entries {
        bytes.extend(format!("{:o} ", if mode == USUAL_FOLDER { FOLDER } else { mode }).bytes());
        bytes.extend([name, &[0], &id.0].into_iter().flatten());
    }
    bytes
}

pub(crate) fn read(objects: &Objects, id: Id) -> io::Result<Vec<(Vec<u8>, Entry)>> {
    Ok(decode(&objects.get(id)?)?.into_iter().map(|(name, entry)| (name.into(), entry)).collect())
}

fn decode(mut bytes: &[u8]) -> io::Result<Vec<(&[u8], Entry)>> {
    let mut entries = Vec::new();
    while !bytes.is_empty() {
        let (name, entry);
        (name, entry, bytes) = parse(bytes).ok_or_else(|| io::Error::other("a tree is damaged"))?;
        entries.push((name, entry));
    }
    Ok(entries)
}

#[derive(Default)]
pub(crate) struct Differences {
    /// Each name with what the two trees have there, sorted by name.
    pub entries: Vec<(Vec<u8>, [Option<Entry>; 2])>,
    /// Whether the first tree has an `UNLISTED` entry.
    pub had_unlisted: bool,
}

/// How two trees differ, without looking into their folders. A missing tree counts as empty.
pub(crate) fn differences(objects: &Objects, trees: [Option<Id>; 2]) -> io::Result<Differences> {
    if trees[0] == trees[1] {
        return Ok(Differences::default());
    }
    let [old, new] = trees.map(|id| id.map_or(Ok(Vec::new()), |id| objects.get(id)));
    let (old, new, mut all) = (old?, new?, Vec::new());
    for (side, bytes) in [&old, &new].into_iter().enumerate() {
        all.extend(decode(bytes)?.into_iter().map(|(name, entry)| (name, side, entry)));
    }
    // Each half is almost sorted, which this sort makes use of.
    all.sort_by_key(|(name, ..)| *name);
    let mut found = Differences::default();
    for group in all.chunk_by(|a, b| a.0 == b.0) {
        let sides = [0, 1].map(|side| group.iter().find(|it| it.1 == side).map(|it| it.2));
        found.had_unlisted |= group[0].0 == UNLISTED && sides[0].is_some();
        found.entries.extend((sides[0] != sides[1]).then(|| (group[0].0.into(), sides)));
    }
    Ok(found)
}

/// What a tree has at a path, or the placeholder that covers the path.
pub(crate) fn look_up(objects: &Objects, root: Id, path: &Path) -> io::Result<Option<Entry>> {
    let mut found = Some(Entry::new(USUAL_FOLDER, root));
    for name in path {
        let Some(folder) = found.filter(|it| it.is_folder()) else {
            return Ok(found.filter(|it| it.is_placeholder()));
        };
        let mut entries = read(objects, folder.id)?.into_iter();
        found = entries.find(|it| it.0 == name.as_encoded_bytes()).map(|it| it.1);
    }
    Ok(found)
}

/// Stores a copy of the tree `id` without `paths`, which must be sorted.
pub(crate) fn without(objects: &mut Objects, id: Id, paths: &[&Path]) -> io::Result<Id> {
    let mut entries = read(objects, id)?;
    for group in paths.chunk_by(|a, b| a.iter().next() == b.iter().next()) {
        let name = group[0].iter().next().unwrap_or_default();
        let Some(at) = entries.iter().position(|it| it.0 == name.as_encoded_bytes()) else {
            continue;
        };
        if group[0] == name {
            entries.swap_remove(at);
        } else if entries[at].1.is_folder() {
            let below = Vec::from_iter(group.iter().filter_map(|it| it.strip_prefix(name).ok()));
            entries[at].1.id = without(objects, entries[at].1.id, &below)?;
        }
    }
    objects.put(Kind::Tree, encode(entries.iter().map(|(name, entry)| (&**name, *entry))))
}

/// Stores a copy of the tree `id` with new files, symlinks or placeholders at some paths, and none at
/// others. The paths must be sorted. As in git, folders come with their first file and go with their last.
pub(crate) fn with_files(
    objects: &mut Objects,
    id: Id,
    files: &[(&Path, Option<Entry>)],
) -> io::Result<Id> {
    let entries = edited(objects, Some(id), files)?;
    store(objects, &entries)
}

fn edited(
    objects: &mut Objects,
    id: Option<Id>,
    files: &[(&Path, Option<Entry>)],
) -> io::Result<Entries> {
    let mut entries =
        Entries::from_iter(id.map(|id| read(objects, id)).transpose()?.unwrap_or_default());
    for group in files.chunk_by(|a, b| a.0.iter().next() == b.0.iter().next()) {
        let name = group[0].0.iter().next().unwrap_or_default();
        let key = name.as_encoded_bytes().to_vec();
        let (own, below) = group.split_at(usize::from(group[0].0 == name));
        let old = entries.get(&key).copied();
        let folder = old.filter(|it| it.is_folder());
        let new = match own.first() {
            Some((_, Some(file))) => Some(*file),
            Some(_) if below.is_empty() => folder,
            // Nothing is known about what is below a placeholder, so it stays.
            None if old.is_some_and(Entry::is_placeholder) => old,
            _ => {
                let below =
                    below.iter().filter_map(|(it, new)| Some((it.strip_prefix(name).ok()?, *new)));
                let inner = edited(objects, folder.map(|it| it.id), &Vec::from_iter(below))?;
                let mode = folder.map_or(USUAL_FOLDER, |it| it.mode);
                let kept = non_folder(old).filter(|_| own.is_empty());
                if inner.is_empty() {
                    kept
                } else {
                    Some(Entry { mode, id: store(objects, &inner)? })
                }
            }
        };
        match new {
            Some(new) => entries.insert(key, new),
            None => entries.remove(&key),
        };
    }
    Ok(entries)
}

type Entries = BTreeMap<Vec<u8>, Entry>;

fn store(objects: &mut Objects, entries: &Entries) -> io::Result<Id> {
    objects.put(Kind::Tree, encode(entries.iter().map(|(name, entry)| (&**name, *entry))))
}

fn parse(bytes: &[u8]) -> Option<(&[u8], Entry, &[u8])> {
    let (space, end) = (memchr::memchr(b' ', bytes)?, memchr::memchr(0, bytes)?);
    let mode = u32::from_str_radix(str::from_utf8(&bytes[..space]).ok()?, 8).ok()?;
    let (id, rest) = bytes[end + 1..].split_first_chunk()?;
    let entry = Entry { mode: if mode == FOLDER { USUAL_FOLDER } else { mode }, id: Id(*id) };
    Some((bytes.get(space + 1..end)?, entry, rest))
}
