//! Reduces a statement to lower-case English words and whole numbers, so that one grammar reads all.

use regex::{Captures, regex};

use super::pattern::Pattern;

/// Chinese terms, and the words that the grammar knows for them. The first that matches is taken.
const GLOSSARY: &[(&str, &str)] = &[
    ("每分钟|每秒|每小时|每天|每日|每月|当日|今日|频率|频繁|速率|限流|限速|流控|并发", "rate limit"),
    ("余额|额度|配额|欠费|充值|限额|用量", "quota"),
    ("未知参数|未知字段|不支持的参数|无法识别|不存在", "unknown field"),
    ("超时", "timeout"),
    ("稍后", "later"),
    ("可能", "might"),
    ("向量", "embedding"),
    ("名称|描述", "tool name"),
    ("消息数量|消息条数|消息数|轮数|工具数量", "number of messages"),
    ("图片数量|图像数量|图片张数|图片数|文件数量|页数", "number of images"),
    ("张图片|张图像|张图|张", "images"),
    ("图片|图像", "image"),
    ("文件", "file"),
    ("请求体|请求大小", "request body"),
    ("字节", "bytes"),
    ("字符", "characters"),
    ("上下文长度|上下文窗口|上下文限制|上下文大小", "context length"),
    ("上下文", "context"),
    ("输入|提示词", "input"),
    ("对话|会话|历史", "conversation"),
    ("消息", "messages"),
    ("输出|生成", "output"),
    ("之和|总和|加上", "plus"),
    ("令牌|词元", "tokens"),
    ("数量", "count"),
    ("长度", "length"),
    ("模型", "model"),
    ("请求", "request"),
    ("当前|实际", "current"),
    ("超长|过长|太长", "too long"),
    ("过大|太大", "too large"),
    ("过多|太多", "too many"),
    ("不能超过|不得超过|不可超过|不能大于", "cannot exceed"),
    ("超限", "exceeds limit"),
    ("超过|超出|大于|溢出", "exceeds"),
    ("最多", "at most"),
    ("最大", "maximum"),
    ("上限|限制", "limit"),
    ("缩短|减少|精简", "reduce"),
    ("大约|约|预估|估计", "about"),
    ("。|！", ". "),
    ("，|；", ","),
    ("（", "("),
    ("）", ")"),
];

/// Links, tags, ids, lower bounds and stock phrases, whose words would mislead.
static NOISE: Pattern = Pattern::new(&[
    r"https?://[!-~]*[\w/]",
    r"</?\w+>",
    r"\b(?:request|trace)[ _-]?id[ :=]{1,3}[\w-]+",
    r"\b(?:took|taking|takes) too long\b|\b(?:must|should) be (?:(?:greater|longer|larger|more) than|>)",
    r"\w*fallbacks\b",
    r"\binput validation\b|\b(?:invalid|malformed) input\b|\binput should\b",
    // What follows is the guidance in one of our own refusals.
    r"\bplimsoll: [ -~]*",
]);
static OUTPUT_CAP: Pattern = Pattern::new(&[
    r"\bmax_?(?:new_?|completion_?|output_?|gen_?)?tokens(?:_to_sample)?\b|\bnum_predict\b|\bmax_gen_len\b",
]);
static CAMEL_CASE: Pattern = Pattern::new(&["([a-z])([A-Z][a-z])"]);
static UNIT: Pattern = Pattern::new(&[r"\b(\d+)(tokens?|bytes|[kmg]i?b|b)\b"]);
/// Names of models, versions, addresses and rounded numbers, whose digits are no counts.
static NOT_A_COUNT: Pattern =
    Pattern::new(&[r"\b[a-z]+-\d[\w.-]*\w|\b\d+(?:\.\d+)+\w*|\b[a-z]+\d\w*|\b\d+[a-z]\w*"]);
static SYNONYMS: [(Pattern, &str); 4] = [
    (Pattern::new(&[r"\bposition embeddings\b"]), "context length"),
    (Pattern::new(&[r"\blen\b"]), "length"),
    (Pattern::new(&[r"\bmax\b\.?"]), "maximum"),
    (Pattern::new(&[r"\s+"]), " "),
];

pub fn plain(statement: &str) -> String {
    // LiteLLM names its exception after the status, whatever the error is.
    let text = translate(&unquote(statement)).replace("RateLimitError", "").replace("&gt;", ">");
    let text = CAMEL_CASE.replace(&text, "${1}_$2").to_ascii_lowercase().replace('\n', " . ");
    let text = OUTPUT_CAP.replace(&NOISE.replace(&text, " "), "outputcap");
    let text = regex!(r"(?-u)\b\d{1,3}(?:,\d{3})+\b")
        .replace_all(&text, |found: &Captures| found[0].replace(',', ""));
    let text = text.replace("'s ", " ").replace(['\'', '"', '`'], "").replace('_', " ");
    let text = NOT_A_COUNT.replace(&UNIT.replace(&text, "$1 $2"), "x");
    SYNONYMS.iter().fold(text, |text, (words, word)| words.replace(&text, word))
}

/// Errors quote bad values, and the words in those are the caller's. A quotation stays if it is a single
/// name, or is introduced as another server's error.
fn unquote(statement: &str) -> String {
    let quotation = regex!(r#"(^|[\s(\[=:]b?)("[^"]*(?:"|$)|'(?:[^']|\b'\b)*(?:'|$)|`[^`]*`|“[^”]*”)"#);
    let introduction = regex!(
        r"(?i-u)(?:^|error|exception|message|msg|returned|said|response|detail|reason|body|failed|upstream|provider|\d{3})[ [:punct:]]*b?$"
    );
    let kept = quotation.replace_all(statement, |found: &Captures| {
        let before = found.get(2).and_then(|quoted| statement.get(..quoted.start())).unwrap_or_default();
        let is_name = found[2].is_ascii()
            && !found[2].contains(' ')
            && !regex!("(?i-u)exceed|too_|overflow").is_match(&found[2]);
        if is_name || introduction.is_match(before) { found[0].to_owned() } else { found[1].to_owned() }
    });
    kept.into_owned()
}

fn translate(mut text: &str) -> String {
    let mut english = String::new();
    while let Some(next) = text.chars().next() {
        let terms = GLOSSARY.iter().flat_map(|(terms, word)| terms.split('|').map(move |term| (term, word)));
        let known = terms.take_while(|_| !next.is_ascii()).find(|(term, _)| text.starts_with(term));
        match known {
            Some((_, word)) => english.extend([" ", word, " "]),
            None => english.push(if next.is_ascii() { next } else { ' ' }),
        }
        text = text.get(known.map_or(next.len_utf8(), |(term, _)| term.len())..).unwrap_or_default();
    }
    english
}
