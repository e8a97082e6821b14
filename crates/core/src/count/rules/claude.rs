//! Anthropic's models.

use plimsoll_tokens::{Cost, Tokenizer, built_in};

use super::types::*;
use crate::models::{Family, Tier, UNVERSIONED, Version};

const NEW_TOKENIZER: Version = (4, 7);
pub const LAST_OF_OLD_TOKENIZER: Family = Family::Claude((4, 6), Tier::Sonnet);
pub const UNNAMED: Family = Family::Claude((5, 0), Tier::Sonnet);

/// Measured.
const CLAUDE_4: Rules = Rules {
    style: Style::Tags,
    text: Cost::ONE,
    request: Cost::about(4.0, 4.0),
    message: Cost::new(2.0, 3.0, 4.0),
    answer: Cost::ZERO,
    system: Cost::new(0.0, 0.5, 2.0),
    block: Cost::new(0.0, 0.0, 1.0),
    calls: Calls {
        each: Cost::about(39.0, 6.0),
        argument: Cost::about(14.0, 3.0),
        name_repeats: 0.0,
        escaped: Cost::ZERO,
        parallel: Parallel { round: Cost::about(33.0, 15.0), each: Cost::about(-2.0, 6.0), ..Parallel::NONE },
        after_result: Cost::ZERO,
    },
    tools: Tools {
        preamble: Cost::ZERO,
        each: Cost::about(6.0, 2.0),
        share: Cost::ONE,
        without_system: Cost::ZERO,
        required: Cost::ZERO,
        named: Cost::ZERO,
        serial: Cost::ZERO,
        // The first three are documented, and the next five measured.
        hosted: &[
            ("bash", Cost::new(150.0, 245.0, 400.0)),
            ("text_editor", Cost::new(500.0, 700.0, 1100.0)),
            ("computer", Cost::new(600.0, 1220.0, 5000.0)),
            ("web_search", Cost::new(200.0, 1710.0, 6000.0)),
            ("web_fetch", Cost::new(200.0, 520.0, 6000.0)),
            ("tool_search", Cost::new(50.0, 230.0, 1000.0)),
            ("code_execution", Cost::new(200.0, 1770.0, 6000.0)),
            ("memory", Cost::new(200.0, 1070.0, 2500.0)),
            ("mcp", Cost::new(0.0, 500.0, 50_000.0)),
        ],
    },
    output_schema: OutputSchema {
        form: SchemaForm::Indented,
        preamble: Cost::about(81.0, 30.0),
        share: Cost::new(0.9, 1.0, 1.2),
        without_system: Cost::ZERO,
    },
    reasoning: Reasoning {
        budgeted: Cost::new(0.0, 29.0, 35.0),
        adaptive: Cost::new(0.0, 0.0, 30.0),
        // Thinking is dropped when it is off, or came from another model.
        current: Cost::new(0.5, 1.0, 1.0),
        earlier: Cost::ZERO,
        readable: Cost::ONE,
        // The signature holds the whole thinking, of which the text may be a summary.
        seal_length: 300.0,
        per_sealed: Cost::new(0.0, 0.19, 0.35),
        stored: Cost::ZERO,
    },
    media: Media {
        // Documented.
        image: Image::Patches {
            side: 28.0,
            edge: 1568.0,
            budgets: [1568.0; 4],
            each: Cost::about(1.0, 0.08),
        },
        image_frame: Cost::new(0.0, 4.0, 25.0),
        document_frame: Cost::new(10.0, 40.0, 80.0),
        page: Cost::new(700.0, 1540.0, 1800.0),
        page_character: Cost::new(0.03, 0.36, 1.4),
        audio_second: Cost::new(0.0, 25.0, 100.0),
        video_second: Cost::new(0.0, 300.0, 3000.0),
    },
};

/// Documented: the tool preamble with a free and with a forced choice. The first match holds.
fn tool_preambles(version: Version, tier: Tier) -> (f64, f64) {
    match (version, tier) {
        ((3, 0), Tier::Opus) => (530.0, 281.0),
        ((..=3, _), Tier::Haiku) => (264.0, 355.0),
        ((..=3, _) | (4, 0..=4), _) => (313.0, 315.0),
        ((4, 5..=6), _) => (496.0, 588.0),
        ((4, 7), _) => (675.0, 804.0),
        ((4, _), _) => (290.0, 410.0),
        (_, Tier::Opus | Tier::Fable) => (286.0, 406.0),
        _ => (354.0, 474.0),
    }
}

/// Measured on 4.5: the part of the preamble that explains parallel calls. Anthropic has changed
/// preambles by as much without changing the model's name.
const PARALLEL_GUIDANCE: f64 = 206.0;
/// No reference covers the tokenizer of these versions.
const UNCHECKED: Version = (5, 5);
const UNCHECKED_TEXT: Cost = Cost::new(0.85, 1.0, 1.1);
/// A name with no version may have either tokenizer.
const UNVERSIONED_TEXT: Cost = Cost::new(0.7, 1.0, 1.1);

pub fn rules(version: Version, tier: Tier) -> (Rules, Tokenizer) {
    let mut rules = CLAUDE_4;
    let (free, forced) = tool_preambles(version, tier);
    let guided = ((4, 5)..=(4, 7)).contains(&version);
    let guidance = if guided { PARALLEL_GUIDANCE } else { 0.0 };
    rules.tools.preamble =
        Cost::new(free - guidance - 40.0, free, free + PARALLEL_GUIDANCE - guidance + 40.0);
    rules.tools.serial = Cost::new(0.0, -guidance, 0.0);
    rules.tools.required = Cost::about(forced - free, 15.0);
    rules.tools.named = Cost::about(forced - free + 5.0, 20.0);

    // Documented: which models keep the thinking of earlier turns.
    let keeps_from = match tier {
        Tier::Opus | Tier::Fable => (4, 5),
        Tier::Sonnet => (4, 6),
        Tier::Haiku => (5, 0),
    };
    if version >= keeps_from {
        rules.reasoning.earlier = LIKELY;
    }
    if version < NEW_TOKENIZER {
        return (rules, Tokenizer::of(&built_in::CLAUDE_3));
    }

    // Measured, but for the images, which are documented.
    rules.request = Cost::about(if version == (4, 7) { 8.0 } else { 3.0 }, 5.0);
    rules.message = Cost::new(2.0, 3.0, 6.0);
    rules.calls.each = Cost::new(25.0, 44.0, 55.0);
    rules.calls.argument = Cost::new(12.0, 19.0, 24.0);
    rules.tools.each = Cost::about(7.0, 2.0);
    rules.output_schema.preamble = Cost::about(110.0, 50.0);
    rules.reasoning.per_sealed = rules.reasoning.per_sealed * 1.35;
    rules.media.image =
        Image::Patches { side: 28.0, edge: 2576.0, budgets: [4784.0; 4], each: Cost::about(1.0, 0.08) };
    rules.media.page.high = 5000.0;
    rules.media.page_character = rules.media.page_character * 1.35;
    rules.text = match version {
        UNVERSIONED => UNVERSIONED_TEXT,
        _ if version >= UNCHECKED => UNCHECKED_TEXT,
        _ => Cost::ONE,
    };
    (rules, Tokenizer::of(&built_in::CLAUDE_4_7))
}
