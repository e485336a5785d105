//! The names that logrotate gives to a log's old files, and the search for a position among them.

use std::{
    cmp::Reverse,
    fs, io,
    mem::discriminant,
    path::{Path, PathBuf},
};

use stormglass_core::Result;

use crate::{
    content::{Content, Stamp},
    io_error,
    position::{Identity, Likeness, Position, TAIL},
};

const PACKED: [&str; 4] = ["gz", "zst", "xz", "bz2"];

/// A file's place among those of its log, from the oldest.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Rank {
    Numbered(Reverse<u16>),
    Dated,
    Live,
}

/// The path without `.gz` and the like.
pub(crate) fn unpacked(path: &Path) -> PathBuf {
    let is_packed = path.extension().is_some_and(|it| PACKED.iter().any(|packed| it == *packed));
    if is_packed { path.with_extension("") } else { path.into() }
}

/// The path of the log that this is a file of, as `app.log` is of `app.log.2.gz` and `app.log-20260304`.
pub(crate) fn family(path: &Path) -> (PathBuf, Rank) {
    let path = unpacked(path);
    let name = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    let is_date = |rest: &str| {
        // So logrotate names a file that a writer has created before it could.
        let rest = rest.strip_suffix(".backup").unwrap_or(rest);
        let is_year = |at: Option<&str>| {
            at.is_some_and(|it| it.parse().is_ok_and(|year| (1970..2100).contains(&year)))
        };
        let has_year = |group: &str| is_year(group.get(..4)) || is_year(group.get(4..));
        rest.split(['-', '_', '.']).any(has_year)
            && rest.bytes().filter(u8::is_ascii_digit).count() >= 6
            && rest.bytes().all(|it| it.is_ascii_digit() || b"-_.T:".contains(&it))
    };
    let mut suffixes =
        name.match_indices(['-', '_', '.']).map(|(at, _)| (&name[..at], &name[at + 1..]));
    let dated = suffixes.find(|(_, rest)| is_date(rest)).map(|(base, _)| (base, Rank::Dated));
    let numbered = || {
        let (base, number) = name.rsplit_once('.').filter(|(_, number)| number.len() <= 4)?;
        Some((base, Rank::Numbered(Reverse(number.parse().ok()?))))
    };
    match dated.or_else(numbered).filter(|(base, _)| !base.is_empty()) {
        Some((base, rank)) => (path.with_file_name(base), rank),
        None => (path, Rank::Live),
    }
}

/// Whether a file at `new` may hold, under another identity, what was read at `old`.
pub(crate) fn may_inherit(new: &Path, old: &Path) -> bool {
    let base = family(new).0;
    new == old
        || base == family(old).0 && (unpacked(new) != new || old == base || unpacked(old) == new)
}

#[derive(Clone, PartialEq)]
pub(crate) struct Relative {
    pub path: PathBuf,
    pub stamp: Stamp,
    rank: Rank,
}

fn neighbours(path: &Path) -> Result<Vec<PathBuf>> {
    let paths = fs::read_dir(path.parent().unwrap_or(path))
        .and_then(|entries| entries.map(|it| Ok(it?.path())).collect());
    match paths {
        // A folder may let its files be read, but not be listed.
        Err(error)
            if matches!(
                error.kind(),
                io::ErrorKind::NotFound | io::ErrorKind::PermissionDenied
            ) =>
        {
            Ok(Vec::new())
        }
        paths => paths.map_err(io_error),
    }
}

/// The other files of a log, from the oldest. One that is being packed is there in its plain form alone.
pub(crate) fn relatives(path: &Path) -> Result<Vec<Relative>> {
    let (base, mut found) = (family(path).0, Vec::new());
    for other in neighbours(path)?.into_iter().filter(|other| other != path) {
        let (its_base, rank) = family(&other);
        if let Some(metadata) = (its_base == base && (rank != Rank::Live || !path.exists()))
            .then(|| fs::metadata(&other).ok())
            .flatten()
        {
            found.extend(metadata.is_file().then(|| Relative {
                stamp: Stamp::of(&metadata),
                path: other,
                rank,
            }));
        }
    }
    found.sort_by(|a, b| (&a.rank, &a.path).cmp(&(&b.rank, &b.path)));
    found.dedup_by(|later, earlier| unpacked(&later.path) == earlier.path);
    // A date may start with its day.
    found
        .sort_by_key(|it| (it.rank.clone(), (it.rank == Rank::Dated).then_some(it.stamp.modified)));
    Ok(found)
}

/// The file beside `path` that has this identity.
pub(crate) fn renamed(path: &Path, identity: Identity) -> Result<Option<Content>> {
    let is_it = |path: &PathBuf| {
        identity.inode != 0 && Stamp::at(path).is_some_and(|it| it.identity == identity)
    };
    Ok(neighbours(path)?.into_iter().find(is_it).and_then(|path| Content::open(&path).ok()?))
}

/// Where the file of a position is now.
pub(crate) enum Holder {
    /// At the log's own path.
    Live,
    Old(Content),
    /// A copy that was made before the last of what was read.
    Shorter(Content),
    /// It is gone, or nothing had been read.
    None,
}

/// The way from a position to the file at a log's path.
pub(crate) struct Trail {
    pub holder: Holder,
    /// The files between those two, from the oldest.
    pub later: Vec<Relative>,
    /// All that was listed. If another listing differs, a rotation may have misled the search.
    pub relatives: Vec<Relative>,
}

impl Trail {
    /// `live` is the file at `path`.
    pub fn find(path: &Path, live: Option<&Content>, at: &Position) -> Result<Self> {
        let relatives = relatives(path)?;
        let holder =
            if at.is_at_start() { Holder::None } else { holder(path, live, at, &relatives)? };
        let (place, modified) = match &holder {
            Holder::Live => (None, None),
            Holder::Old(old) | Holder::Shorter(old) => (
                relatives.iter().position(|it| it.path == old.path),
                at.modified.max(Some(old.stamp.modified)),
            ),
            Holder::None => (None, at.modified),
        };
        // Their order tells, unless the way of naming has changed.
        let is_later = |(nth, it): &(usize, &Relative)| match place {
            Some(place) if discriminant(&relatives[place].rank) == discriminant(&it.rank) => {
                *nth > place
            }
            _ if at.is_at_start()
                && at.identity.born.is_some()
                && it.stamp.identity == at.identity =>
            {
                true
            }
            _ if at.is_at_start() && it.stamp.identity.born < at.identity.born => false,
            _ => modified.is_some_and(|time| it.stamp.modified > time),
        };
        let is_log = family(path).0 == path;
        let later = relatives.iter().enumerate().filter(|it| is_log && is_later(it));
        let mut later = Vec::from_iter(later.map(|it| it.1.clone()));
        if later.iter().any(|it| it.rank == Rank::Dated) {
            later.sort_by_key(|it| it.stamp.modified);
        }
        Ok(Self { holder, later, relatives })
    }

    pub fn is_current(&self, path: &Path) -> Result<bool> {
        Ok(relatives(path)? == self.relatives)
    }
}

fn holder(
    path: &Path,
    live: Option<&Content>,
    at: &Position,
    relatives: &[Relative],
) -> Result<Holder> {
    // The log is looked at first: once it is found truncated, its copy is complete.
    let live =
        live.map(|live| Ok::<_, stormglass_core::Error>((live, at.compare(live)?))).transpose()?;
    let live = live
        .filter(|(_, likeness)| *likeness == Likeness::Same)
        .map(|(live, _)| live.stamp.identity);
    if live == Some(at.identity) {
        return Ok(Holder::Live);
    }
    let before = relatives.iter().filter(|it| at.is_after(&it.stamp));
    let copy = before
        .min_by_key(|it| at.modified.map(|at| at.abs_diff(it.stamp.modified)))
        .map(|it| it.stamp);
    // A backup may hold the position too, but is older than the file that was rotated.
    let mut likely = Vec::from_iter(relatives);
    likely.sort_by_key(|it| (it.stamp.identity != at.identity, Reverse(it.stamp.modified)));
    let mut shorter = None;
    for old in likely.into_iter().filter_map(|it| Content::open(&it.path).ok()?) {
        // If the log holds it too, only a renaming is a rotation. A copy is younger than its log.
        let is_renamed = |live: Identity| {
            old.is_packed() || old.stamp.identity == at.identity && live.born > at.identity.born
        };
        match at.compare(&old) {
            Ok(Likeness::Same) if live.is_none_or(is_renamed) => return Ok(Holder::Old(old)),
            Ok(Likeness::Shorter) if copy == Some(old.stamp) => shorter = Some(old),
            _ => {}
        }
    }
    if live.is_some() {
        return Ok(Holder::Live);
    }
    Ok(match renamed(path, at.identity)? {
        Some(old) if at.compare(&old)? == Likeness::Same => Holder::Old(old),
        _ => shorter.map_or(Holder::None, Holder::Shorter),
    })
}

/// Whether a file that does not hold a position has so much of what was read that it is no new one.
pub(crate) fn is_edited(at: &Position, content: &Content) -> Result<bool> {
    Ok(match at.compare(content)? {
        Likeness::Shorter => content.stamp.len >= at.origin + TAIL,
        Likeness::Other => at.has_moved_in(content)?,
        likeness => likeness == Likeness::Edited,
    })
}

#[test]
fn a_name_gives_its_log_and_its_age() {
    let names = [
        "a.log.10.gz",
        "a.log.2",
        "a.log.1.zst",
        "a.log-20260304.gz",
        "a.log-20260304-1772618400",
        "a.log-05-03-2026",
        "a.log-202604",
        "a.log-2026030410.backup",
        "a.log",
    ];
    let families = names.map(|name| family(Path::new(name)));
    assert!(families.iter().all(|(base, _)| base == Path::new("a.log")), "{families:?}");
    assert!(families.is_sorted_by(|a, b| a.1 <= b.1));
    assert_eq!(family(Path::new("web-1.log.2026-03-04")).0, Path::new("web-1.log"));
    for name in ["sales-20260304.csv", "part-00000001", "20260304", "v1.2.csv"] {
        assert_eq!(family(Path::new(name)), (name.into(), Rank::Live));
    }
}
