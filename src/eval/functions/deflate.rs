//! A gzip writer (RFC 1951 and 1952) that makes the same choices as Go's at its default level.
//!
//! Any library would give valid gzip, but other bytes. `base64gzip` often feeds `user_data`, where one changed byte
//! replaces a machine that OpenTofu made.

use std::ops::Range;

const WINDOW: usize = 1 << 15;
const MIN_MATCH: usize = 4;
const MAX_MATCH: usize = 258;
const TOKENS_PER_BLOCK: usize = 1 << 14;
const END_OF_BLOCK: usize = 256;

// How hard matches are looked for.
const MAX_TRIES: usize = 128;
/// A match this long ends the search.
const NICE_MATCH: usize = 128;
/// A match this long is taken without looking whether the next byte starts a better one.
const SURE_MATCH: usize = 16;
/// A match of the least length is not worth a greater distance.
const NEAR: usize = 4096;

pub fn gzip(data: &[u8]) -> Vec<u8> {
    let mut out = Bits { bytes: vec![0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff], used: 0 };
    let mut start = 0;
    for block in tokens(data).chunks(TOKENS_PER_BLOCK) {
        let end = start + block.iter().map(|token| token.length()).sum::<usize>();
        write_block(block, &data[start..end], &mut out);
        start = end;
    }
    // OpenTofu flushes and then closes, and each writes an empty block.
    out.stored(&[], false);
    out.stored(&[], true);
    out.bytes.extend(crc32fast::hash(data).to_le_bytes());
    out.bytes.extend((data.len() as u32).to_le_bytes());
    out.bytes
}

#[derive(Clone, Copy)]
enum Token {
    Byte(u8),
    Copy { length: usize, distance: usize },
}

impl Token {
    fn length(self) -> usize {
        if let Self::Copy { length, .. } = self { length } else { 1 }
    }

    /// Its symbol among literals and lengths, and for a copy its symbol among distances.
    fn symbols(self) -> (Symbol, Option<Symbol>) {
        /// Each doubling of `value` is shared among `2^shared` symbols.
        fn bucket(first: usize, value: usize, shared: u32) -> Symbol {
            let extra_bits = value.max(1).ilog2().saturating_sub(shared) as usize;
            Symbol {
                code: first + (extra_bits << shared) + (value >> extra_bits),
                extra: value % (1 << extra_bits),
                extra_bits,
            }
        }
        match self {
            Self::Byte(byte) => (Symbol::plain(byte.into()), None),
            Self::Copy { length: MAX_MATCH, distance } => (Symbol::plain(285), Some(bucket(0, distance - 1, 1))),
            Self::Copy { length, distance } => (bucket(257, length - 3, 2), Some(bucket(0, distance - 1, 1))),
        }
    }
}

#[derive(Clone, Copy)]
struct Symbol {
    code: usize,
    extra: usize,
    extra_bits: usize,
}

impl Symbol {
    fn plain(code: usize) -> Self {
        Self { code, extra: 0, extra_bits: 0 }
    }
}

/// Chains of earlier positions whose next four bytes hash alike.
struct History<'a> {
    data: &'a [u8],
    latest: Vec<Option<usize>>,
    earlier: Vec<Option<usize>>,
}

impl History<'_> {
    const HASH_BITS: u32 = 17;

    /// Records a position, and gives the one before it in its chain.
    fn record(&mut self, at: usize) -> Option<usize> {
        let hash =
            u32::from_be_bytes(*self.data[at..].first_chunk()?).wrapping_mul(0x1e35_a7bd) >> (32 - Self::HASH_BITS);
        self.earlier[at % WINDOW] = self.latest[hash as usize].replace(at);
        self.earlier[at % WINDOW]
    }

    fn longest_match(&self, at: usize, first: Option<usize>, within: Range<usize>) -> Option<Token> {
        let wanted = &self.data[at..self.data.len().min(at + MAX_MATCH)];
        let chain = std::iter::successors(first, |&from| self.earlier[from % WINDOW].filter(|&next| next < from));
        let mut best = None;
        for from in chain.take(MAX_TRIES).take_while(|from| within.contains(from)) {
            let length = wanted.iter().zip(&self.data[from..]).take_while(|(a, b)| a == b).count();
            if length > best.map_or(MIN_MATCH - 1, Token::length) && (length > MIN_MATCH || at - from <= NEAR) {
                best = Some(Token::Copy { length, distance: at - from });
                if length >= NICE_MATCH {
                    break;
                }
            }
        }
        best
    }
}

/// Lazy matching: each position's token is held back until the next position is known to offer no longer match.
fn tokens(data: &[u8]) -> Vec<Token> {
    let mut history = History { data, latest: vec![None; 1 << History::HASH_BITS], earlier: vec![None; WINDOW] };
    let (mut tokens, mut held, mut at, mut oldest) = (Vec::new(), None::<Token>, 0, 0);
    while at < data.len() {
        // Go buffers two windows, and forgets the older one a little before it has used up the newer.
        if data.len().min(at + MIN_MATCH + MAX_MATCH) > oldest + 2 * WINDOW {
            oldest += WINDOW;
        }
        let held_length = held.map_or(0, Token::length);
        let first = history.record(at).filter(|_| held_length < SURE_MATCH);
        let found = history.longest_match(at, first, at.saturating_sub(WINDOW).max(oldest)..at);
        if held_length >= MIN_MATCH.max(found.map_or(0, Token::length)) {
            tokens.extend(held.take());
            (at + 1..at + held_length - 1).for_each(|skipped| _ = history.record(skipped));
            at += held_length - 1;
        } else {
            tokens.extend(held.map(|_| Token::Byte(data[at - 1])));
            held = found.or(Some(Token::Byte(data[at])));
            at += 1;
        }
    }
    tokens.extend(held);
    tokens
}

/// Writes the tokens in whichever of the three kinds of block is smallest.
fn write_block(tokens: &[Token], input: &[u8], out: &mut Bits) {
    let symbols: Vec<_> =
        tokens.iter().map(|token| token.symbols()).chain([(Symbol::plain(END_OF_BLOCK), None)]).collect();
    let literal_counts = tally(symbols.iter().map(|pair| pair.0));
    let mut distance_counts = tally(symbols.iter().filter_map(|pair| pair.1));
    if distance_counts.is_empty() {
        distance_counts.push(1);
    }
    let extra: usize =
        symbols.iter().map(|(literal, distance)| literal.extra_bits + distance.map_or(0, |d| d.extra_bits)).sum();
    let size = |codes: &[Code; 2]| codes[0].size(&literal_counts) + codes[1].size(&distance_counts) + extra;

    let fixed_lengths =
        [(144, 8), (112, 9), (24, 7), (8, 8)].into_iter().flat_map(|(count, length)| vec![length; count]);
    let fixed = [Code::with_lengths(fixed_lengths.collect()), Code::with_lengths(vec![5; 30])];
    let own = [Code::best_for(&literal_counts, 15), Code::best_for(&distance_counts, 15)];
    let header = describe(&own);
    let own_size = size(&own) + header.iter().map(|field| field.1).sum::<usize>();

    if input.len() <= u16::MAX.into() && (input.len() + 5) * 8 < 3 + own_size.min(size(&fixed)) {
        return out.stored(input, false);
    }
    let (kind, header, codes) = if own_size < size(&fixed) { (0b100, header, own) } else { (0b010, Vec::new(), fixed) };
    out.write([(kind, 3)]);
    out.write(header);
    for (literal, distance) in symbols {
        out.write(codes[0].fields(literal));
        out.write(distance.into_iter().flat_map(|distance| codes[1].fields(distance)));
    }
}

/// How often each symbol occurs, up to the last that does.
fn tally(symbols: impl Iterator<Item = Symbol>) -> Vec<usize> {
    let mut counts = Vec::new();
    for symbol in symbols {
        counts.resize(counts.len().max(symbol.code + 1), 0);
        counts[symbol.code] += 1;
    }
    counts
}

/// The header of a block with codes of its own: their lengths, run-length encoded and then Huffman coded.
fn describe(codes: &[Code; 2]) -> Vec<Field> {
    const ORDER: [usize; 19] = [16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15];
    let mut symbols = Vec::new();
    for run in [&codes[0].lengths[..], &codes[1].lengths].concat().chunk_by(|a, b| a == b) {
        let (length, mut left) = (run[0], run.len());
        while left > 0 {
            let (code, least, most, extra_bits) = match (length, left) {
                (0, 11..) => (18, 11, 138, 7),
                (0, 3..) => (17, 3, 10, 3),
                (1.., 3..) if left < run.len() => (16, 3, 6, 2),
                _ => (length, 1, 1, 0),
            };
            symbols.push(Symbol { code, extra: left.min(most) - least, extra_bits });
            left -= left.min(most);
        }
    }
    let code = Code::best_for(&tally(symbols.iter().copied()), 7);
    let mut lengths = ORDER.map(|symbol| code.lengths.get(symbol).copied().unwrap_or(0)).to_vec();
    while lengths.len() > 4 && lengths.pop_if(|length| *length == 0).is_some() {}
    let counts = [(codes[0].lengths.len() - 257, 5), (codes[1].lengths.len() - 1, 5), (lengths.len() - 4, 4)];
    let lengths = lengths.into_iter().map(|length| (length, 3));
    counts.into_iter().chain(lengths).chain(symbols.into_iter().flat_map(|symbol| code.fields(symbol))).collect()
}

/// A canonical Huffman code.
struct Code {
    lengths: Vec<usize>,
    /// With their bits reversed, ready to write.
    words: Vec<usize>,
}

impl Code {
    fn with_lengths(lengths: Vec<usize>) -> Self {
        let (mut words, mut next) = (vec![0; lengths.len()], 0usize);
        for length in 1..=15 {
            next <<= 1;
            for (word, _) in words.iter_mut().zip(&lengths).filter(|(_, own)| **own == length) {
                *word = next.reverse_bits() >> (usize::BITS as usize - length);
                next += 1;
            }
        }
        Self { lengths, words }
    }

    /// By package-merge. Of a package and a symbol that weigh the same, the package comes first.
    fn best_for(counts: &[usize], max_length: usize) -> Self {
        let mut leaves: Vec<_> =
            (0..counts.len()).filter(|&at| counts[at] > 0).map(|at| (counts[at], vec![at])).collect();
        leaves.sort();
        let mut row = leaves.clone();
        for _ in 1..max_length.min(leaves.len() - 1) {
            let packages =
                row.chunks_exact(2).map(|pair| (pair[0].0 + pair[1].0, [&pair[0].1[..], &pair[1].1].concat()));
            row = packages.chain(leaves.iter().cloned()).collect();
            row.sort_by_key(|(weight, _)| *weight);
        }
        let mut lengths = vec![0; counts.len()];
        for symbol in row.into_iter().take((2 * leaves.len() - 2).max(1)).flat_map(|(_, symbols)| symbols) {
            lengths[symbol] += 1;
        }
        Self::with_lengths(lengths)
    }

    fn size(&self, counts: &[usize]) -> usize {
        counts.iter().zip(&self.lengths).map(|(count, length)| count * length).sum()
    }

    fn fields(&self, symbol: Symbol) -> [Field; 2] {
        [(self.words[symbol.code], self.lengths[symbol.code]), (symbol.extra, symbol.extra_bits)]
    }
}

/// A value and its width in bits.
type Field = (usize, usize);

struct Bits {
    bytes: Vec<u8>,
    /// How many bits of the last byte are taken; zero if all are.
    used: usize,
}

impl Bits {
    fn write(&mut self, fields: impl IntoIterator<Item = Field>) {
        for bit in
            fields.into_iter().flat_map(|(value, width)| (0..width).map(move |at| u8::from(value >> at & 1 == 1)))
        {
            match self.bytes.last_mut() {
                Some(last) if self.used > 0 => *last |= bit << self.used,
                _ => self.bytes.push(bit),
            }
            self.used = (self.used + 1) % 8;
        }
    }

    fn stored(&mut self, input: &[u8], last: bool) {
        self.write([(last.into(), 3)]);
        self.used = 0;
        self.write([(input.len(), 16), (!input.len(), 16)]);
        self.bytes.extend(input);
    }
}
