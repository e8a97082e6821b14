//! What each number in an error stands for. A wrong limit makes us refuse requests, so a number that is
//! in doubt is left out.

use std::collections::BTreeMap;

use regex::Captures;

use super::{kind::Overflow, pattern::Pattern};
use crate::{Tokens, api::usage::MAX_REPORTED};

/// No model's window is smaller, so a smaller number is something else.
const MIN_LIMIT: u64 = 64;
/// The same for a limit on a body.
const MIN_BYTES: u64 = 10_000;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Input,
    Output,
    Limit,
    /// The size of something, which may include requested output.
    Size,
    Other,
}

/// Each group captures a number. The first rule that finds a number decides its role.
static RULES: [(Role, Pattern); 9] = [
    (Role::Other, Pattern::new(&[r"\b(?:by|code|status|minimum|at least|upper bound for)[ :=]+(#)"])),
    (
        Role::Input,
        Pattern::new(&[
            r"(#) \+ # (?:tokens )?>",
            r"# > # - (#)",
            r"\b(?:prompt|input) (?:length|tokens)[ :=(]+(#)(?: tokens)?\)? (?:is |has )?(?:exceed|longer|greater)",
        ]),
    ),
    (
        Role::Output,
        Pattern::new(&[
            r"# \+ (#) (?:tokens )?>|(#) > # - #",
            r"(#) (?:(?:output|completion|new) tokens|outputcap|(?:tokens )?(?:in|for) (?:the )?(?:completion|output))",
            r"\b(?:outputcap|requested output|(?:[+,(]|plus) ?(?:output|completion)(?: tokens| length)?)(?: is too large| of)?[ :=(]+(#)",
        ]),
    ),
    (
        Role::Size,
        Pattern::new(&[
            r"\b(?:(?:context|sequence) length|context size)(?: is| of)?[ :=(]+(#)(?: tokens)?\)?,? (?:which |is |has )*(?:exceeds|exceeding|exceeded (?:the|max|model)|(?:longer|greater|larger) than|too|above|over|beyond)",
            r"\bexceeded ?[:(] ?(#)",
            r"\b(?:context (?:length|window|size)|limit)[ :(]+(#) (?:tokens )?>",
            r"\b(?:current|actual|your|total) context (?:length|size)(?: is| of)?[ :=(]+(#)",
        ]),
    ),
    (
        Role::Limit,
        Pattern::new(&[
            r"\brange\b…\[\d, ?(#)\]|\bbetween [01] and (#)",
            concat!(
                r"(?:\b(?:maximum|limit|limited to|capacity|context (?:length|window|size)|ctx|up to|at most|only (?:handle|accept|support|process)s?|",
                r"exceed(?:s|ed|ing)?|(?:less|fewer|longer|greater|larger) than|(?:no|not|cannot have) more than)\b|<=?|>=?)",
                r"(?:[ :=(]|\b(?:of|is|only|the|or equal to|tokens?|length|context|input|prompt|sequence|seq|model|",
                r"allowed|supported|number|num|count|size|window|total|for|this|per|request|body|to|bytes|images|data-uri)\b)*(#)",
            ),
        ]),
    ),
    (
        Role::Input,
        Pattern::new(&[
            r"(#) (?:(?:inputs?|prompt) tokens|(?:tokens )?(?:in|from) (?:the|your) (?:messages|prompt|input))",
            r"\b(?:prompt|inputs?|messages)(?:[ :=(]|\b(?:tokens?|length|count|is|of|has|have|contains?|resulted in|too long)\b)*(#)",
            r"\brequest (?:contains |has |\()(#) tokens|\b(?:given|got)[ :=]+(#)",
        ]),
    ),
    (Role::Limit, Pattern::new(&[r"(#)[ -](?:tokens? )?(?:maximum|limit|context)\b"])),
    (
        Role::Size,
        Pattern::new(&[r"\b(?:requested|received|current|length|keep|total of)(?: is| about)?[ :=(]+(#)"]),
    ),
    (Role::Size, Pattern::new(&[r"(#) tokens"])),
];

static WITH_OUTPUT: Pattern = Pattern::new(&[
    r"\bmaximum context length is\b|# \+ #",
    r"(?:\+|\band|\bplus) (?:the |maximum |requested )*(?:outputcap|output|completion|prediction|new tokens)\b",
]);
static INEXACT: Pattern = Pattern::new(&[r"\b(?:at least|about|approx\w*|estimat\w*|characters|chars)\b"]);
static OTHER_UNIT: Pattern = Pattern::new(&[r"\b(?:characters?|chars|words|bytes|[kmg]i?b)\b"]);
/// llama.cpp keeps one place of its window for the answer.
static EXCLUSIVE: Pattern = Pattern::new(&[r"\bn ctx\b|\bavailable context size\b"]);
/// What is left of a window is no limit for other requests.
static REMAINDER: Pattern = Pattern::new(&[r"\b(?:remaining|left)\b"]);
static BYTE_UNIT: Pattern = Pattern::new(&[r"(#) ([kmg])(i?)b\b"]);

/// The numbers of a plain text, by their position in it.
pub struct Numbers<'a> {
    text: &'a str,
    found: BTreeMap<usize, (Role, u64)>,
}

impl<'a> Numbers<'a> {
    pub fn of(text: &'a str) -> Self {
        let mut found = BTreeMap::new();
        for (role, pattern) in &RULES {
            for captures in pattern.captures(text) {
                for number in captures.iter().skip(1).flatten() {
                    let value = number.as_str().parse().unwrap_or(u64::MAX);
                    found.entry(number.start()).or_insert((*role, value));
                }
            }
        }
        Self { text, found }
    }

    /// In ascending order, without repeats.
    fn all(&self, role: Role) -> Vec<u64> {
        let mut values: Vec<u64> =
            self.found.values().filter(|found| found.0 == role).map(|found| found.1).collect();
        values.sort_unstable();
        values.dedup();
        values
    }

    /// None if the text gives two that disagree.
    fn only(&self, role: Role) -> Option<u64> {
        <[u64; 1]>::try_from(self.all(role)).ok().map(|[value]| value)
    }

    pub fn limit(&self) -> Option<u64> {
        self.only(Role::Limit)
    }

    /// Whether the text sets a size against a limit that is smaller.
    pub fn show_excess(&self) -> bool {
        let size = [Role::Input, Role::Size].into_iter().flat_map(|role| self.all(role)).max();
        let total = size.map(|size| size.saturating_add(self.only(Role::Output).unwrap_or(0)));
        total.zip(self.all(Role::Limit).last()).is_some_and(|(total, limit)| total >= *limit)
    }

    /// A megabyte is taken as a million bytes, which errs on the side of a request that passes.
    pub fn limit_in_bytes(&self) -> Option<u64> {
        let scale = |unit: Captures| {
            let base: u64 = if unit[3].is_empty() { 1000 } else { 1024 };
            Some((unit.get_match().start(), base.pow("kmg".find(&unit[2])? as u32 + 1)))
        };
        let scales: BTreeMap<usize, u64> = BYTE_UNIT.captures(self.text).filter_map(scale).collect();
        let limits = self.found.iter().filter(|(_, found)| found.0 == Role::Limit);
        limits
            .filter_map(|(start, found)| found.1.checked_mul(*scales.get(start).unwrap_or(&1)))
            .min()
            .filter(|bytes| *bytes >= MIN_BYTES)
    }

    pub fn overflow(&self) -> Overflow {
        let (text, output) = (self.text, self.only(Role::Output));
        let with_output = output.is_some() || WITH_OUTPUT.is_in(text);
        let limit = match self.all(Role::Limit)[..] {
            _ if REMAINDER.is_in(text) => None,
            [limit] => Some(limit),
            [rest, window] if Some(window - rest) == output => Some(window),
            _ => None,
        };
        let has_other_unit = OTHER_UNIT.is_in(text);
        let limit = limit.filter(|limit| !has_other_unit || text.contains(&format!("{limit} tokens")));
        let input = self.only(Role::Input).filter(|_| !has_other_unit && !INEXACT.is_in(text));
        // A server that stops counting at the limit always reports one token too many.
        let total = input.zip(output).map(|(input, output)| input.saturating_add(output));
        let input = input
            .filter(|_| total.zip(limit).is_none_or(|(total, limit)| total.checked_sub(limit) != Some(1)));

        let fits = !with_output && input.zip(limit).is_some_and(|(input, limit)| input < limit);
        let credible = |number: Option<u64>, least| {
            let number = number.filter(|number| !fits && !self.may_be_code(*number)).map(Tokens);
            number.filter(|number| (Tokens(least)..=MAX_REPORTED).contains(number))
        };
        Overflow {
            input: credible(input, 2),
            limit: credible(limit, MIN_LIMIT).map(|limit| limit - Tokens(EXCLUSIVE.is_in(text).into())),
            with_output,
        }
    }

    /// Some providers end a message with its code in brackets.
    fn may_be_code(&self, number: u64) -> bool {
        let is_alone = self.found.values().all(|found| found.0 == Role::Other || found.1 == number);
        is_alone && !self.text.contains("token") && self.text.contains(&format!("({number})"))
    }
}
