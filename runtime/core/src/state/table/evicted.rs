//! A Bloom filter of the keys that have left the cache. In a store that began empty, any other is new.

pub struct Evicted {
    /// Empty until the first eviction.
    words: Vec<u64>,
    size: usize,
}

impl Evicted {
    pub fn new(cache: usize) -> Self {
        Self { words: Vec::new(), size: cache.clamp(1 << 18, 1 << 21) }
    }

    /// All bits of a key are in one word, so that it costs one cache miss.
    fn place(&self, hash: u64) -> (usize, u64) {
        let bits = [0, 6, 12, 18].iter().fold(0, |bits, shift| bits | 1 << (hash >> shift & 63));
        ((hash >> 24) as usize % self.size, bits)
    }

    pub fn add(&mut self, hash: u64) {
        let (word, bits) = self.place(hash);
        self.words.resize(self.size, 0);
        self.words[word] |= bits;
    }

    pub fn may_have(&self, hash: u64) -> bool {
        let (word, bits) = self.place(hash);
        self.words.get(word).is_some_and(|word| word & bits == bits)
    }
}
