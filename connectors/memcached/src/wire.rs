//! The four commands of Memcached's text protocol that the store needs, pipelined.
//!
//! The `memcache` crate pipelines only the meta commands, and on a full server a failed `ms`
//! deletes the item that it was to replace. A failed `cas` leaves it alone.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::{TcpStream, ToSocketAddrs},
};

use stormglass_core::{Error, Result};
use stormglass_kit::server::{ADDRESS_TIMEOUT, IO_TIMEOUT, no_answer};

/// Commands sent before their answers are read. The answers must fit the socket's buffer, or both
/// ends would wait to write.
const PIPELINE: usize = 4096;
const LINE_BYTES: u64 = 1024;

pub(super) struct Item {
    pub(super) value: Vec<u8>,
    pub(super) cas: u64,
}

/// A write that takes effect only if the item has this `cas`, or, without one, does not exist.
pub(super) struct Put {
    pub(super) name: String,
    pub(super) value: Vec<u8>,
    pub(super) cas: Option<u64>,
}

pub(super) struct Wire(BufReader<TcpStream>);

impl Wire {
    pub(super) fn connect(host: &str) -> Result<Self> {
        let mut stream = Err(io::ErrorKind::AddrNotAvailable.into());
        for address in host.to_socket_addrs().map_err(outage)? {
            stream = stream.or_else(|_| TcpStream::connect_timeout(&address, ADDRESS_TIMEOUT));
        }
        let stream = stream.map_err(Error::unavailable)?;
        stream.set_nodelay(true).map_err(outage)?;
        stream.set_read_timeout(Some(IO_TIMEOUT)).map_err(outage)?;
        stream.set_write_timeout(Some(IO_TIMEOUT)).map_err(outage)?;
        Ok(Self(BufReader::with_capacity(1 << 16, stream)))
    }

    /// A server started with `-Y` takes its first `set` for a login.
    pub(super) fn log_in(&mut self, login: &str) -> Result<()> {
        self.send(format!("set login 0 0 {}\r\n{login}\r\n", login.len()).as_bytes())?;
        match self.line()?.as_str() {
            "STORED" => Ok(()),
            other => Err(refused(other)),
        }
    }

    /// The lines of `stats settings`, such as `evictions off`.
    pub(super) fn settings(&mut self) -> Result<Vec<String>> {
        self.send(b"stats settings\r\n")?;
        let mut settings = Vec::new();
        loop {
            let line = self.line()?;
            match line.strip_prefix("STAT ") {
                Some(setting) => settings.push(setting.to_owned()),
                None if line == "END" => return Ok(settings),
                None => return Err(refused(&line)),
            }
        }
    }

    /// The item of each name. The names must differ.
    pub(super) fn get(&mut self, names: &[String]) -> Result<Vec<Option<Item>>> {
        let mut items = Vec::with_capacity(names.len());
        for names in names.chunks(PIPELINE) {
            self.send(format!("gets {}\r\n", names.join(" ")).as_bytes())?;
            // Hits come in the order of the request, and misses are left out.
            let mut next = self.item()?;
            for name in names {
                let hit = next.take_if(|(found, _)| found == name);
                if hit.is_some() {
                    next = self.item()?;
                }
                items.push(hit.map(|(_, item)| item));
            }
            if next.is_some() {
                return Err(Error::permanent("the server answered out of order, as a proxy may"));
            }
        }
        Ok(items)
    }

    /// Whether every write took effect.
    pub(super) fn put(&mut self, puts: &[Put]) -> Result<bool> {
        let mut all = true;
        for puts in puts.chunks(PIPELINE) {
            let mut request = Vec::new();
            for Put { name, value, cas } in puts {
                match cas {
                    Some(cas) => write!(request, "cas {name} 0 0 {} {cas}\r\n", value.len())?,
                    None => write!(request, "add {name} 0 0 {}\r\n", value.len())?,
                }
                request.extend_from_slice(value);
                request.extend_from_slice(b"\r\n");
            }
            self.send(&request)?;
            for _ in puts {
                match self.line()?.as_str() {
                    "STORED" => {}
                    "NOT_STORED" | "EXISTS" | "NOT_FOUND" => all = false,
                    other => return Err(refused(other)),
                }
            }
        }
        Ok(all)
    }

    pub(super) fn delete(&mut self, names: &[String]) -> Result<()> {
        for names in names.chunks(PIPELINE) {
            let request: String = names.iter().map(|name| format!("delete {name}\r\n")).collect();
            self.send(request.as_bytes())?;
            for _ in names {
                match self.line()?.as_str() {
                    "DELETED" | "NOT_FOUND" => {}
                    other => return Err(refused(other)),
                }
            }
        }
        Ok(())
    }

    fn send(&mut self, request: &[u8]) -> Result<()> {
        self.0.get_mut().write_all(request).map_err(outage)
    }

    fn line(&mut self) -> Result<String> {
        let mut line = Vec::new();
        self.0.by_ref().take(LINE_BYTES).read_until(b'\n', &mut line).map_err(outage)?;
        if !line.ends_with(b"\n") && (line.len() as u64) < LINE_BYTES {
            return Err(Error::unavailable("the server closed the connection"));
        }
        Ok(String::from_utf8_lossy(line.trim_ascii_end()).into_owned())
    }

    fn item(&mut self) -> Result<Option<(String, Item)>> {
        let line = self.line()?;
        let (name, length, cas) = match line.split(' ').collect::<Vec<_>>()[..] {
            ["END"] => return Ok(None),
            ["VALUE", name, _flags, length, cas] => (name, length.parse::<u32>(), cas.parse()),
            _ => return Err(refused(&line)),
        };
        let (Ok(length), Ok(cas)) = (length, cas) else { return Err(refused(&line)) };
        let mut value = vec![0; length as usize + 2];
        self.0.read_exact(&mut value).map_err(outage)?;
        value.truncate(length as usize);
        Ok(Some((name.to_owned(), Item { value, cas })))
    }
}

fn outage(error: io::Error) -> Error {
    match error.kind() {
        io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut => no_answer(IO_TIMEOUT),
        _ => Error::unavailable(error),
    }
}

fn refused(answer: &str) -> Error {
    let hint = match answer {
        _ if answer.contains("Too many open connections") => return Error::unavailable(answer),
        _ if answer.contains("authenticat") => "the user or password is wrong or missing",
        // The second is for an item in chunks.
        "SERVER_ERROR out of memory storing object" | "SERVER_ERROR Out of memory during read" => {
            "the server is full: raise its limit with the command `cache_memlimit`"
        }
        "SERVER_ERROR object too large for cache" => "raise the server's `-I`",
        _ if answer.starts_with("SERVER_ERROR out of memory") => {
            let advice = "the server is short of buffers, which `read_buf_mem_limit` may limit";
            return Error::unavailable(format_args!("{advice} ({})", answer.escape_debug()));
        }
        _ if answer.starts_with("SERVER_ERROR ") => {
            return Error::unavailable(answer.escape_debug());
        }
        _ => "the server does not answer like Memcached",
    };
    Error::permanent(format_args!("{hint} ({:.100})", answer.escape_debug().to_string()))
}
