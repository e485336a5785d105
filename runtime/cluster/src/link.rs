//! A connection as timely sees it. Timely panics when one fails, so a failure is reported to the
//! gateway instead, and the thread that met it parks until the process exits.

use std::{
    io::{self, ErrorKind, Read, Write},
    net::{Shutdown, TcpStream},
    sync::Arc,
    thread,
};

use timely_communication::allocator::zero_copy::stream::Stream;

pub struct Link {
    /// With a read timeout, which is the limit on silence.
    pub socket: TcpStream,
    /// Takes whether the peer was silent, rather than gone.
    pub lost: Arc<dyn Fn(bool) + Send + Sync>,
}

fn park_for_good() -> ! {
    loop {
        thread::park();
    }
}

impl Read for Link {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let silent = loop {
            match self.socket.read(buffer).map_err(|error| error.kind()) {
                Ok(read @ 1..) => return Ok(read),
                Err(ErrorKind::Interrupted) => {}
                failed => break matches!(failed, Err(ErrorKind::WouldBlock | ErrorKind::TimedOut)),
            }
        };
        (self.lost)(silent);
        park_for_good()
    }
}

impl Write for Link {
    /// The reader reports the failure, once it has read the peer's last words.
    fn write(&mut self, buffer: &[u8]) -> io::Result<usize> {
        self.socket.write_all(buffer).map(|()| buffer.len()).or_else(|_| park_for_good())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Stream for Link {
    fn try_clone(&self) -> io::Result<Self> {
        Ok(Self { socket: self.socket.try_clone()?, lost: self.lost.clone() })
    }

    fn set_nonblocking(&self, nonblocking: bool) -> io::Result<()> {
        self.socket.set_nonblocking(nonblocking)
    }

    fn shutdown(&self, how: Shutdown) -> io::Result<()> {
        self.socket.shutdown(how).or(Ok(()))
    }
}
