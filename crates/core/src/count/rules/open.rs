//! Open models, and models that we know nothing of. The server's chat template decides what is
//! around the text, so these figures follow the makers' own templates and leave room for others.

use plimsoll_tokens::{Cost, Tokenizer, built_in};

use super::types::*;
use crate::{
    api::{Format, Vendor},
    models::Open,
};

/// ChatML. Llama 3's and Gemma's templates also take five tokens a message.
pub const TEMPLATE: Rules = Rules {
    style: Style::Json,
    text: Cost::ONE,
    // Many templates add a system prompt of their own.
    request: Cost::new(0.0, 3.0, 70.0),
    message: Cost::new(2.0, 5.0, 6.0),
    answer: Cost::ZERO,
    system: Cost::new(0.0, 5.0, 6.0),
    block: Cost::new(0.0, 0.0, 1.0),
    calls: Calls {
        each: Cost::new(0.0, 17.0, 30.0),
        argument: Cost::new(0.0, 0.0, 8.0),
        name_repeats: 0.0,
        escaped: MAYBE,
        parallel: Parallel::NONE,
        after_result: Cost::ZERO,
    },
    tools: Tools {
        preamble: Cost::new(0.0, 80.0, 300.0),
        each: Cost::new(0.0, 10.0, 14.0),
        // A template with no place for tools drops them.
        share: Cost::new(0.0, 1.0, 1.3),
        without_system: Cost::ZERO,
        required: Cost::ZERO,
        named: Cost::ZERO,
        serial: Cost::ZERO,
        hosted: &[],
    },
    output_schema: OutputSchema::UNSHOWN,
    reasoning: Reasoning {
        budgeted: Cost::ZERO,
        adaptive: Cost::ZERO,
        current: LIKELY,
        earlier: MAYBE,
        readable: Cost::ONE,
        seal_length: 0.0,
        per_sealed: Cost::new(0.0, 0.0, 0.3),
        stored: Cost::ZERO,
    },
    media: Media {
        image: Image::Patches {
            side: 28.0,
            edge: 4096.0,
            budgets: [2500.0; 4],
            each: Cost::new(0.0, 1.0, 2.0),
        },
        image_frame: Cost::new(0.0, 2.0, 300.0),
        document_frame: Cost::new(0.0, 10.0, 80.0),
        page: Cost::new(0.0, 500.0, 3000.0),
        page_character: Cost::new(0.0, 0.27, 1.4),
        audio_second: Cost::new(0.0, 25.0, 50.0),
        video_second: Cost::new(0.0, 300.0, 3000.0),
    },
};

/// A name does not prove a vocabulary, and servers differ a little in how they split text.
const NAMED_TEXT: Cost = Cost::about(1.0, 0.03);

pub fn rules(model: Open) -> (Rules, Tokenizer) {
    let (tokenizer, message) = match model {
        Open::GptOss => (&built_in::O200K, 4.0),
        Open::Llama3 => (&built_in::LLAMA, 5.0),
        Open::Qwen => (&built_in::QWEN, 5.0),
        Open::DeepSeek => (&built_in::DEEPSEEK, 2.0),
        Open::Mistral => (&built_in::MISTRAL, 1.5),
        Open::Kimi => (&built_in::KIMI, 4.0),
        Open::Glm => (&built_in::GLM, 3.0),
        Open::MiniMax => (&built_in::MINIMAX, 5.0),
        Open::Gemma => (&built_in::GEMINI, 5.0),
    };
    let mut rules = Rules { text: NAMED_TEXT, message: Cost::about(message, 1.0), ..TEMPLATE };
    match model {
        Open::GptOss => {
            // Harmony always has a system message, with the date and the channels, and shows a schema.
            rules.style = Style::TypeScript;
            rules.request = Cost::new(2.0, 67.0, 90.0);
            rules.answer = Cost::exact(2.0);
            rules.tools.preamble = Cost::new(0.0, 30.0, 60.0);
            rules.tools.each = Cost::about(0.0, 2.0);
            rules.output_schema.preamble.likely = 20.0;
            rules.output_schema.share.likely = 1.0;
        }
        // Measured: from 3.1 the system message starts with two dates.
        Open::Llama3 => rules.request.likely = 28.0,
        Open::DeepSeek => {
            // Measured on V4, which explains its own markup for calls, and may be told how hard to think.
            rules.request.high = 120.0;
            rules.tools.preamble = Cost::new(0.0, 250.0, 400.0);
            rules.calls.each = Cost::new(0.0, 30.0, 50.0);
            rules.calls.argument.high = 20.0;
        }
        // Measured: a token on each side of the list.
        Open::Mistral => rules.tools.preamble.likely = 2.0,
        _ => {}
    }
    (rules, Tokenizer::of(tokenizer))
}

pub fn unknown(format: &Format) -> (Rules, Tokenizer) {
    let mut rules = TEMPLATE;
    if matches!(format.vendor, Vendor::Anthropic | Vendor::Amazon) {
        // It may be Claude under an alias or an ARN.
        rules.text = Cost::new(1.0, 1.0, 1.4);
        rules.tools.preamble.high = 850.0;
        rules.calls.each.high = 90.0;
        // Measured: Amazon's Nova enlarges a small image.
        rules.media.image_frame.high = 2000.0;
    }
    (rules, Tokenizer::UNKNOWN)
}
