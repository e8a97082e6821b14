//! OpenAI's own models.

use plimsoll_tokens::{Cost, Tokenizer, built_in};

use super::{open, types::*};
use crate::{
    api::Format,
    models::{Family, Size},
};

/// Measured, on Chat Completions.
const GPT_4: Rules = Rules {
    style: Style::TypeScript,
    text: Cost::ONE,
    request: Cost::exact(3.0),
    message: Cost::exact(4.0),
    answer: Cost::ZERO,
    system: Cost::exact(4.0),
    block: Cost::new(-1.0, 0.0, 1.0),
    // Several calls become one call of a wrapper, whose result is a JSON list of strings.
    calls: Calls {
        each: Cost::about(5.0, 0.5),
        argument: Cost::ZERO,
        name_repeats: 1.0,
        escaped: Cost::ZERO,
        parallel: Parallel {
            round: Cost::about(21.0, 3.0),
            each: Cost::about(-1.0, 1.0),
            name_repeats: -1.0,
            escaped: LIKELY,
        },
        after_result: Cost::ZERO,
    },
    tools: Tools {
        preamble: Cost::about(5.5, 5.0),
        each: Cost::about(0.0, 2.0),
        share: Cost::new(0.96, 1.0, 1.06),
        without_system: Cost::exact(3.5),
        required: Cost::ZERO,
        named: Cost::about(10.0, 6.0),
        serial: Cost::ZERO,
        hosted: &[
            ("apply_patch", Cost::new(0.0, 615.0, 1500.0)),
            ("code_interpreter", Cost::new(0.0, 730.0, 2500.0)),
            ("image_generation", Cost::new(0.0, 340.0, 2500.0)),
            ("tool_search", Cost::new(0.0, 520.0, 1500.0)),
            ("web_search", Cost::new(0.0, 300.0, 9000.0)),
            ("file_search", Cost::new(0.0, 800.0, 3000.0)),
            ("mcp", Cost::new(0.0, 300.0, 50_000.0)),
        ],
    },
    output_schema: OutputSchema {
        form: SchemaForm::Abridged,
        preamble: Cost::about(11.0, 12.0),
        share: Cost::new(0.85, 1.0, 1.1),
        without_system: Cost::new(0.0, 3.0, 4.0),
    },
    reasoning: Reasoning {
        budgeted: Cost::ZERO,
        adaptive: Cost::ZERO,
        current: Cost::ONE,
        earlier: Cost::ZERO,
        readable: Cost::ZERO,
        seal_length: 1170.0,
        per_sealed: Cost::new(0.08, 0.164, 0.25),
        stored: Cost::new(0.0, 150.0, 10_000.0),
    },
    media: Media {
        image: Image::Tiles { base: 85.0, tile: 170.0, billed: 1.0 },
        image_frame: Cost::about(0.0, 2.0),
        document_frame: Cost::new(0.0, 10.0, 50.0),
        // A page's picture is documented, but was in the count only on Chat Completions.
        page: Cost::new(0.0, 4.0, 3000.0),
        page_character: Cost::new(0.03, 0.25, 1.0),
        audio_second: Cost::new(8.0, 10.0, 14.0),
        video_second: Cost::new(0.0, 300.0, 3000.0),
    },
};

/// Recordings show o200k up to GPT-6. A later generation may have another vocabulary.
const UNCONFIRMED_TEXT: Cost = Cost::new(0.92, 1.0, 1.15);
/// Measured: OpenAI's own instructions, which some counts from Responses include. GPT-4 has them for
/// tools and for images.
const GPT_4_INSTRUCTIONS: f64 = 235.0;
const REASONER_INSTRUCTIONS: f64 = 60.0;
/// Documented: the most patches at the details low, high, original and auto.
const SMALL_BUDGETS: [f64; 4] = [1536.0; 4];
const GPT_5_2_BUDGETS: [f64; 4] = [256.0, 2500.0, 10_000.0, 2500.0];
const GPT_5_5_BUDGETS: [f64; 4] = [256.0, 2500.0, 10_000.0, 10_000.0];
const GPT_5_6_BUDGETS: [f64; 4] = [256.0, 2500.0, 30_000.0, 30_000.0];

pub fn rules(family: Family, format: &Format) -> (Rules, Tokenizer) {
    let mut rules = GPT_4;
    let responses = format.has_bare_items;
    let version = if let Family::Gpt(version, _) = family { version } else { (4, 1) };
    if version >= (5, 0) {
        from_gpt_5(&mut rules, responses);
    } else if responses {
        gpt_4_on_responses(&mut rules);
    }
    if let Family::Reasoner(major) = family {
        // Measured: o1 frames a request as GPT-4 does, and its successors as GPT-5 does.
        rules.request = if major == 1 { Cost::new(2.0, 3.0, 12.0) } else { Cost::exact(2.0) };
        if responses {
            rules.request.high += REASONER_INSTRUCTIONS;
        }
        rules.answer = Cost::new(0.0, 1.0, 2.0);
        rules.tools.preamble += Cost::new(0.0, 1.0, 85.0);
        rules.calls.each += Cost::new(0.0, 0.0, 9.0);
    }
    if version >= (5, 6) {
        rules.reasoning.earlier = Cost::ONE;
    }
    if version >= (6, 0) {
        // Measured, through Codex's endpoint.
        rules.tools.each = Cost::new(-2.0, 10.0, 18.0);
        rules.output_schema.form = SchemaForm::WholeIfStrict;
    }
    if version >= (7, 0) {
        rules.text = UNCONFIRMED_TEXT;
    }
    if !responses {
        rules.media.page = Cost::new(0.0, if version >= (5, 0) { 985.0 } else { 205.0 }, 3000.0);
    }
    rules.media.image = image(family);
    (rules, Tokenizer::of(if version <= (4, 0) { &built_in::CL100K } else { &built_in::O200K }))
}

/// An Azure deployment whose name names no model is most likely one of OpenAI's.
pub fn deployment(format: &Format) -> (Rules, Tokenizer) {
    let (mut rules, _) = rules(Family::Omni(Size::Full), format);
    rules.request += GATEWAY;
    rules.tools.preamble += Cost::new(0.0, 0.0, 90.0);
    rules.calls.each += Cost::new(0.0, 0.0, 9.0);
    rules.media.image = open::TEMPLATE.media.image;
    (rules, Tokenizer::UNKNOWN)
}

/// Measured. A call is an item with no message around it, and has no wrapper among others.
fn gpt_4_on_responses(rules: &mut Rules) {
    rules.calls = Calls {
        each: Cost::about(7.0, 0.5),
        parallel: Parallel::NONE,
        after_result: Cost::new(0.0, 3.0, 4.0),
        ..rules.calls
    };
    rules.tools.preamble = Cost::new(-2.0, 3.0, GPT_4_INSTRUCTIONS);
    rules.media.image_frame.high = GPT_4_INSTRUCTIONS;
    rules.tools.without_system = Cost::ZERO;
    rules.tools.required = Cost::new(0.0, 9.0, 14.0);
    rules.output_schema.preamble = Cost::about(7.0, 12.0);
    rules.output_schema.without_system = Cost::ZERO;
}

/// Measured.
fn from_gpt_5(rules: &mut Rules, responses: bool) {
    rules.request = Cost::exact(2.0);
    rules.answer = Cost::exact(2.0);
    rules.tools.named = Cost::new(0.0, 0.0, 12.0);
    rules.output_schema.without_system = Cost::ZERO;
    let calls = &mut rules.calls;
    if responses {
        // An answer that is commentary takes one more.
        rules.answer.high = 3.0;
        rules.tools.preamble = Cost::about(8.5, 5.0);
        rules.tools.without_system = Cost::ZERO;
        rules.tools.serial = Cost::new(0.0, 78.0, 80.0);
        rules.output_schema.preamble = Cost::about(6.0, 12.0);
        calls.each = Cost::about(16.0, 0.5);
        calls.parallel.round = Cost::about(38.0, 3.0);
        // Only rounds of two short results were recorded.
        calls.parallel.each = Cost::new(-13.0, -11.0, -4.0);
        calls.parallel.escaped = MAYBE;
    } else {
        rules.tools.preamble = Cost::about(90.0, 6.0);
        calls.each = Cost::about(11.0, 0.5);
        calls.parallel.round = Cost::about(27.0, 3.0);
        calls.parallel.each = Cost::about(-7.0, 1.0);
    }
}

/// Documented, and measured on small images.
fn image(family: Family) -> Image {
    let tiles = |base, tile, billed| Image::Tiles { base, tile, billed };
    let patches = |budgets, each: f64| Image::Patches {
        side: 32.0,
        edge: f64::INFINITY,
        budgets,
        each: Cost::new(0.8, 1.0, 1.05) * each,
    };
    match family {
        Family::Omni(Size::Mini) => tiles(85.0, 170.0, 33.335),
        Family::Reasoner(4) => patches(SMALL_BUDGETS, 1.72),
        Family::Reasoner(_) => tiles(75.0, 150.0, 1.0),
        Family::Gpt((4, _), Size::Mini) => patches(SMALL_BUDGETS, 1.62),
        Family::Gpt((4, _), Size::Nano) => patches(SMALL_BUDGETS, 2.46),
        Family::Gpt((5, 0..=1), Size::Mini) => patches(SMALL_BUDGETS, 1.2),
        Family::Gpt((5, 0..=1), Size::Nano) => patches(SMALL_BUDGETS, 1.5),
        Family::Gpt((5, 0..=1), Size::Full) => tiles(70.0, 140.0, 1.0),
        Family::Gpt((5, 2..=4), _) => patches(GPT_5_2_BUDGETS, 1.2),
        Family::Gpt((5, 5), _) => patches(GPT_5_5_BUDGETS, 1.2),
        Family::Gpt((5.., _), _) => patches(GPT_5_6_BUDGETS, 1.2),
        _ => GPT_4.media.image,
    }
}
