//! What an error says is too much. An overflow sets the input against a limit, in tokens or length.

use super::{kind::Failure, numbers::Numbers, plain::plain, vocabulary::*};

pub fn judge(status: u16, statements: &[String]) -> Option<Failure> {
    let statements: Vec<String> = statements.iter().map(|statement| plain(statement)).collect();
    let all = statements.join(" . ");
    if ECHO.is_in(&all) {
        return None;
    }
    if all.contains("block is bound to a different conversation") {
        return Some(Failure::BoundThinking);
    }
    let numbers = Numbers::of(&all);
    let has_quota = QUOTA.is_in(&all);
    // A gateway may call anything a rate limit, so a quota's words are final only in the message itself.
    let says = |test: &dyn Fn(&str, &str) -> bool| {
        let mut of_request = statements.iter().filter(|statement| !QUOTA.is_in(statement));
        of_request.any(|statement| statement.split(". ").any(|sentence| test(sentence, statement)))
    };

    if !has_quota && says(&|sentence, _| is_too_many_images(sentence)) {
        return Some(Failure::TooManyImages { max: numbers.limit() });
    }
    let is_one_file = ONE_FILE.is_in(&all) && !WHOLE.is_in(&all);
    let too_large = (!has_quota && !is_one_file && !TOKENS.is_in(&all) && !WINDOW.is_in(&all))
        .then(|| Failure::TooLarge { max_bytes: numbers.limit_in_bytes() });
    if too_large.is_some() && says(&|sentence, _| is_too_large(sentence)) {
        return too_large;
    }
    let evidence = Evidence {
        numbers_exceed: numbers.show_excess(),
        quota: has_quota || ACCOUNT.is_in(&all),
        throttled: status == 429,
        other_limit: OTHER_LIMIT.is_in(&all),
    };
    let facts = ADVICE.replace(&all, "");
    let is_output_cap = OUTPUT.is_in(&facts) && !WITH_INPUT.is_in(&facts);
    let may_overflow = !NOT_THE_WINDOW.is_in(&all) && (!is_output_cap || NEGATIVE_CAP.is_in(&all));
    if may_overflow && says(&|sentence, statement| is_overflow(sentence, statement, evidence)) {
        return Some(Failure::Overflow(numbers.overflow()));
    }
    too_large.filter(|_| status == 413)
}

fn is_too_many_images(sentence: &str) -> bool {
    IMAGES.is_in(sentence) && !TOKENS.is_in(sentence) && !OF_ONE_IMAGE.is_in(sentence)
}

fn is_too_large(sentence: &str) -> bool {
    // Gateways put "body" before the error that they quote.
    let is_length = sentence.contains("too long") && !sentence.contains("body too long");
    BODY.is_in(sentence) && EXCESS.is_in(sentence) && !OTHER_LIMIT.is_in(sentence) && !is_length
}

/// What the whole error holds for or against one of its sentences.
#[derive(Clone, Copy)]
struct Evidence {
    numbers_exceed: bool,
    quota: bool,
    throttled: bool,
    other_limit: bool,
}

/// The less exactly a sentence names the window, the less doubt it survives.
fn is_overflow(sentence: &str, statement: &str, evidence: Evidence) -> bool {
    let (window, input) = (WINDOW.is_in(sentence), INPUT.is_in(sentence));
    if IMPLIED.is_in(sentence) || NEGATIVE_CAP.is_in(sentence) {
        return window || !evidence.quota;
    }
    let has_excess = EXCESS.is_in(sentence) || (evidence.numbers_exceed && (window || input));
    if !has_excess || GUESS.is_in(sentence) {
        false
    } else if window {
        true
    } else if evidence.other_limit {
        false
    } else if input {
        let is_of_model = OF_THE_MODEL.is_in(sentence) && !ACCOUNT.is_in(sentence);
        MEASURE.is_in(sentence) && (!evidence.quota || is_of_model || sentence.contains("too long"))
    } else {
        let in_tokens = TOKENS.is_in(if BODY.is_in(sentence) { statement } else { sentence });
        let is_of_size = OF_THE_MODEL.is_in(statement) || INPUT.is_in(statement);
        in_tokens && !evidence.quota && (is_of_size || !evidence.throttled)
    }
}
