//! Input that can be read only once: stdin, FIFOs and devices.
//!
//! A thread copies each into a bounded buffer that the whole process shares, since the cutter and
//! the readers are separate instances. Bytes stay there until they are settled.

use std::{
    collections::{BTreeMap, VecDeque},
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
    sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError},
    task::Waker,
    thread,
};

use stormglass_core::{Error, Result};

use super::{
    LINE_LIMIT, io_error,
    packed::{Packing, Unpacker},
    position::{Bytes, Identity, Position},
};

/// The most bytes that wait in a pipe's buffer. The longest line must fit.
pub(super) const CAPACITY: usize = 2 * LINE_LIMIT;
const CHUNK: usize = 64 << 10;

static PIPES: Mutex<BTreeMap<PathBuf, Arc<Pipe>>> = Mutex::new(BTreeMap::new());

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) struct Pipe {
    state: Mutex<State>,
    has_room: Condvar,
}

struct State {
    settled: Position,
    /// The input from `settled.tail_start()` on.
    bytes: VecDeque<u8>,
    /// How the input ended, once it has.
    end: Option<Result<()>>,
    waker: Waker,
}

impl State {
    fn is_full(&self) -> bool {
        self.bytes.len() + CHUNK > CAPACITY
    }
}

impl Pipe {
    /// The pipe at `path`, or stdin for `-`. The first call starts its thread.
    pub fn open(path: &Path, name: &Arc<str>, waker: &Waker) -> Result<Arc<Self>> {
        let mut pipes = lock(&PIPES);
        if let Some(pipe) = pipes.get(path) {
            lock(&pipe.state).waker = waker.clone();
            return Ok(pipe.clone());
        }
        let settled = Position {
            name: name.clone(),
            identity: Identity::of_new_pipe(),
            ..Position::default()
        };
        let state = State { settled, bytes: VecDeque::new(), end: None, waker: waker.clone() };
        let pipe = Arc::new(Self { state: Mutex::new(state), has_room: Condvar::new() });
        let (filled, from) = (pipe.clone(), path.to_owned());
        thread::Builder::new().name("stormglass-pipe".into()).spawn(move || {
            let end = if from == Path::new("-") {
                filled.unpack(io::stdin())
            } else {
                File::open(from).map_err(io_error).and_then(|file| filled.unpack(file))
            };
            let mut state = lock(&filled.state);
            state.end = Some(end.map_err(Error::permanent));
            state.waker.wake_by_ref();
        })?;
        pipes.insert(path.to_owned(), pipe.clone());
        Ok(pipe)
    }

    /// The pipe of this process in which `position` lies.
    pub fn holding(position: &Position) -> Option<Arc<Self>> {
        let holds = |pipe: &&Arc<Self>| {
            let settled = &lock(&pipe.state).settled;
            (settled.identity, &settled.name) == (position.identity, &position.name)
        };
        lock(&PIPES).values().find(holds).cloned()
    }

    fn unpack(&self, mut input: impl Read) -> Result<()> {
        let mut start = Vec::new();
        while Packing::is_open(&start) && input.by_ref().take(1).read_to_end(&mut start)? > 0 {}
        let whole = start.chain(input);
        Ok(match Packing::of(&start)? {
            Some(packing) => self.fill(Unpacker::new(packing, whole)?),
            None => self.fill(whole),
        }?)
    }

    fn fill(&self, mut input: impl Read) -> io::Result<()> {
        let mut chunk = vec![0; CHUNK];
        loop {
            let fresh = match input.read(&mut chunk) {
                Ok(0) => return Ok(()),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                result => result?,
            };
            let state = self.has_room.wait_while(lock(&self.state), |state| state.is_full());
            let mut state = state.unwrap_or_else(PoisonError::into_inner);
            state.bytes.extend(&chunk[..fresh]);
            state.waker.wake_by_ref();
        }
    }

    /// Where reading goes on from `position`. One that another process saved says nothing about
    /// this input.
    pub fn resume(&self, position: &Position) -> Position {
        let settled = &lock(&self.state).settled;
        if position.identity == settled.identity { position } else { settled }.clone()
    }

    /// Whether no more comes in until some is settled.
    pub fn is_full(&self) -> bool {
        lock(&self.state).is_full()
    }

    pub fn settle(&self, position: &Position) {
        let mut state = lock(&self.state);
        if position.identity == state.settled.identity && position.offset > state.settled.offset {
            let released = position.tail_start() - state.settled.tail_start();
            state.bytes.drain(..released as usize);
            state.settled = position.clone();
            self.has_room.notify_one();
        }
    }
}

impl Bytes for Pipe {
    fn read_at(&self, offset: u64, len: usize, buffer: &mut Vec<u8>) -> Result<bool> {
        let state = lock(&self.state);
        let Some(skip) = offset.checked_sub(state.settled.tail_start()) else {
            return Err(Error::permanent("another spout has taken this part of it"));
        };
        let mut skip = skip as usize;
        buffer.clear();
        for half in <[&[u8]; 2]>::from(state.bytes.as_slices()) {
            let rest = half.get(skip..).unwrap_or_default();
            buffer.extend_from_slice(&rest[..rest.len().min(len - buffer.len())]);
            skip = skip.saturating_sub(half.len());
        }
        Ok(state.end.clone().transpose()?.is_some())
    }
}
