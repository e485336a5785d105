//! gzip and zstd, which are known by their first bytes.

use std::{
    fs::File,
    io::{self, BufReader, Read, Seek, SeekFrom},
};

use flate2::read::MultiGzDecoder;
use stormglass_core::{Error, Result};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Packing {
    Gzip,
    Zstd,
}

/// The first bytes of each format, and whether it is read. `pzstd` starts with a frame that is skipped.
const MAGIC: [(&[u8], Result<Packing, &str>); 6] = [
    (b"\x1F\x8B", Ok(Packing::Gzip)),
    (b"\x28\xB5\x2F\xFD", Ok(Packing::Zstd)),
    (b"\x50\x2A\x4D\x18", Ok(Packing::Zstd)),
    (b"\xFD7zXZ\0", Err("packed by xz")),
    (b"BZh", Err("packed by bzip2")),
    (b"PK\x03\x04", Err("a zip archive or a spreadsheet")),
];
pub(crate) const LONGEST_MAGIC: usize = 6;

impl Packing {
    pub fn of(start: &[u8]) -> Result<Option<Self>> {
        let known = MAGIC.iter().find(|(magic, _)| start.starts_with(magic)).map(|(_, it)| *it);
        known.transpose().map_err(|what| {
            Error::permanent(format_args!(
                "it is {what}; give it as text, which gzip or zstd may pack"
            ))
        })
    }

    /// Whether it takes more bytes to tell.
    pub fn is_open(start: &[u8]) -> bool {
        MAGIC.iter().any(|(magic, _)| magic.len() > start.len() && magic.starts_with(start))
    }
}

pub(crate) enum Unpacker<R: Read> {
    Gzip(Box<MultiGzDecoder<R>>),
    Zstd(zstd::Decoder<'static, BufReader<R>>),
}

impl<R: Read> Unpacker<R> {
    pub fn new(packing: Packing, input: R) -> io::Result<Self> {
        Ok(match packing {
            Packing::Gzip => Self::Gzip(Box::new(MultiGzDecoder::new(input))),
            Packing::Zstd => Self::Zstd(zstd::Decoder::new(input)?),
        })
    }

    fn input(&mut self) -> &mut R {
        match self {
            Self::Gzip(decoder) => decoder.get_mut(),
            Self::Zstd(decoder) => decoder.get_mut().get_mut(),
        }
    }
}

impl<R: Read> Read for Unpacker<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::Gzip(decoder) => decoder.read(buffer),
            Self::Zstd(decoder) => decoder.read(buffer),
        }
    }
}

/// The packed bytes. It has the file only during a call, so that no descriptor stays open.
struct Feed {
    file: Option<File>,
    at: u64,
}

impl Read for Feed {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let file = self.file.as_mut().ok_or(io::ErrorKind::NotConnected)?;
        file.seek(SeekFrom::Start(self.at))?;
        file.read(buffer).inspect(|&fresh| self.at += fresh as u64)
    }
}

/// The text of a packed file, as far as it has been read. Going back means starting over.
pub(crate) struct Stream {
    unpacker: Unpacker<Feed>,
    /// The text from the offset `start` on.
    kept: Vec<u8>,
    pub start: u64,
    /// Once the file has ended: whether its text was whole.
    end: Option<bool>,
}

/// How much text is skipped at a time.
const SKIP: u64 = 1 << 20;

impl Stream {
    pub fn new(packing: Packing, file: &File) -> Result<Self> {
        let unpacker = Unpacker::new(packing, Feed { file: Some(file.try_clone()?), at: 0 })?;
        Ok(Self { unpacker, kept: Vec::new(), start: 0, end: None })
    }

    fn reached(&self) -> u64 {
        self.start + self.kept.len() as u64
    }

    /// The length of the text, once that is known.
    pub fn len(&self) -> Option<u64> {
        (self.end == Some(true)).then(|| self.reached())
    }

    /// The packed bytes that it has taken.
    pub fn taken(&mut self) -> u64 {
        self.unpacker.input().at
    }

    /// As [`Bytes::read_at`](crate::position::Bytes::read_at), from `start` on.
    pub fn read_at(
        &mut self,
        file: &File,
        offset: u64,
        len: usize,
        buffer: &mut Vec<u8>,
    ) -> Result<bool> {
        self.unpacker.input().file = Some(file.try_clone()?);
        let filled = self.fill(offset, offset + len as u64);
        self.unpacker.input().file = None;
        filled?;
        let text = self.kept.get((offset - self.start) as usize..).unwrap_or_default();
        buffer.clear();
        buffer.extend_from_slice(&text[..text.len().min(len)]);
        Ok(self.end != Some(false))
    }

    fn fill(&mut self, offset: u64, until: u64) -> Result<()> {
        loop {
            let passed = (offset - self.start).min(self.kept.len() as u64);
            self.kept.drain(..passed as usize);
            self.start += passed;
            let wanted = until.saturating_sub(self.reached()).min(SKIP);
            if wanted == 0 || self.end.is_some() {
                return Ok(());
            }
            match self.unpacker.by_ref().take(wanted).read_to_end(&mut self.kept) {
                Ok(fresh) => self.end = ((fresh as u64) < wanted).then_some(true),
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                    self.end = Some(false)
                }
                Err(error) if error.raw_os_error().is_some() => return Err(error.into()),
                Err(error) => {
                    return Err(Error::permanent(format_args!(
                        "its packed data is damaged: {error}"
                    )));
                }
            }
        }
    }
}
