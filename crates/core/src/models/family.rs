//! What a model's name says of how it counts. Unlike the catalogue, this reads any spelling and
//! later versions: a wrong reading here only bends an estimate.

use std::borrow::Cow;

/// Major and minor.
pub type Version = (u8, u8);

/// Stands for the version of a name that has none, such as `gemini-flash-latest`.
pub const UNVERSIONED: Version = (u8::MAX, 0);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Family {
    Gpt(Version, Size),
    /// GPT-4o and its audio and search variants.
    Omni(Size),
    /// o1, o3 and o4.
    Reasoner(u8),
    Claude(Version, Tier),
    Gemini(Version),
    Open(Open),
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Size {
    Full,
    Mini,
    Nano,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Tier {
    Haiku,
    Sonnet,
    Opus,
    /// Fable and Mythos.
    Fable,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Open {
    GptOss,
    Llama3,
    Qwen,
    DeepSeek,
    Mistral,
    Kimi,
    Glm,
    MiniMax,
    Gemma,
}

/// The first match wins. Generations with another vocabulary, or one that we do not have, are None.
const OPEN_NAMES: &[(&[&str], Option<Open>)] = &[
    (&["gpt-oss"], Some(Open::GptOss)),
    // Ollama's `deepseek-r1` is Qwen or Llama at most sizes.
    (&["deepseek-r1:", "qwen3.", "qwen3-5", "qwen3_5", "mistral-7b", "mistral-large-4"], None),
    (&["qwen2", "qwen-2", "qwen3", "qwen-3", "qwq"], Some(Open::Qwen)),
    (&["llama3", "llama-3"], Some(Open::Llama3)),
    (&["deepseek-v3", "deepseek.v3", "deepseek-v4", "deepseek-r1-0"], Some(Open::DeepSeek)),
    (&["deepseek-chat", "deepseek-reasoner", "deepseek-flash"], Some(Open::DeepSeek)),
    (&["mistral-nemo", "mistral-small", "mistral-medium", "mistral-large-3"], Some(Open::Mistral)),
    (&["ministral", "magistral", "devstral"], Some(Open::Mistral)),
    (&["kimi-k2"], Some(Open::Kimi)),
    (&["glm-4", "glm4"], Some(Open::Glm)),
    (&["minimax-m2"], Some(Open::MiniMax)),
    (&["gemma"], Some(Open::Gemma)),
    // Tunes of open models are often named after the model that taught them.
    (&["qwen", "llama", "distill"], None),
];

impl Family {
    pub fn of(name: &str) -> Self {
        let name = lowercase(name);
        let name = name.rsplit('/').next().unwrap_or_default();
        let name = name.strip_prefix("ft:").or_else(|| Some(name.split_once("openai.")?.1)).unwrap_or(name);
        Self::proprietary(name).unwrap_or_else(|| {
            match OPEN_NAMES.iter().find(|(marks, _)| marks.iter().any(|mark| name.contains(mark))) {
                Some((_, open)) => open.map_or(Self::Unknown, Self::Open),
                // Bedrock and some gateways put a prefix of their own before the name.
                None => name.split_once("claude").map_or(Self::Unknown, |(_, rest)| Self::claude(rest)),
            }
        })
    }

    fn proprietary(name: &str) -> Option<Self> {
        let size = || match name {
            _ if name.contains("-mini") => Size::Mini,
            _ if name.contains("-nano") => Size::Nano,
            _ => Size::Full,
        };
        let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
        if let Some(rest) = name.strip_prefix("claude").or_else(|| Some(name.split_once(".claude")?.1)) {
            return Some(Self::claude(rest));
        }
        Some(match name.as_bytes() {
            _ if starts(&["gemini-"]) => Self::Gemini(version(name)),
            _ if starts(&["gpt-4o", "chatgpt-4o", "gpt-audio"]) => Self::Omni(size()),
            _ if starts(&["gpt-35"]) => Self::Gpt((3, 5), Size::Full),
            [b'g', b'p', b't', b'-', b'3'..=b'9', ..] => Self::Gpt(version(name), size()),
            [b'o', major @ b'1'..=b'4'] | [b'o', major @ b'1'..=b'4', b'-' | b':', ..] => {
                Self::Reasoner(major - b'0')
            }
            _ if starts(&["codex-mini"]) => Self::Reasoner(4),
            _ => return None,
        })
    }

    fn claude(rest: &str) -> Self {
        let tiers =
            [("haiku", Tier::Haiku), ("opus", Tier::Opus), ("fable", Tier::Fable), ("mythos", Tier::Fable)];
        let tier = tiers.into_iter().find(|(word, _)| rest.contains(word));
        Self::Claude(version(rest), tier.map_or(Tier::Sonnet, |(_, tier)| tier))
    }
}

/// The first short number in the name, and the one straight after it. Dates are longer.
fn version(name: &str) -> Version {
    let words = name.split(['@', ':', '[']).next().unwrap_or_default().split(['-', '.', '_']);
    let short = |word: &str| word.parse().ok().filter(|_| word.len() == 1 || word.len() == 2 && word >= "10");
    let mut numbers = words.map(short).skip_while(Option::is_none);
    numbers.next().flatten().map_or(UNVERSIONED, |major| (major, numbers.next().flatten().unwrap_or(0)))
}

pub(super) fn lowercase(name: &str) -> Cow<'_, str> {
    if name.bytes().any(|byte| byte.is_ascii_uppercase()) {
        name.to_ascii_lowercase().into()
    } else {
        name.into()
    }
}

#[cfg(test)]
mod tests {
    use super::{Family::*, *};

    #[test]
    fn each_spelling_of_a_name_gives_its_family_and_version() {
        for (name, family) in [
            ("claude-3-5-haiku-20241022", Claude((3, 5), Tier::Haiku)),
            ("us.anthropic.claude-sonnet-4-20250514-v1:0", Claude((4, 0), Tier::Sonnet)),
            ("anthropic/claude-opus-4.7", Claude((4, 7), Tier::Opus)),
            ("databricks-claude-opus-4-10[1m]", Claude((4, 10), Tier::Opus)),
            ("claude-mythos-preview", Claude(UNVERSIONED, Tier::Fable)),
            ("models/gemini-2.5-flash-preview-09-2025", Gemini((2, 5))),
            ("gemini-3-pro-preview", Gemini((3, 0))),
            ("ft:gpt-4o-mini-2024-07-18:acme::x", Omni(Size::Mini)),
            ("gpt-4-0125-preview", Gpt((4, 0), Size::Full)),
            ("OpenAI/GPT-5.4-nano", Gpt((5, 4), Size::Nano)),
            ("gpt-5-2025-08-07", Gpt((5, 0), Size::Full)),
            ("o4-mini", Reasoner(4)),
            ("openai/o3:nitro", Reasoner(3)),
            ("us.openai.gpt-5.5", Gpt((5, 5), Size::Full)),
            ("openai.gpt-oss-120b-1:0", Open(super::Open::GptOss)),
            ("meta-llama/Llama-3.3-70B-Instruct", Open(super::Open::Llama3)),
            ("Qwen3-14B-Claude-4.5-Opus-Distill", Open(super::Open::Qwen)),
            ("qwen3.5:9b", Unknown),
            ("olmo", Unknown),
        ] {
            assert_eq!(Family::of(name), family, "{name}");
        }
    }
}
