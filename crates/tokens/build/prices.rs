//! What each o200k token costs, on average, in the tokenizers that we do not have.

use anyhow::{Context, Result, ensure};
use regex::RegexSet;
use tiktoken::{CoreBpe, encoding};

const TABLE: &str = include_str!("estimates.tsv");
/// In the order of the table's columns, which follow a class's name and pattern.
pub const TARGETS: [&str; 3] = ["claude-3", "claude-4.7", "gemini"];
/// Where the table's bands of cl100k ranks end. That vocabulary is mostly English and code, so a
/// token's rank in it says how likely a small vocabulary is to have the token too.
const BANDS: [u32; 5] = [2_000, 8_000, 20_000, 40_000, 65_000];
/// After the band of the remaining ranks comes that of tokens which cl100k splits.
const SPLIT_BAND: usize = BANDS.len() + 1;

pub struct Pricer {
    patterns: RegexSet,
    /// For each class and target, three terms to a band.
    terms: Vec<Vec<Vec<usize>>>,
    cl100k: CoreBpe,
}

impl Pricer {
    pub fn new() -> Result<Self> {
        let (mut patterns, mut terms) = (Vec::new(), Vec::new());
        for line in TABLE.lines().filter(|line| !line.starts_with('#')) {
            let mut cells = line.split('\t').skip(1);
            patterns.extend(cells.next());
            let numbers = |cell: &str| cell.split(' ').map(str::parse).collect();
            let row: Vec<Vec<usize>> = cells.map(numbers).collect::<Result<_, _>>()?;
            let is_whole = row.iter().map(Vec::len).eq([3 * (SPLIT_BAND + 1); TARGETS.len()]);
            ensure!(is_whole, "a row needs three terms for each band of each target: {line}");
            terms.push(row);
        }
        Ok(Self { patterns: RegexSet::new(patterns)?, terms, cl100k: encoding::cl100k_base() })
    }

    /// In hundredths of a token, for each target.
    pub fn prices(&self, token: &[u8]) -> Result<Vec<u16>> {
        let text = String::from_utf8_lossy(token);
        let class = self.patterns.matches(&text).into_iter().next().context("a token is in no class")?;
        let (band, more) = match self.cl100k.encode(&text).as_slice() {
            [rank] => (BANDS.partition_point(|end| end <= rank), 0),
            several => (SPLIT_BAND, several.len() - 1),
        };
        let price = |terms: &Vec<usize>| {
            let [fixed, per_byte, per_piece] = terms.as_chunks().0[band];
            Ok((fixed + per_byte * token.len() + per_piece * more).try_into()?)
        };
        self.terms[class].iter().map(price).collect()
    }
}
