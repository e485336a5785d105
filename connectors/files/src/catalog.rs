//! Gives each named input its partition. A file has one, under whichever path it is reached, and keeps it
//! from run to run.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use stormglass_core::{Error, Opening, Result, Semantics};

use super::{
    content::{Content, Stamp},
    io_error,
    log::{Log, Role},
    pipe::Pipe,
    position::{Identity, Likeness, Position, device_and_inode},
    rotation::{Rank, family, may_inherit},
};

pub(super) fn unreadable(name: impl std::fmt::Display, error: Error) -> Error {
    error.context(format_args!("cannot read {name}"))
}

pub(super) enum Entry {
    File(Box<Log>),
    Pipe(Arc<str>, Arc<Pipe>),
}

#[derive(Default)]
pub(super) struct Catalog {
    /// The partitions, in the order given.
    pub names: Vec<String>,
    pub entries: HashMap<String, Entry>,
}

type Positions = BTreeMap<String, Position>;

impl Catalog {
    /// Refuses an input that no longer matches its saved position.
    pub fn open(paths: &[PathBuf], start: &Opening<Position>, follow: bool) -> Result<Self> {
        let (pipes, files): (Vec<_>, Vec<_>) = paths.iter().partition(|path| is_pipe(path));
        let mut catalog = Self::default();
        let logs = distinct_files(&files, &start.positions, follow)?;
        let names = Naming::new(&start.positions).of(&logs);
        for (name, mut log) in
            names.into_iter().zip(logs).filter_map(|(name, log)| Some((name?, log)))
        {
            if let Some(position) = start.positions.get(&name) {
                log.check(position, follow).map_err(|error| unreadable(&log.name, error))?;
            }
            catalog.names.push(name.clone());
            catalog.entries.insert(name, Entry::File(Box::new(log)));
        }
        for path in pipes {
            let is_stdin = ["-", "/dev/stdin", "/dev/fd/0"].map(Path::new).contains(&&**path);
            let (path, name): (_, Arc<str>) = match is_stdin {
                true => (Path::new("-"), "stdin".into()),
                false => (&**path, path.to_string_lossy().into()),
            };
            if start.semantics == Semantics::ExactlyOnce {
                return Err(Error::permanent(format_args!(
                    "{name} cannot be read again after a crash, so it cannot be read exactly \
                     once; save it to a file, or read it at least once (`--semantics \
                     at-least-once`, where the program has that option)"
                )));
            }
            let key = fs::canonicalize(path).ok().filter(|_| !is_stdin).unwrap_or(path.into());
            let pipe = Pipe::open(&key, &name, &start.waker)?;
            let partition = key.to_string_lossy().into_owned();
            if catalog.entries.insert(partition.clone(), Entry::Pipe(name, pipe)).is_none() {
                catalog.names.push(partition);
            }
        }
        Ok(catalog)
    }
}

/// Hands out the names of partitions.
struct Naming<'a> {
    positions: &'a Positions,
    by_identity: HashMap<Identity, Vec<&'a String>>,
    by_family: HashMap<PathBuf, Vec<&'a String>>,
    taken: HashSet<String>,
}

impl<'a> Naming<'a> {
    fn new(positions: &'a Positions) -> Self {
        let (mut by_identity, mut by_family) =
            (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
        for (name, position) in positions {
            by_identity.entry(position.identity).or_default().push(name);
            by_family.entry(family(Path::new(&*position.path)).0).or_default().push(name);
        }
        Self { positions, by_identity, by_family, taken: HashSet::new() }
    }

    /// `None` for an old file that the partition of its log covers.
    fn of(mut self, logs: &[Log]) -> Vec<Option<String>> {
        let mut names = vec![None; logs.len()];
        // Known files claim their names first, so that a new file at an old path gets a name of its own.
        let claims: [fn(&Self, &Log) -> Option<String>; 4] = [
            |this, log| this.by_identity(log).filter(|_| log.role != Role::Old),
            |this, log| {
                Some(this.at(&log.path))
                    .filter(|it| log.role == Role::Log && this.positions.contains_key(it))
            },
            |this, log| this.by_identity(log).or_else(|| this.inherited(log)),
            |this, log| match log.role {
                _ if this.is_covered(log) => None,
                Role::Old => Some(this.fresh(&log.path)),
                _ => Some(this.at(&log.path)),
            },
        ];
        for claim in claims {
            for (name, log) in names.iter_mut().zip(logs).filter(|(name, _)| name.is_none()) {
                *name = claim(&self, log);
                self.taken.extend(name.clone());
            }
        }
        names
    }

    fn is_held_by(&self, name: &str, log: &Log) -> bool {
        let (at, content) = (&self.positions[name], Content::open(&log.path).ok().flatten());
        !at.is_at_start() && content.is_some_and(|it| at.compare(&it) == Ok(Likeness::Same))
    }

    fn by_identity(&self, log: &Log) -> Option<String> {
        let known =
            self.by_identity.get(&log.stamp.identity).filter(|_| log.stamp.identity.inode != 0)?;
        // With no birth time, only its content tells a file from an heir to its inode.
        let is_it = |name: &&&String| {
            !self.taken.contains(**name)
                && (log.stamp.identity.born.is_some() || self.is_held_by(name, log))
        };
        known.iter().find(is_it).map(|name| name.to_string())
    }

    /// The partition of a file that has been packed or copied to this one.
    fn inherited(&self, log: &Log) -> Option<String> {
        let is_it = |name: &&&String| {
            !self.taken.contains(**name)
                && may_inherit(&log.path, Path::new(&*self.positions[**name].path))
                && self.is_held_by(name, log)
        };
        self.by_family.get(&family(&log.path).0)?.iter().find(is_it).map(|name| name.to_string())
    }

    /// Whether it is an old file of a log that has been read since before it was rotated.
    fn is_covered(&self, log: &Log) -> bool {
        let (base, rank) = family(&log.path);
        let name = numbered(&base, self.count(&base));
        let Some(at) = self.positions.get(&name).filter(|_| rank != Rank::Live) else {
            return false;
        };
        let is_newer = |time: Option<i64>| {
            Stamp::at(&log.path).zip(time).is_some_and(|(it, time)| it.modified >= time)
        };
        let is_unrotated = at.generation == 0
            && Content::open(&base).ok().flatten().is_some_and(|live| match at.is_at_start() {
                true => Some(live.stamp.modified) <= at.modified,
                false => {
                    live.stamp.identity == at.identity && at.compare(&live) == Ok(Likeness::Same)
                }
            });
        let will_be_read = log.role == Role::Old || Some(log.stamp.modified) <= at.modified;
        let is_covered = (!is_unrotated || log.is_twin())
            && (is_newer(at.since.or(at.identity.born)) && will_be_read
                || self.is_held_by(&name, log));
        if is_covered && log.role != Role::Old {
            tracing::warn!(
                "{} is left out: it is read as an old file of {}, so name that",
                log.name,
                base.display()
            );
        }
        is_covered
    }

    /// How many files have had a partition under this path, or 1 if none has.
    fn count(&self, path: &Path) -> u64 {
        (1..).find(|nth| !self.positions.contains_key(&numbered(path, nth + 1))).unwrap_or(1)
    }

    /// The name of the latest file at `path`, or the next one if that file lives on elsewhere.
    fn at(&self, path: &Path) -> String {
        let mut names = (self.count(path)..).map(|nth| numbered(path, nth));
        names.find(|name| !self.taken.contains(name)).unwrap_or_default()
    }

    fn fresh(&self, path: &Path) -> String {
        let mut names = (1..).map(|nth| numbered(path, nth));
        names
            .find(|name| !self.taken.contains(name) && !self.positions.contains_key(name))
            .unwrap_or_default()
    }
}

fn numbered(path: &Path, nth: u64) -> String {
    if nth == 1 { path.display().to_string() } else { format!("{} ({nth})", path.display()) }
}

/// The files at `paths`, each once, however many links and spellings lead to it.
fn distinct_files(paths: &[&PathBuf], positions: &Positions, follow: bool) -> Result<Vec<Log>> {
    let (mut seen_paths, mut seen_inodes) = (HashSet::new(), HashSet::new());
    let mut logs = Vec::new();
    for given in paths {
        let name: Arc<str> = given.to_string_lossy().into();
        let link = (follow && given.is_symlink()).then(|| given.to_path_buf());
        // A link may have been turned since, and its earlier file comes first.
        let is_unfinished = |at: &&Position| {
            at.name == name
                && Stamp::at(Path::new(&*at.path)).is_some_and(|it| it.identity == at.identity)
        };
        let earlier = link
            .as_ref()
            .and_then(|_| positions.values().filter(is_unfinished).max_by_key(|at| at.modified));
        let file = earlier.map_or(given.as_path(), |at| Path::new(&*at.path));
        let found = File::open(file).and_then(|it| Ok((it.metadata()?, fs::canonicalize(file)?)));
        let (metadata, path) = match found {
            // Between a rotation and the next write, a log may have no file.
            Err(error)
                if error.kind() == io::ErrorKind::NotFound
                    && let Some(path) = in_real_folder(given)
                        .filter(|it| positions.contains_key(&numbered(it, 1))) =>
            {
                logs.extend(
                    seen_paths.insert(path.clone()).then(|| Log::new(name, path, Stamp::default())),
                );
                continue;
            }
            found => found.map_err(|error| unreadable(given.display(), io_error(error)))?,
        };
        if metadata.is_dir() {
            let error = Error::permanent("it is a folder; name the files in it");
            return Err(unreadable(given.display(), error));
        }
        let inode = device_and_inode(&metadata);
        if seen_paths.insert(path.clone()) && (inode.1 == 0 || seen_inodes.insert(inode)) {
            let mut log = Log::new(name, path, Stamp::of(&metadata));
            log.link = link;
            logs.push(log);
        }
    }
    let mut members = HashMap::<_, usize>::new();
    logs.iter().for_each(|log| *members.entry(family(&log.path).0).or_default() += 1);
    for log in &mut logs {
        log.role = match family(&log.path).0 {
            base if base == log.path || members[&base] == 1 => Role::Log,
            base if seen_paths.contains(&base) => Role::Old,
            _ => Role::Part,
        };
    }
    Ok(logs)
}

pub(super) fn in_real_folder(path: &Path) -> Option<PathBuf> {
    let path = std::path::absolute(path).ok()?;
    Some(fs::canonicalize(path.parent()?).ok()?.join(path.file_name()?))
}

/// Whether what is read from this path is gone afterwards.
pub(super) fn is_pipe(path: &Path) -> bool {
    let is_special = fs::metadata(path).is_ok_and(|it| !it.is_file() && !it.is_dir());
    path == Path::new("-") || is_special && path != Path::new("/dev/null")
}
