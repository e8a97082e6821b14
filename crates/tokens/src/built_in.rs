//! The tokenizers that ship in the binary. A packed one is loaded when it is first used.

use std::sync::LazyLock;

use tiktoken::{CoreBpe, encoding};

use super::{
    Tally, WHOLE,
    boundaries::Pattern,
    cache::Cache,
    in_windows,
    o200k::{
        self,
        tables::{self, Prices},
    },
};

pub static O200K: BuiltIn = BuiltIn::new("o200k_base", Vocabulary::O200k);
pub static CLAUDE_3: BuiltIn = BuiltIn::new("claude-3", Vocabulary::Priced(&tables::CLAUDE_3));
pub static CLAUDE_4_7: BuiltIn = BuiltIn::new("claude-4.7", Vocabulary::Priced(&tables::CLAUDE_4_7));
pub static GEMINI: BuiltIn = BuiltIn::new("gemini", Vocabulary::Priced(&tables::GEMINI));

macro_rules! vocabularies {
    ($($name:ident: $load:ident),*) => {
        $(pub static $name: BuiltIn =
            BuiltIn::new(stringify!($load), Vocabulary::Packed(LazyLock::new(encoding::$load)));)*
        pub static ALL: &[&BuiltIn] = &[&O200K, $(&$name,)* &CLAUDE_3, &CLAUDE_4_7, &GEMINI];
    };
}
vocabularies!(CL100K: cl100k_base, LLAMA: llama3, QWEN: qwen2, DEEPSEEK: deepseek_v3, MISTRAL: mistral_v3,
    KIMI: kimi_k2, GLM: glm4, MINIMAX: minimax_m2);

pub struct BuiltIn {
    pub name: &'static str,
    vocabulary: Vocabulary,
    cache: LazyLock<Cache>,
}

#[expect(clippy::large_enum_variant, reason = "each is a static")]
enum Vocabulary {
    O200k,
    /// An estimate: o200k's tokens, at their prices in another tokenizer's.
    Priced(&'static Prices),
    Packed(LazyLock<CoreBpe>),
}

impl BuiltIn {
    const fn new(name: &'static str, vocabulary: Vocabulary) -> Self {
        Self { name, vocabulary, cache: LazyLock::new(Cache::new) }
    }

    pub fn is_estimate(&self) -> bool {
        matches!(self.vocabulary, Vocabulary::Priced(_))
    }

    pub fn is_loaded(&self) -> bool {
        match &self.vocabulary {
            Vocabulary::Packed(packed) => LazyLock::get(packed).is_some(),
            _ => true,
        }
    }

    pub(crate) fn tally(&self, text: &str) -> Tally {
        let pattern = if let Vocabulary::Packed(_) = self.vocabulary { Pattern::Any } else { Pattern::O200k };
        let count = |chunk| self.count(text.get(chunk).unwrap_or_default());
        self.cache.tally(text.as_bytes(), pattern, count)
    }

    #[inline(never)]
    fn count(&self, chunk: &str) -> Tally {
        let (mut sketch, mut forced_splits) = (0, 0);
        let hundredths = in_windows(chunk, &mut forced_splits, |window| {
            let prices = match &self.vocabulary {
                Vocabulary::Packed(packed) => return WHOLE * packed.count(window) as u64,
                Vocabulary::Priced(prices) => Some(prices),
                Vocabulary::O200k => None,
            };
            let mut total = 0;
            o200k::encode(window, |rank| {
                total += prices.map_or(WHOLE, |prices| prices.of(rank));
                sketch |= 1 << (rank % u64::BITS);
            });
            total
        });
        Tally { hundredths, sketch, forced_splits }
    }
}
