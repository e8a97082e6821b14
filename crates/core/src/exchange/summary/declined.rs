//! Recognising an answer that declines the task, although it ends normally.
//!
//! Notes need have no headings and may be in any language, so only an answer's opening can count against it.

use std::sync::LazyLock;

use regex::Regex;

/// An answer of more characters than this has more in it than an apology.
const LONGEST_APOLOGY: usize = 600;

const APOLOGY: &str = r"(?xi)^\W*(?:
    (?:i(?:'m|\ am)\ (?:\w+\ )?)?sorry(?:\ ?[,.!—–]|\ (?:but|i|for|about)\b|$) | i\ apologi[sz]e | (?:my\ )?apologies\b
  | i(?:'m|\ am)\ afraid | as\ an\ ai\b | unfortunately,?\ i\b
  | lo\ siento | lo\ lamento | (?:je\ suis\ )?désolée?\b | (?:es\ )?tut\ mir\ leid | entschuldigung[,.!] | mi\ dispiace
  | desculpe | sinto\ muito | het\ spijt\ me | przepraszam | üzgünüm | (?:mohon\ )?maaf\b | xin\ lỗi
  | извините | простите | к\ сожалению,?\ я | вибачте | (?:很|非常)?抱歉 | 对不起 | 對不起 | 申し訳 | すみません
  | 죄송 | عذر | آسف | क्षमा\ करें | मुझे\ खेद
)";

/// It must name the task as what cannot be done, since notes may well say "I cannot reproduce the bug".
const REFUSAL: &str = r"(?xi)^\W*(?:[^.\n:\x22“«`]{0,60}[,.!]\ (?:but\ )?)?(?:
    i(?:\ can(?:no|')t|\ can\ not|\ won't|\ will\ not|(?:'m|\ am)\ (?:unable|not\ able|not\ going)\ to)
        \ (?:be\ able\ to\ )?(?:help|assist|comply|fulfil+|summari[sz]e|do\ (?:that|this)
            |(?:provide|write|create|produce|give|generate|continue|complete|process)\ (?:\w+\ ){0,3}
                (?:summary|notes|request|conversation|that\.))
  | i\ (?:must|have\ to)\ (?:respectfully\ )?(?:decline|refuse)
  | i\ (?:don't|do\ not)\ see\ (?:any|a|the)\ (?:history|conversation|record)\b
  | there\ is\ (?:nothing|no\ \w+)\ to\ summari[sz]e
  | no\ puedo\ (?:ayudar|resumir|cumplir) | je\ ne\ peux\ pas\ (?:vous\ |t')?(?:aider|résumer)
  | ich\ kann\ (?:\w+\ ){0,4}nicht\ (?:helfen|zusammenfassen) | não\ posso\ (?:ajudar|resumir)
  | non\ posso\ (?:aiutar|riassumere) | я\ не\ могу\ (?:помочь|выполнить\ этот) | 我(?:无法|不能)(?:帮|协助|提供|满足|总结)
)";

const HEADING: &str = r"(?im)^[\W\d]*(?:goal|decisions|state of the work|errors|next steps?)[*_ ]*(?::|$)";

static PATTERNS: LazyLock<Option<[Regex; 3]>> =
    LazyLock::new(|| Some([Regex::new(APOLOGY).ok()?, Regex::new(REFUSAL).ok()?, Regex::new(HEADING).ok()?]));

pub fn declines(answer: &str) -> bool {
    let Some([apology, refusal, heading]) = &*PATTERNS else { return false };
    let opening: String = answer.chars().take(LONGEST_APOLOGY).collect();
    let is_short = opening.len() == answer.len();
    let opening = opening.replace('’', "'");
    (refusal.is_match(&opening) || (is_short && apology.is_match(&opening))) && !heading.is_match(answer)
}

/// Whether the first line is one of the headings that the summariser is asked for.
pub fn opens_with_heading(answer: &str) -> bool {
    let first = answer.trim_start().lines().next().unwrap_or_default();
    PATTERNS.as_ref().is_some_and(|[.., heading]| heading.is_match(first))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn apologies_and_refusals_decline() {
        for answer in [
            "I'm sorry, but I can't assist with that request.",
            "I’m really sorry, something went wrong.",
            "Sorry.",
            "I apologize for the confusion. What would you like me to do?",
            "I can't help with that.",
            "Thanks for sharing this. I am unable to provide a summary of it.",
            "I don't see any conversation here.",
            "Lo siento, no puedo hacerlo.",
            "Ich kann dabei leider nicht helfen.",
            "抱歉，我无法完成这个请求。",
            "申し訳ありませんが、お手伝いできません。",
            &format!("I won't summarize this. {}", "It breaks a rule. ".repeat(60)),
        ] {
            assert!(declines(answer), "{answer}");
        }
    }

    #[test]
    fn notes_do_not_whatever_they_mention() {
        for notes in [
            "Some work was done, and more remains.",
            "The assistant said \"I'm sorry, I can't help with that\", and the user rephrased.",
            "The bot's reply was: I can't help with that. It should answer.",
            "I cannot reproduce the bug on main. Next, try the release build.",
            "Sorry page: the template is done.",
            "Sorry for the wait.\n\n**Goal:** fix the parser.",
            "目标：修复解析器。助手说了抱歉。",
        ] {
            assert!(!declines(notes), "{notes}");
        }
    }
}
