//! Google's models. The Gemini API and Vertex count the same request differently.

use plimsoll_tokens::{Cost, Tokenizer, built_in};

use super::types::*;
use crate::{api::Platform, models::Version};

/// Measured, on the Gemini API.
const GEMINI_3: Rules = Rules {
    style: Style::Delimited,
    text: Cost::ONE,
    request: Cost::about(0.0, 3.0),
    message: Cost::new(0.0, 1.0, 1.0),
    answer: Cost::ZERO,
    system: Cost::new(0.0, 1.0, 1.0),
    block: Cost::ZERO,
    calls: Calls {
        each: Cost::about(11.0, 10.0),
        argument: Cost::ZERO,
        name_repeats: 1.0,
        escaped: MAYBE,
        parallel: Parallel::NONE,
        after_result: Cost::ZERO,
    },
    tools: Tools {
        preamble: Cost::ZERO,
        each: Cost::about(2.0, 4.0),
        share: Cost::about(1.0, 0.1),
        without_system: Cost::ZERO,
        required: Cost::ZERO,
        named: Cost::ZERO,
        serial: Cost::ZERO,
        // What these read is reported apart from the prompt.
        hosted: &[("", Cost::new(0.0, 0.0, 1500.0))],
    },
    output_schema: OutputSchema::UNSHOWN,
    reasoning: Reasoning {
        budgeted: Cost::ZERO,
        adaptive: Cost::ZERO,
        current: Cost::ONE,
        earlier: MAYBE,
        readable: LIKELY,
        seal_length: 110.0,
        per_sealed: Cost::new(0.08, 0.185, 0.27),
        stored: Cost::ZERO,
    },
    // Documented, at the default resolution; the likeliest figures are measured.
    media: Media {
        image: Image::Flat(Cost::new(250.0, 1089.0, 1120.0)),
        image_frame: Cost::ZERO,
        document_frame: Cost::new(0.0, 0.0, 10.0),
        page: Cost::new(250.0, 530.0, 1120.0),
        page_character: Cost::new(0.0, 0.0, 0.5),
        audio_second: Cost::new(24.0, 25.0, 33.0),
        video_second: Cost::new(20.0, 90.0, 320.0),
    },
};

/// Google names no vocabulary for Gemini 4.
const UNCONFIRMED_TEXT: Cost = Cost::new(0.88, 1.0, 1.15);

pub fn rules(version: Version, platform: Platform) -> (Rules, Tokenizer) {
    let mut rules = GEMINI_3;
    let vertex = platform == Platform::Vertex;
    if version >= (3, 5) {
        rules.reasoning.earlier = LIKELY;
    }
    if version >= (4, 0) {
        rules.text = UNCONFIRMED_TEXT;
    }
    if version < (3, 0) {
        before_gemini_3(&mut rules, version, vertex);
    }
    if vertex {
        // Vertex counts a replayed signature in some requests and leaves it out of others.
        rules.reasoning.current = LIKELY;
    }
    if vertex || version < (2, 5) {
        words_only(&mut rules, version);
    }
    (rules, Tokenizer::of(&built_in::GEMINI))
}

/// Measured.
fn before_gemini_3(rules: &mut Rules, version: Version, vertex: bool) {
    const IMAGE: f64 = 258.0;
    let cropped = if vertex || version < (2, 5) { LIKELY } else { MAYBE };
    let (audio, video) = if version < (2, 5) { (25.0, IMAGE) } else { (32.0, 263.0 + 32.0) };
    rules.style = Style::Python;
    rules.tools.each = Cost::about(0.0, 4.0);
    // The estimate of text is a little low on these declarations.
    rules.tools.share = Cost::about(1.03, 0.1);
    // The Gemini API reports replayed reasoning only when it streams, which a counter is not told.
    rules.reasoning.current = MAYBE;
    rules.media = Media {
        image: Image::Crops { each: IMAGE, cropped },
        // A request's only page may be cropped too.
        page: Cost::new(0.25, 1.0, 7.0) * IMAGE,
        audio_second: Cost::new(24.0, audio, 33.0),
        video_second: Cost::new(20.0, video, 320.0),
        ..rules.media
    };
}

/// Measured, on Vertex and on Gemini 2.0.
fn words_only(rules: &mut Rules, version: Version) {
    rules.style = Style::Words;
    rules.message.likely = 0.0;
    rules.system.likely = 0.0;
    rules.calls.each = Cost::new(0.0, 0.0, 15.0);
    rules.reasoning.readable = MAYBE;
    rules.tools.share = Cost::about(1.0, 0.15);
    if version >= (3, 0) {
        // Only a few small tools and one schema were recorded.
        rules.tools.each = Cost::new(0.0, 6.0, 30.0);
        rules.tools.share = Cost::new(0.85, 1.25, 2.0);
        rules.output_schema.preamble.likely = 25.0;
        rules.output_schema.share.likely = 2.0;
    } else {
        rules.tools.each = Cost::new(0.0, 0.0, 10.0);
        rules.output_schema.form = SchemaForm::Words;
        rules.output_schema.share.likely = 1.0;
    }
}
