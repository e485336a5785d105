//! Reads one worker's share of a text file in blocks of whole lines.
//!
//! A line belongs to the share that holds its first byte, so the shares cover each line once.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use anyhow::{Context, Result};

/// Small enough to stay in the cache.
pub const BLOCK_BYTES: usize = 64 << 10;

/// Calls `each` with the text of share `index` out of `shares`, about `block_bytes` at a time.
pub fn for_each_block(
    path: &Path,
    (index, shares): (usize, usize),
    block_bytes: usize,
    mut each: impl FnMut(&str),
) -> Result<()> {
    let mut read = || -> Result<()> {
        let mut file = File::open(path)?;
        let size = file.metadata()?.len();
        let start = line_start(&file, size * index as u64 / shares as u64)?;
        let end = line_start(&file, size * (index as u64 + 1) / shares as u64)?;
        file.seek(SeekFrom::Start(start))?;
        let mut share = file.take(end - start);

        let mut buffer = vec![0; block_bytes];
        let mut filled = 0;
        loop {
            if filled == buffer.len() {
                buffer.resize(2 * filled, 0);
            }
            let fresh = share.read(&mut buffer[filled..])?;
            filled += fresh;
            let whole = match memchr::memrchr(b'\n', &buffer[..filled]) {
                _ if fresh == 0 => filled,
                Some(newline) => newline + 1,
                None => continue,
            };
            each(simdutf8::basic::from_utf8(&buffer[..whole])?);
            if fresh == 0 {
                return Ok(());
            }
            buffer.copy_within(whole..filled, 0);
            filled -= whole;
        }
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

/// The first offset from `offset` on where a line starts or the file ends.
fn line_start(mut file: &File, offset: u64) -> Result<u64> {
    let Some(before) = offset.checked_sub(1) else { return Ok(0) };
    file.seek(SeekFrom::Start(before))?;
    Ok(before + BufReader::new(file).skip_until(b'\n')? as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shares_cover_the_text_once_and_never_cut_a_line() -> Result<()> {
        let file = tempfile::NamedTempFile::new()?;
        for text in ["", "\n", "a", "één twee\n\na much longer line than a block\nx\nno newline"]
        {
            std::fs::write(&file, text)?;
            for (shares, block_bytes) in (1..60).flat_map(|n| [(n, 1), (n, 7), (n, 4096)]) {
                let mut seen = String::new();
                for index in 0..shares {
                    for_each_block(file.path(), (index, shares), block_bytes, |block| {
                        seen.push_str(block);
                        assert!(seen.is_empty() || seen.ends_with('\n') || seen == text);
                    })?;
                }
                assert_eq!(seen, text);
            }
        }
        Ok(())
    }
}
