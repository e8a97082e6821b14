//! Having a model write the notes of a summary. No call is retried.

use http_body_util::BodyExt;
use tokio::time::timeout;

use super::{course::Course, now, side_call, watch::EventReader};
use crate::{
    api::{
        Answer, Prompt, Usage,
        events::Framing,
        failure::{self, Failure},
    },
    compact::{Rewrite, SummaryPrompts},
    models::{Output, Window},
    policy::{Cause, Learned, Limit},
    proxy::offload::offload,
    state::{Keys, Lineage, Record},
    transcript::{Fingerprint, Position},
};

/// Reasoning counts against the cap, so it is far above the length that the notes are to have.
const MAX_OUTPUT: u64 = 16_000;
/// Every model allows this much.
const SAFE_OUTPUT: u64 = 4_096;
/// No notes that keep to the cap are this long. It bounds a stream that never ends.
const MAX_NOTES_BYTES: usize = 4 << 20;
/// Hardly a summariser takes less, and smaller pieces leave no room beside the notes.
const SMALLEST_HALVED: u64 = 6_000;
const THINK: &str = "<think>";
const RAN_ON: &str = "\n[... the notes ran on, and Plimsoll ended them here]";

struct Summariser<'a> {
    course: &'a Course,
    model: &'a str,
    route: Fingerprint,
    limit: Limit,
    output_cap: u64,
}

/// Notes on all that lies before `cut`, folding in those of `base`'s summary.
pub async fn write_notes(course: &Course, base: &Rewrite, cut: Position) -> Result<String, Cause> {
    let summariser = Summariser::new(course).await;
    let Window { tokens, output } = summariser.limit.window;
    let max_input = tokens - if output == Output::Separate { 0 } else { summariser.output_cap };
    // An overflow may have stated no limit, so each failure in a row halves the pieces.
    let breaker = course.lineage.control.breaker;
    let halvings = if breaker.last_failure == Some(Cause::NoRoom) { breaker.failures } else { 0 };
    let max_input = max_input.checked_shr(halvings).unwrap_or(0).max(max_input.min(SMALLEST_HALVED));
    let (owned, base) = (course.clone(), base.checkpoint.clone());
    let mut prompts = offload(move || owned.ladder(now()).summary_prompts(&base, cut, max_input)).await;
    loop {
        let piece;
        (piece, prompts) = offload(move || (prompts.next_prompt(), prompts)).await;
        let piece = piece.ok_or(Cause::NoRoom)?;
        let answer = timeout(course.job.compaction.timeout, summariser.ask(&prompts, &piece)).await;
        prompts.notes = answer.unwrap_or(Err(Cause::Timeout))?;
        if prompts.is_done() {
            return Ok(prompts.notes);
        }
    }
}

impl<'a> Summariser<'a> {
    async fn new(course: &'a Course) -> Self {
        let (job, now) = (&course.job, now());
        let model = job.compaction.model.as_deref().unwrap_or(&job.model.name);
        let (limits, route) = (job.call.known_limits(model), job.route(model));
        let mut limit = course.limit_or_none(now);
        let mut accepted = job.options.output_cap;
        if model != &*job.model.name {
            let keys = Keys { route, signalable: false, ..job.keys };
            let stated =
                Lineage::new(job.app.state.recall(&[], keys, now).await, &job.transcript, keys).stated;
            let known = stated
                .and_then(|stated| stated.trusted(now))
                .or_else(|| limits.configured(None))
                .or_else(|| limits.fallback(None, false));
            (limit, accepted) = (known.unwrap_or(limit), None);
        }
        let allowed = limits
            .listed
            .and_then(|known| known.max_output)
            .unwrap_or(accepted.unwrap_or(0).max(SAFE_OUTPUT));
        Self { course, model, route, limit, output_cap: allowed.min(MAX_OUTPUT).min(limit.window.tokens / 4) }
    }

    async fn ask(&self, prompts: &SummaryPrompts, text: &str) -> Result<String, Cause> {
        let (job, instructions) = (&self.course.job, &prompts.instructions);
        let (call, dialect) = (&job.call, job.call.endpoint.api.dialect());
        let prompt = Prompt { model: self.model, instructions, text, output_cap: self.output_cap };
        let body = dialect.prompt_body(&prompt, &call.endpoint, &job.transcript.fields()).to_string();
        let path = call.endpoint.streaming_path(call.target.path(), self.model);
        let request =
            side_call::request(call, "summary", &path, Some(body.into()), true).ok_or(Cause::Connection)?;
        let (head, mut body) = call.upstream.send(request).await.map_err(|_| Cause::Connection)?.into_parts();

        let status = head.status.as_u16();
        let framing = EventReader::framing(&head).unwrap_or(Framing::Lines);
        let mut reader = EventReader::new(&head, framing).ok_or(Cause::Status(status))?;
        let (mut answer, mut usage, mut failed) = (Answer::default(), Usage::default(), None);
        // An event that adds to the notes carries at least one token, so this needs no tokenizer.
        let (mut is_last, mut tokens_left) = (false, prompts.longest_notes);
        while !is_last && tokens_left > 0 && answer.text.len() <= MAX_NOTES_BYTES {
            let frame = body.frame().await.transpose().map_err(|_| Cause::Connection)?;
            is_last = frame.is_none();
            let chunk = frame.and_then(|frame| frame.into_data().ok()).unwrap_or_default();
            let mut read = |event: &[u8]| {
                failed = failed.or_else(|| failure::recognise(status, event));
                dialect.read_usage(event, &mut usage);
                if tokens_left > 0 {
                    let before = answer.text.len();
                    dialect.read_answer(&crate::api::json::parse(event).unwrap_or_default(), &mut answer);
                    tokens_left -=
                        u64::from(answer.text.len() > before && !answer.text.trim_start().starts_with(THINK));
                }
            };
            reader.push(&chunk, is_last, &mut read).ok_or(Cause::CutOff)?;
        }
        self.note_spending(usage.credible(), &prompt, &answer, head.status.is_success() && failed.is_none());

        if let Some(Failure::Overflow(overflow)) = failed {
            let stated = Limit::stated(overflow, Some(self.limit)).map(|limit| Learned::new(limit, now()));
            job.app.state.write(
                stated.map(|limit| (self.route, Record::Limit(Box::new(limit)))).into_iter().collect(),
                now(),
            );
            return Err(Cause::NoRoom);
        }
        match (without_thinking(&answer.text), answer.whole) {
            _ if !head.status.is_success() => Err(Cause::Status(status)),
            ("", whole) if whole == Some(true) || tokens_left == 0 => Err(Cause::Blank),
            (notes, _) if tokens_left == 0 => Ok(format!("{notes}{RAN_ON}")),
            (notes, Some(true)) if is_last => Ok(notes.to_owned()),
            _ => Err(Cause::CutOff),
        }
    }

    /// Our own count stands in where a stream reports none.
    fn note_spending(&self, usage: Usage, prompt: &Prompt, answer: &Answer, is_billed: bool) {
        let job = &self.course.job;
        let (spent, counter) = (&job.app.metrics.spent_tokens, &job.transcript.reader.counter);
        if is_billed {
            spent.with_label_values(&["input"]).inc_by(
                usage.input.unwrap_or_else(|| counter.text(prompt.instructions) + counter.text(prompt.text)),
            );
            spent.with_label_values(&["output"]).inc_by(if usage.output > 0 {
                usage.output
            } else {
                counter.text(&answer.text)
            });
        }
    }
}

/// Open-weight servers may leave a model's reasoning in its answer.
fn without_thinking(answer: &str) -> &str {
    let answer = answer.trim();
    let reasoned = answer.strip_prefix(THINK).and_then(|rest| rest.split_once("</think>"));
    reasoned.map_or(answer, |(_, rest)| rest.trim())
}
