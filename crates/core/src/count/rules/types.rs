//! The kinds of rule that each family fills in.

use crate::count::Cost;

/// What translating a request to another maker's API may add or drop.
pub const GATEWAY: Cost = Cost::new(-10.0, 0.0, 40.0);
/// A share of something that the provider may or may not count.
pub const MAYBE: Cost = Cost::new(0.0, 0.0, 1.0);
pub const LIKELY: Cost = Cost::new(0.0, 1.0, 1.0);

#[derive(Clone, Copy, Debug)]
pub struct Rules {
    pub style: Style,
    /// A factor on all text, where the tokenizer is assumed.
    pub text: Cost,
    pub request: Cost,
    pub message: Cost,
    /// More for an assistant message with text.
    pub answer: Cost,
    /// Around a system prompt that is a field of its own.
    pub system: Cost,
    /// Between two text blocks of one message.
    pub block: Cost,
    pub calls: Calls,
    pub tools: Tools,
    pub output_schema: OutputSchema,
    pub reasoning: Reasoning,
    pub media: Media,
}

/// How tools, calls and schemas are written out for the model.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// Declarations in TypeScript; arguments in compact JSON.
    TypeScript,
    /// Declarations in spaced JSON; each argument in a tag of its own.
    Tags,
    /// Bare keys, with a token on each side of a string.
    Delimited,
    /// Declarations in Python; values as in `Delimited`.
    Python,
    /// Only names and values count, and no punctuation.
    Words,
    /// Spaced JSON throughout, as chat templates write it.
    Json,
}

#[derive(Clone, Copy, Debug)]
pub struct Calls {
    /// Around a call and its result, beyond their messages.
    pub each: Cost,
    pub argument: Cost,
    /// How often a call's name appears again.
    pub name_repeats: f64,
    /// The share of a result that is written as a JSON string.
    pub escaped: Cost,
    pub parallel: Parallel,
    /// More when the history ends with a result.
    pub after_result: Cost,
}

/// What is added to the figures of [`Calls`] in a round of several calls.
#[derive(Clone, Copy, Debug)]
pub struct Parallel {
    pub round: Cost,
    pub each: Cost,
    pub name_repeats: f64,
    pub escaped: Cost,
}

impl Parallel {
    pub(super) const NONE: Self =
        Self { round: Cost::ZERO, each: Cost::ZERO, name_repeats: 0.0, escaped: Cost::ZERO };
}

#[derive(Clone, Copy, Debug)]
pub struct Tools {
    pub preamble: Cost,
    pub each: Cost,
    /// A factor on the declarations, for what is not known of their form.
    pub share: Cost,
    /// More when there is no system message to join.
    pub without_system: Cost,
    /// More when some call is required, when one tool is, and when parallel calls are off.
    pub required: Cost,
    pub named: Cost,
    pub serial: Cost,
    /// Tools that the provider defines, by the start of their type.
    pub hosted: &'static [(&'static str, Cost)],
}

#[derive(Clone, Copy, Debug)]
pub struct OutputSchema {
    pub form: SchemaForm,
    pub preamble: Cost,
    pub share: Cost,
    /// More when there are no tools and no system message to join.
    pub without_system: Cost,
}

impl OutputSchema {
    /// The server enforces the schema while sampling, and may or may not show it too.
    pub(super) const UNSHOWN: Self = Self {
        form: SchemaForm::Abridged,
        preamble: Cost::new(0.0, 0.0, 70.0),
        share: Cost::new(0.0, 0.0, 2.0),
        without_system: Cost::ZERO,
    };
}

#[derive(Clone, Copy, Debug)]
pub enum SchemaForm {
    /// Compact JSON, less what sampling enforces.
    Abridged,
    /// The same, but whole for a schema marked `strict`.
    WholeIfStrict,
    Indented,
    /// As in [`Style::Words`].
    Words,
}

#[derive(Clone, Copy, Debug)]
pub struct Reasoning {
    /// More when thinking has a budget, and when it is adaptive.
    pub budgeted: Cost,
    pub adaptive: Cost,
    /// The shares that count, in the current turn and in earlier ones.
    pub current: Cost,
    pub earlier: Cost,
    /// The share of readable reasoning that is what the model reads, not a summary of it.
    pub readable: Cost,
    /// A signature or encrypted content: its length when empty, and the tokens for each character more.
    pub seal_length: f64,
    pub per_sealed: Cost,
    /// Reasoning that the provider holds and the request only names.
    pub stored: Cost,
}

#[derive(Clone, Copy, Debug)]
pub struct Media {
    pub image: Image,
    /// Around an image, and around a document.
    pub image_frame: Cost,
    pub document_frame: Cost,
    pub page: Cost,
    /// For each character of a PDF's text.
    pub page_character: Cost,
    pub audio_second: Cost,
    pub video_second: Cost,
}

#[derive(Clone, Copy, Debug)]
pub enum Image {
    /// OpenAI's 512-pixel tiles. `billed` multiplies the reported figure, and may not use the window.
    Tiles { base: f64, tile: f64, billed: f64 },
    /// Squares of `side` pixels, once the image is within `edge` pixels and its budget of squares.
    /// The budgets are for the details low, high, original and auto.
    Patches { side: f64, edge: f64, budgets: [f64; 4], each: Cost },
    /// Gemini 2: `each` for the whole image, and for a share of the crops that Google may cut from it.
    Crops { each: f64, cropped: Cost },
    /// Gemini 3: the same at any size, unless the image names its resolution.
    Flat(Cost),
}
