//! A Hugging Face `tokenizer.json`.

use std::{
    fs,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    sync::OnceLock,
};

use serde::{Deserialize, de::IgnoredAny};
use tokenizers::{EncodeOptions, Override};

use super::{Error, Tally, WHOLE, in_windows};

pub struct File {
    pub path: String,
    /// Of the content, so that replicas agree on it wherever they keep the file.
    pub hash: u64,
    /// None when it could not be loaded after all.
    loaded: OnceLock<Option<tokenizers::Tokenizer>>,
}

impl File {
    /// Checks the file's outline only: building a tokenizer can take a second and 200 MB.
    pub fn open(path: &str) -> Result<Self, Error> {
        #[derive(Deserialize)]
        struct Outline {
            #[serde(rename = "model")]
            _model: Model,
        }
        #[derive(Deserialize)]
        struct Model {
            #[serde(rename = "vocab")]
            _vocab: IgnoredAny,
        }
        let json = read(path).map_err(|cause| Error::Unreadable { name: path.to_owned(), cause })?;
        serde_json::from_str::<Outline>(&json)
            .map_err(|cause| Error::Invalid { path: path.to_owned(), cause })?;
        Ok(Self { path: path.to_owned(), hash: hash_of(&json), loaded: OnceLock::new() })
    }

    pub fn is_loaded(&self) -> bool {
        self.loaded.get().is_some()
    }

    pub fn has_failed(&self) -> bool {
        self.loaded.get().is_some_and(Option::is_none)
    }

    pub fn tally(&self, text: &str) -> Option<Tally> {
        let tokenizer = self.loaded.get_or_init(|| self.load()).as_ref()?;
        // Servers of open models read a special token's string as that token, so it is left to be one.
        let mut options = EncodeOptions::no_specials();
        (options.padding, options.truncation) = (Override::Off, Override::Off);
        let (mut forced_splits, mut failed) = (0, false);
        let tokens = in_windows(text, &mut forced_splits, |window| {
            let encoded = tokenizer.encode(window, &options).wait();
            failed |= encoded.is_err();
            encoded.iter().flatten().map(|encoding| encoding.ids().len() as u64).sum()
        });
        (!failed).then_some(Tally { hundredths: WHOLE * tokens, sketch: u64::MAX, forced_splits })
    }

    fn load(&self) -> Option<tokenizers::Tokenizer> {
        let loaded = read(&self.path).map_err(Into::into).and_then(|json| tokenizers::from_str(&json));
        let report = |error: &tokenizers::Error| {
            tracing::error!(path = self.path, %error, "cannot load the tokenizer, so its counts are estimates");
        };
        loaded.inspect_err(report).ok()
    }
}

fn hash_of(json: &str) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(json)
}

fn read(path: &str) -> std::io::Result<String> {
    fs::read_to_string(path).map(|json| json.trim_start_matches('\u{feff}').to_owned())
}
