//! A connection as timely sees it. Timely panics when one fails, so a failure is reported to the
//! gateway instead, and the thread that met it parks until the process exits.

use std::{
    io::{self, ErrorKind, Read, Write},
    net::Shutdown,
    sync::Arc,
    thread,
};

use timely_communication::allocator::zero_copy::stream::Stream;

use crate::channel::Channel;

/// How a peer was lost.
#[derive(Clone, Copy)]
pub enum Loss {
    Gone,
    Silent,
    /// A frame from it failed its check.
    Changed,
}

pub struct Link {
    /// With a read timeout, which is the limit on silence.
    pub channel: Channel,
    pub lost: Arc<dyn Fn(Loss) + Send + Sync>,
}

fn park_for_good() -> ! {
    loop {
        thread::park();
    }
}

impl Read for Link {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let loss = loop {
            match self.channel.read(buffer).map_err(|error| error.kind()) {
                Ok(read @ 1..) => return Ok(read),
                Err(ErrorKind::Interrupted) => {}
                Err(ErrorKind::WouldBlock | ErrorKind::TimedOut) => break Loss::Silent,
                Err(ErrorKind::InvalidData) => break Loss::Changed,
                _ => break Loss::Gone,
            }
        };
        (self.lost)(loss);
        park_for_good()
    }
}

impl Write for Link {
    /// The reader reports the failure, once it has read the peer's last words.
    fn write(&mut self, buffer: &[u8]) -> io::Result<usize> {
        self.channel.write_all(buffer).map(|()| buffer.len()).or_else(|_| park_for_good())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Stream for Link {
    fn try_clone(&self) -> io::Result<Self> {
        Ok(Self { channel: self.channel.try_clone()?, lost: self.lost.clone() })
    }

    fn set_nonblocking(&self, nonblocking: bool) -> io::Result<()> {
        self.channel.socket.set_nonblocking(nonblocking)
    }

    fn shutdown(&self, how: Shutdown) -> io::Result<()> {
        self.channel.socket.shutdown(how).or(Ok(()))
    }
}
