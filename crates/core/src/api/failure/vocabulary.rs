//! The ways in which errors word each idea, as they read once they are plain.

use super::pattern::Pattern;

pub static EXCESS: Pattern = Pattern::new(&[
    r"exceed|overflow|surpass|\btoo (?:long|large|big|many|much)\b|\boversized?\b|>",
    r"\b(?:longer|greater|larger|bigger|more) than\b|\b(?:over|above|beyond|past) (?:the |this )?(?:model|maximum|limit|context|#)",
    r"(?:not|nt) fit\b|\b(?:limit|length|window) (?:\w+ ){0,2}reached\b|\bis full\b|\bout ?of context\b",
    r"\b(?:must|should) (?:be|have) (?:<|less|fewer|at most|no more|shorter|between|within|in\b|\[)|\bonly supports?\b",
]);
pub static WINDOW: Pattern = Pattern::new(&[
    r"\bcontext ?(?:length|window|size|limit|overflow|exceeded)|\b(?:maximum|model|available|out ?of) context\b",
    r"\bctx\b|\b(?:model|sequence|seq|session) (?:maximum )?length\b",
]);
pub static INPUT: Pattern =
    Pattern::new(&[r"\b(?:prompts?|inputs?|messages|conversation|history|context)\b"]);
pub static MEASURE: Pattern =
    Pattern::new(&[r"\btokens?\b|\blength\b|\btoo long\b|\b(?:prompt|context|conversation) (?:is )?too\b"]);
pub static TOKENS: Pattern =
    Pattern::new(&[r"\btokens\b|\btoken (?:limit|count|length|size|number|quantity)"]);
/// These say that the input is too long without comparing it with anything.
pub static IMPLIED: Pattern = Pattern::new(&[
    r"^ ?(?:please )?(?:reduce|shorten) the length of (?:the|your) (?:messages|prompt|input)",
    r"\bmaximum context length is #",
    r"\b(?:supports only|only supports) (?:up to )?(?:x|#) (?:tokens? )?(?:of )?context\b",
]);
/// vLLM takes the prompt from the window to get a default cap. A client's own is -1 or -2 at the least.
pub static NEGATIVE_CAP: Pattern = Pattern::new(&[r"\boutputcap must be at least 1, got -\d\d"]);
/// No quota is worded like this.
pub static OF_THE_MODEL: Pattern = Pattern::new(&[r"\btoo long\b|\bmaximum\b|(?:^|[ (])model\b|\blength\b"]);

pub static QUOTA: Pattern = Pattern::new(&[
    r"\brate[ -]?limit|quota|throttl|\b[io]?[tr]p[mdh]\b|\btoo many requests\b|\bresource exhausted\b",
    r"(?:\bper[ -]|/)(?:\w+ )?(?:sec|second|min|minute|hour|day|week|month)s?\b|\b(?:hourly|daily|weekly|monthly|per-(?:model|user|key))\b",
    r"\b(?:credits?|balance|billing|afford|funds|spend\w*|usage limit|allowance|concurren\w+)\b",
]);
/// Signs of a quota that a real overflow's advice may have too.
pub static ACCOUNT: Pattern = Pattern::new(&[
    r"\b(?:account|organi[sz]ation|plan|tier|key|trial|budget|wait|later|(?:retry|again) (?:after|in)|resets?|tokens per request)\b",
]);
/// The error is about a field or value of the request, and may repeat it.
pub static ECHO: Pattern = Pattern::new(&[
    r"\b(?:unknown|unrecogni[sz]ed|unexpected|unsupported|undefined|extra|extraneous|additional) (?:request |keyword )?(?:field|name|param|arg|key|propert|variant|value|input|role|model|tool|option)",
    r"\bnot (?:permitted|a valid|one of)\b|\bmust be one of\b|\bdoes not exist\b|\bno such\b|\bis unsupported\b",
    r"\binvalid (?:model|role|enum|tool|beta)\b|\bmodel\b…\bnot found\b|\binvalid value:|\bsupported values\b",
]);
pub static OTHER_LIMIT: Pattern = Pattern::new(&[
    r"\b(?:string|array|list)\b|\b(?:name|description|id|url|uri|schema|metadata|stop|header|pattern|cache)\b…(?:too long|exceed|length)",
    r"\blength of (?:the )?(?:\w+ )?(?:name|description|id|url)\b|\b(?:messages|input|contents|tools)(?:\[#\]|\.#)",
    r"(?:\btoo many|\bnumber of|#) (?:input )?(?:tools|functions|messages|items|elements|turns|blocks)\b|\bmessages? count\b",
    r"\b(?:pixels?|dimensions?|resolution|duration|seconds|minutes)\b",
    r"\binput (?:audio|image|video|file)\b|(?:^|[.:]) ?(?:the )?system (?:prompt|message|instructions?) (?:is|exceeds|length|must)",
]);
/// Limits that are never the window, though a gateway may label them so.
pub static NOT_THE_WINDOW: Pattern = Pattern::new(&[
    r"embed|rerank|\b(?:physical|per|your|submitted) batch\b",
    r"\b(?:string|array) (?:too long|above maximum)|\bnum ctx[ (]+#\)? (?:exceeds|is)",
]);
pub static ADVICE: Pattern =
    Pattern::new(&[r"\b(?:reduce|shorten|split|decrease|lower|try|provide)\b[ -\-/-~]*"]);
pub static OUTPUT: Pattern = Pattern::new(&[
    r"\boutputcap\b|\bmaximum (?:output|tokens you)\b",
    r"\b(?:output|completion|response|generat\w+|new|thinking|reasoning|budget) (?:tokens?|length|limit|budget|exceeds|is too|too)\b",
]);
/// The input as a quantity, which tells an overflow from an output cap that is too high.
pub static WITH_INPUT: Pattern =
    Pattern::new(&[r"\b(?:prompts?|inputs?|messages|conversation|total|remaining)\b"]);
/// A passing fault, or a guess at its cause.
pub static GUESS: Pattern = Pattern::new(&[
    r"\b(?:may|might|maybe|perhaps|possibly|could be|whether|deadline|timeout|timed out|memory)\b|^ ?if\b",
]);

pub static IMAGES: Pattern = Pattern::new(&[
    r"\btoo (?:many|much) (?:\w+ )?(?:images|documents|pages|files|media|attachments)\b",
    r"\b(?:at most|maximum(?: of)?|up to|more than|limit of|only|exceeds?) # (?:\w+ )?(?:images?|documents?|pages)\b",
    r"\b(?:num(?:ber)? of (?:\w+ )?(?:images?|documents|pages)|(?:image|page|document) count|# (?:images|pages))\b…(?:exceed|too many|more than|maximum|limit|up to)",
    r"exceed…\b(?:number of (?:\w+ )?(?:images|documents|pages)|(?:image|page) count|(?:images|data-uri) per)\b",
]);
pub static OF_ONE_IMAGE: Pattern = Pattern::new(&[r"\b(?:pixels?|dimensions?|resolution|bytes|[kmg]i?b)\b"]);
pub static BODY: Pattern = Pattern::new(&[
    r"\b(?:body|payload|entity|content-length)\b|\b(?:request|total \w+) size\b|\brequest (?:is )?too (?:large|big)\b",
    r"\b(?:request|input|prompt|messages)\b…\b(?:bytes|[kmg]i?b)\b",
]);
pub static ONE_FILE: Pattern = Pattern::new(&[
    r"\b(?:image|file|pdf|document|audio|video)\b…(?:exceed|too (?:large|big)|larger than)|\bper (?:image|file|data-uri)\b",
]);
pub static WHOLE: Pattern = Pattern::new(&[r"\btotal\b|\brequest (?:body|payload|size|entity)\b"]);
