//! Writes the tables of `src/o200k`, so that the proxy starts with nothing to unpack.

#[path = "../src/key.rs"]
mod key;
#[path = "../src/o200k/layout.rs"]
mod layout;
mod pieces;
mod prices;

use std::{env, fs, path::PathBuf};

use anyhow::{Result, ensure};

use self::{
    key::Key,
    layout::{BUCKET_SLOTS, BUCKETS, EMPTY_SLOT, LONGEST_TOKEN, NO_RANK, SHORT_TOKENS, TOKENS},
    prices::{Pricer, TARGETS},
};

fn main() -> Result<()> {
    // Cargo tracks the files that this script is compiled from, and no other matters.
    println!("cargo::rerun-if-changed=build");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let vocabulary = tiktoken::encoding::o200k_base();
    let tokens: Vec<_> = (0..TOKENS as u32).map(|rank| vocabulary.decode(&[rank])).collect();
    ensure!(tokens.iter().all(|token| (1..=LONGEST_TOKEN).contains(&token.len())), "o200k has changed");

    let is_big_endian = env::var("CARGO_CFG_TARGET_ENDIAN")? == "big";
    fs::write(out.join("pieces"), pieces::automaton(is_big_endian)?)?;

    let (short, long) = ranks(&tokens);
    fs::write(out.join("short"), short.as_flattened())?;
    fs::write(out.join("long"), long.as_flattened().as_flattened())?;

    let pricer = Pricer::new()?;
    let prices = tokens.iter().map(|token| pricer.prices(token)).collect::<Result<Vec<_>>>()?;
    for (column, target) in TARGETS.iter().enumerate() {
        let table: Vec<_> = prices.iter().map(|token| token[column].to_le_bytes()).collect();
        fs::write(out.join(target), table.as_flattened())?;
    }
    Ok(())
}

type Bucket = [[u8; 8]; BUCKET_SLOTS];

fn ranks(tokens: &[Vec<u8>]) -> (Vec<[u8; 4]>, Vec<Bucket>) {
    let empty = EMPTY_SLOT.to_le_bytes();
    let mut short = vec![NO_RANK.to_le_bytes(); SHORT_TOKENS];
    let mut long = vec![[empty; BUCKET_SLOTS]; BUCKETS];
    for (rank, token) in (0u32..).zip(tokens) {
        if let Some(index) = layout::short_index(token) {
            short[index] = rank.to_le_bytes();
            continue;
        }
        let hash = Key::PUBLIC.of(token, 0..token.len());
        for bucket in layout::buckets(hash) {
            if let Some(free) = long[bucket].iter_mut().find(|slot| **slot == empty) {
                *free = layout::slot(hash, rank).to_le_bytes();
                break;
            }
        }
    }
    (short, long)
}
