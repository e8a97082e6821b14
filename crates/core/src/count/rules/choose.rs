//! Which rules and which tokenizer a model has.

use plimsoll_tokens::{Cost, Tokenizer, built_in};

use super::{
    claude, gemini, open, openai,
    types::{GATEWAY, MAYBE, Rules},
};
use crate::{
    api::{Format, Platform, Vendor},
    models::{Family, Size, UNVERSIONED},
};

/// The rules and the tokenizer for a model. A configured tokenizer that only one maker uses also
/// says whose model an unknown name is.
pub fn choose(
    format: &Format,
    platform: Platform,
    family: Family,
    configured: Option<&Tokenizer>,
) -> (Rules, Tokenizer) {
    let has = |built_in| configured.is_some_and(|tokenizer| tokenizer.is(built_in));
    let family = match family {
        Family::Unknown if has(&built_in::O200K) || has(&built_in::CL100K) => Family::Omni(Size::Full),
        Family::Unknown if has(&built_in::CLAUDE_3) => claude::LAST_OF_OLD_TOKENIZER,
        Family::Unknown if has(&built_in::CLAUDE_4_7) => claude::UNNAMED,
        Family::Unknown if has(&built_in::GEMINI) => Family::Gemini(UNVERSIONED),
        Family::Unknown if format.vendor == Vendor::Google && configured.is_none() => {
            Family::Gemini(UNVERSIONED)
        }
        known => known,
    };
    let openai_apis = format.vendor == Vendor::OpenAi;
    let ((mut rules, own), native) = match family {
        Family::Gpt(..) | Family::Omni(_) | Family::Reasoner(_) => {
            (openai::rules(family, format), openai_apis)
        }
        Family::Claude(version, tier) => (claude::rules(version, tier), format.vendor == Vendor::Anthropic),
        Family::Gemini(version) => (gemini::rules(version, platform), format.vendor == Vendor::Google),
        Family::Open(open) => (open::rules(open), true),
        Family::Unknown if configured.is_some() => ((open::TEMPLATE, Tokenizer::UNKNOWN), true),
        Family::Unknown if platform == Platform::Azure && openai_apis => (openai::deployment(format), true),
        Family::Unknown => (open::unknown(format), true),
    };
    if format.reads_pdf_as_text {
        // Documented: Converse reads only a PDF's text, unless it is to be cited.
        rules.media.page = rules.media.page * MAYBE;
    }
    if !native {
        rules.request += GATEWAY;
        // A gateway may drop replayed reasoning, or pass it to a platform that does not count it.
        rules.reasoning.current.low = 0.0;
        rules.reasoning.earlier.low = 0.0;
    }
    if configured.is_some() {
        rules.text = Cost::ONE;
    }
    (rules, configured.cloned().unwrap_or(own))
}
