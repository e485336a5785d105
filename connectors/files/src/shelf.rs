//! The ranges that cutters have read, until a reader of this process takes them. So a file is read once,
//! and unpacked once.

use std::{
    collections::VecDeque,
    mem,
    sync::{Mutex, MutexGuard, PoisonError},
};

use crate::position::{Identity, Position};

/// Past this many bytes the oldest range is dropped, which may be for another process.
const PLAIN_BYTES: usize = 8 << 20;
const UNPACKED_BYTES: usize = 64 << 20;
/// Buffers that are kept to be filled again, and the largest of those.
const SPARES: (usize, usize) = (16, 1 << 20);

type RangeId = (Identity, [u64; 3]);

struct Shelf {
    ranges: VecDeque<(RangeId, Vec<u8>)>,
    spares: Vec<Vec<u8>>,
}

fn shelf() -> MutexGuard<'static, Shelf> {
    static SHELF: Mutex<Shelf> = Mutex::new(Shelf { ranges: VecDeque::new(), spares: Vec::new() });
    SHELF.lock().unwrap_or_else(PoisonError::into_inner)
}

fn range_id(start: &Position, end: &Position) -> RangeId {
    (end.identity, [start.offset, end.offset, end.tail])
}

impl Shelf {
    fn keep(&mut self, spare: Vec<u8>) {
        if self.spares.len() < SPARES.0 && spare.capacity() <= SPARES.1 {
            self.spares.push(spare);
        }
    }
}

/// `buffer` begins with the tail of `start`. Another takes its place.
pub(crate) fn hand_over(start: &Position, end: &Position, buffer: &mut Vec<u8>, is_unpacked: bool) {
    let (mut shelf, limit) = (shelf(), if is_unpacked { UNPACKED_BYTES } else { PLAIN_BYTES });
    while shelf.ranges.iter().map(|(_, bytes)| bytes.capacity()).sum::<usize>() > limit
        && let Some((_, oldest)) = shelf.ranges.pop_front()
    {
        shelf.keep(oldest);
    }
    let mut bytes = mem::replace(buffer, shelf.spares.pop().unwrap_or_default());
    bytes.truncate((end.offset - start.tail_start()) as usize);
    shelf.ranges.push_back((range_id(start, end), bytes));
}

/// Puts the range in place of `buffer`, if it is there.
pub(crate) fn take_over(start: &Position, end: &Position, buffer: &mut Vec<u8>) -> bool {
    let mut shelf = shelf();
    let place = shelf.ranges.iter().rposition(|(id, _)| *id == range_id(start, end));
    let found = place.and_then(|place| shelf.ranges.remove(place));
    found.map(|(_, bytes)| shelf.keep(mem::replace(buffer, bytes))).is_some()
}
