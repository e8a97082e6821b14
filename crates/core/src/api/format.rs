//! The facts about an API that need no code. There are no defaults, so the compiler names each
//! one that a new API lacks.

pub struct Format {
    /// Whose API it is. Another vendor's model behind it has passed through a translating gateway.
    pub vendor: Vendor,
    /// The top-level field that holds the history.
    pub history_field: &'static str,
    pub lone_history: LoneHistory,
    /// The other top-level fields that cost tokens, or that change how the history is counted.
    pub prompt_fields: &'static [(&'static str, PromptField)],
    /// Where the output cap may be: a top-level field, and a JSON pointer into it. The first found counts.
    pub output_caps: &'static [(&'static str, &'static str)],
    /// The names of a field in which a count call may wrap the whole request.
    pub count_wrappers: &'static [&'static str],
    /// What a query needs for the answer to come as server-sent events.
    pub stream_query: Option<&'static str>,
    /// A word in every event that reports usage, so that other events need no parsing.
    pub usage_marker: &'static str,
    /// An overflow may come inside a stream that has begun with status 200.
    pub overflows_in_stream: bool,
    /// The same path also takes a WebSocket, whose messages we cannot count.
    pub has_websocket: bool,
    /// The server drops what does not fit, and gives no error.
    pub truncates: bool,
    /// The model reads a message's `name`.
    pub names_speakers: bool,
    /// Calls and reasoning are items with no message around them, and the provider may hold the reasoning.
    pub has_bare_items: bool,
    /// Replayed thoughts count as ordinary text, in any turn.
    pub thoughts_are_text: bool,
    /// The provider reads only a PDF's text, unless the PDF is to be cited.
    pub reads_pdf_as_text: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vendor {
    OpenAi,
    Anthropic,
    Google,
    Ollama,
    Amazon,
}

/// What the history may be other than an array.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LoneHistory {
    Never,
    /// One message.
    Message,
    /// A string, or absent. An item of the array may be a string too.
    Text,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PromptField {
    System,
    Tools,
    ToolChoice,
    ParallelCalls,
    /// The tools and the choice among them, in one object.
    ToolConfig,
    OutputSchema,
    Thinking,
    ReasoningContext,
    ContextEdits,
}

impl Format {
    pub fn prompt_field(&self, name: &str) -> Option<PromptField> {
        self.prompt_fields.iter().find(|(listed, _)| *listed == name).map(|(_, field)| *field)
    }

    pub fn names_of(&self, wanted: PromptField) -> impl Iterator<Item = &'static str> {
        self.prompt_fields.iter().filter(move |(_, field)| *field == wanted).map(|(name, _)| *name)
    }
}
