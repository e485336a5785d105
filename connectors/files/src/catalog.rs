//! Gives each input its partition name. A file has one name, under whichever path it is reached,
//! and keeps it from run to run.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    fs::{self, File, Metadata},
    io,
    path::{Path, PathBuf},
    sync::Arc,
    time::SystemTime,
};

use stormglass_core::{Error, Opening, Result, Semantics};

use super::{
    io_error,
    pipe::Pipe,
    position::{Identity, Position, device_and_inode},
};

/// What the user asked to read.
pub(super) enum Inputs {
    Paths(Vec<PathBuf>),
    Folder(PathBuf),
}

impl Inputs {
    /// The paths. Of a folder, those of the files that it shows now.
    pub fn list(&self) -> Result<Vec<PathBuf>> {
        let folder = match self {
            Self::Paths(paths) => return Ok(paths.clone()),
            Self::Folder(folder) => folder,
        };
        let entries = fs::read_dir(folder).and_then(Iterator::collect::<io::Result<Vec<_>>>);
        let mut paths: Vec<_> = entries
            .map_err(|error| unreadable(folder.display(), io_error(error)))?
            .into_iter()
            .filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."))
            .map(|entry| entry.path())
            .filter(|path| path.is_file())
            .collect();
        paths.sort();
        Ok(paths)
    }
}

pub(super) fn unreadable(name: impl std::fmt::Display, error: Error) -> Error {
    error.context(format_args!("cannot read {name}"))
}

/// It differs after any write to a file.
pub(super) type Stamp = (Identity, u64, Option<SystemTime>);

pub(super) fn stamp(metadata: &Metadata) -> Stamp {
    (Identity::of(metadata), metadata.len(), metadata.modified().ok())
}

pub(super) struct FileEntry {
    /// The path as the user gave it.
    pub name: Arc<str>,
    /// The canonical path.
    pub path: PathBuf,
    pub identity: Identity,
    /// The file as it was when its head was last checked.
    pub checked: Option<Stamp>,
    /// The offset after which the file, as it was checked, holds no whole record.
    pub idle_at: Option<u64>,
}

pub(super) enum Entry {
    File(FileEntry),
    Pipe(Arc<str>, Arc<Pipe>),
}

#[derive(Default)]
pub(super) struct Catalog {
    /// The partitions that exist now, in the order given.
    pub names: Vec<String>,
    pub entries: HashMap<String, Entry>,
    /// The last known position of every partition, also of those that are gone.
    pub positions: BTreeMap<String, Position>,
}

impl Catalog {
    /// Lists the inputs, and refuses any that no longer matches its saved position.
    pub fn open(inputs: &Inputs, start: &Opening<Position>) -> Result<Self> {
        let (pipes, files): (Vec<_>, Vec<_>) =
            inputs.list()?.into_iter().partition(|path| is_pipe(path));
        let mut catalog = Self { positions: start.positions.clone(), ..Self::default() };
        catalog.list_files(inputs, &files)?;
        for path in pipes {
            let is_stdin = ["-", "/dev/stdin", "/dev/fd/0"].map(Path::new).contains(&&*path);
            let (path, name): (_, Arc<str>) = match is_stdin {
                true => (Path::new("-"), "stdin".into()),
                false => (&*path, path.to_string_lossy().into()),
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

    /// Makes `paths` the partitions that exist.
    pub fn list_files(&mut self, inputs: &Inputs, paths: &[PathBuf]) -> Result<()> {
        let files = distinct_files(inputs, paths)?;
        let mut by_identity = HashMap::<_, Vec<_>>::new();
        for (name, position) in self.positions.iter().filter(|(_, at)| at.identity.inode != 0) {
            by_identity.entry(position.identity).or_default().push((name, position));
        }
        // Known files claim their names first, so that after a rotation the new file at the old
        // path gets a name of its own.
        let mut taken = HashSet::new();
        let mut former_name = |file: &FileEntry| {
            let (name, _) = by_identity.get(&file.identity)?.iter().find(|(name, position)| {
                // With no birth time, only its content tells a file from an heir to its inode.
                let matches = || File::open(&file.path).is_ok_and(|it| position.check(&it).is_ok());
                !taken.contains(*name) && (file.identity.born.is_some() || matches())
            })?;
            taken.insert(name.to_string());
            Some(name.to_string())
        };
        let former: Vec<_> = files.iter().map(&mut former_name).collect();

        let (mut names, mut entries) = (Vec::new(), HashMap::new());
        for (mut file, former) in files.into_iter().zip(former) {
            let name = former.unwrap_or_else(|| self.name_at(&file.path, &taken));
            taken.insert(name.clone());
            if let Some(Entry::File(known)) = self.entries.get(&name) {
                (file.checked, file.idle_at) = (known.checked, known.idle_at);
            } else if let Some(position) = self.positions.get(&name) {
                let checked = File::open(&file.path).map_err(io_error);
                let checked = checked.and_then(|opened| position.check(&opened));
                checked.map_err(|error| unreadable(&file.name, error))?;
            }
            let start = || Position { identity: file.identity, ..Position::default() };
            self.positions.entry(name.clone()).or_insert_with(start);
            names.push(name.clone());
            entries.insert(name, Entry::File(file));
        }
        (self.names, self.entries) = (names, entries);
        Ok(())
    }

    /// The name of the latest file at `path`, or the next one if that file lives on elsewhere.
    fn name_at(&self, path: &Path, taken: &HashSet<String>) -> String {
        let path = path.to_string_lossy();
        let name = |nth: u64| if nth == 1 { path.to_string() } else { format!("{path} ({nth})") };
        let mut nth = 1;
        while taken.contains(&name(nth)) || self.positions.contains_key(&name(nth + 1)) {
            nth += 1;
        }
        name(nth)
    }
}

/// The files at `paths`, each once, however many links and spellings lead to it.
fn distinct_files(inputs: &Inputs, paths: &[PathBuf]) -> Result<Vec<FileEntry>> {
    let (mut seen_paths, mut seen_inodes) = (HashSet::new(), HashSet::new());
    let mut files = Vec::new();
    for given in paths {
        let found = File::open(given).and_then(|it| Ok((it.metadata()?, fs::canonicalize(given)?)));
        let (metadata, path) = match found {
            Err(error) if has_left(inputs, &error) => continue,
            found => found.map_err(|error| unreadable(given.display(), io_error(error)))?,
        };
        if metadata.is_dir() {
            let error = Error::permanent("it is a folder; name the files in it");
            return Err(unreadable(given.display(), error));
        }
        let inode = device_and_inode(&metadata);
        if seen_paths.insert(path.clone()) && (inode.1 == 0 || seen_inodes.insert(inode)) {
            let (name, identity) = (given.to_string_lossy().into(), Identity::of(&metadata));
            files.push(FileEntry { name, path, identity, checked: None, idle_at: None });
        }
    }
    Ok(files)
}

/// Whether the error only means that a file has left the folder, as it may.
pub(super) fn has_left(inputs: &Inputs, error: &io::Error) -> bool {
    matches!(inputs, Inputs::Folder(_)) && error.kind() == io::ErrorKind::NotFound
}

/// Whether what is read from this path is gone afterwards.
pub(super) fn is_pipe(path: &Path) -> bool {
    let is_special = fs::metadata(path).is_ok_and(|it| !it.is_file() && !it.is_dir());
    path == Path::new("-") || is_special && path != Path::new("/dev/null")
}
