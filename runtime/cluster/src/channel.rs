//! A connection after its handshake. With a secret, it carries frames that are encrypted and
//! authenticated in their order.
//!
//! A frame's length is sealed too. A changed one would leave the reader waiting for bytes that never come.

use std::{
    collections::VecDeque,
    io::{self, ErrorKind, Read, Write},
    net::TcpStream,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use snow::StatelessTransportState;

const TAG_BYTES: usize = 16;
const HEADER_BYTES: usize = size_of::<u16>() + TAG_BYTES;
/// The most that a message of Noise holds.
const FRAME_BYTES: usize = u16::MAX as usize - TAG_BYTES;

/// Clones share the counts, so that no nonce is used twice.
struct Keys {
    noise: StatelessTransportState,
    sealed: AtomicU64,
    opened: AtomicU64,
}

pub struct Channel {
    pub socket: TcpStream,
    keys: Option<Arc<Keys>>,
    frame: Vec<u8>,
    unread: VecDeque<u8>,
}

impl Channel {
    pub fn new(socket: TcpStream, noise: Option<StatelessTransportState>) -> Self {
        let keys = noise.map(|noise| Arc::new(Keys { noise, sealed: 0.into(), opened: 0.into() }));
        Self { socket, keys, frame: Vec::new(), unread: VecDeque::new() }
    }

    /// Only one of the two may read from then on, and only one may write.
    pub fn try_clone(&self) -> io::Result<Self> {
        Ok(Self {
            socket: self.socket.try_clone()?,
            keys: self.keys.clone(),
            frame: Vec::new(),
            unread: self.unread.clone(),
        })
    }

    /// Reads and opens a message of this many bytes.
    fn receive(&mut self, keys: &Keys, length: usize) -> io::Result<Vec<u8>> {
        let mut plain = vec![0; length + TAG_BYTES];
        self.frame.resize(length + TAG_BYTES, 0);
        self.socket.read_exact(&mut self.frame)?;
        let opened =
            keys.noise.read_message(keys.opened.fetch_add(1, Relaxed), &self.frame, &mut plain);
        plain.truncate(opened.map_err(|_| {
            io::Error::new(ErrorKind::InvalidData, "a message was changed on its way")
        })?);
        Ok(plain)
    }
}

impl Read for Channel {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Some(keys) = self.keys.clone() else { return self.socket.read(buffer) };
        while self.unread.is_empty() {
            let header = self.receive(&keys, size_of::<u16>())?;
            self.unread =
                self.receive(&keys, u16::from_le_bytes([header[0], header[1]]).into())?.into();
        }
        self.unread.read(buffer)
    }
}

impl Write for Channel {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let Some(keys) = &self.keys else { return self.socket.write(bytes) };
        let bytes = &bytes[..bytes.len().min(FRAME_BYTES)];
        self.frame.resize(HEADER_BYTES + bytes.len() + TAG_BYTES, 0);
        let (header, body) = self.frame.split_at_mut(HEADER_BYTES);
        for (plain, sealed) in [(&(bytes.len() as u16).to_le_bytes()[..], header), (bytes, body)] {
            let written =
                keys.noise.write_message(keys.sealed.fetch_add(1, Relaxed), plain, sealed);
            written.map_err(|error| io::Error::other(error.to_string()))?;
        }
        self.socket.write_all(&self.frame).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
