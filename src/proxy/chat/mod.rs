//! The life of a chat request.

mod answer;
mod attempt;
mod course;
mod discovery;
mod doubt;
mod job;
mod learner;
mod outgoing;
mod profile;
mod rate;
mod report;
mod series;
mod services;
mod side_call;
mod signal;
mod summarise;
mod watch;

use std::{sync::Arc, time::Instant};

use http::Response;
use http_body_util::BodyExt;

pub use profile::Profiles;
pub use services::{Services, now, render_metrics, upkeep};

use self::{course::Course, job::Job, learner::Learner, outgoing::Outgoing, watch::Watched};
use super::{App, Body, RequestHead, respond, upload::Upload, upstream::UpstreamError};
use crate::{
    api::{Api, Purpose, Reason, failure::Failure},
    policy::{Denial, Mode},
};

pub async fn handle(app: Arc<App>, call: RequestHead, upload: Upload) -> Response<Body> {
    let job = match Job::read(app, call, upload).await {
        Ok(job) => job,
        Err(response) => return response,
    };
    let mut course = Course::begin(job.clone()).await;
    if job.call.endpoint.purpose == Purpose::Count {
        let request = job.request(course.reapplied().await);
        return Box::pin(job::relay(&job.app, &job.call, request)).await;
    }

    // The provider's errors so far, the latest with its response. Each kind earns one retry.
    let mut failed: Vec<Failure> = Vec::new();
    let mut last: Option<(Response<Box<Watched>>, Outgoing)> = None;
    loop {
        let plan = course.plan().await;
        let outgoing = match course.outgoing(&plan) {
            Ok(outgoing) => outgoing,
            // The provider has said it better, unless its wording would send the client into a loop.
            Err(Denial::Refuse { reason: Reason::TooLong, is_final: false })
                if let Some((response, sent)) = last =>
            {
                return course.relay(response, &sent);
            }
            Err(denial) => return Box::pin(course.turn_away(&plan, denial)).await,
        };
        match last.take() {
            Some((response, sent)) if failed.len() > 2 || sent.is_same(&outgoing) || is_repeat(&failed) => {
                // Relayed, an overflow would make the client compact, and no cap would count that.
                if job.compacts_when_refused() && matches!(failed.last(), Some(Failure::Overflow(_))) {
                    let plan = course.refusal_plan(&plan.current);
                    return Box::pin(course.turn_away(&plan, plan.denial())).await;
                }
                return course.relay(response, &sent);
            }
            Some((response, _)) => response.into_body().retried(),
            None => {
                if let Err(limited) = job.app.chat.rates.check(&job, outgoing.rewrite.tokens()) {
                    return course.limited(&outgoing, limited);
                }
            }
        }
        course.commit(&plan, &outgoing).await;
        course.note_own_time();

        let response = match send(&course, &outgoing).await {
            Ok(response) => response,
            Err(response) => return course.finish(response, &outgoing),
        };
        let failure = response.body().failure().filter(|_| job.mode != Mode::Observe);
        match failure {
            Some((failure, lessons)) if Box::pin(course.recover(failure, lessons)).await => {
                failed.push(failure);
                last = Some((response, outgoing));
            }
            _ => return course.relay(response, &outgoing),
        }
    }
}

fn is_repeat(failed: &[Failure]) -> bool {
    matches!(failed, [first, second] if std::mem::discriminant(first) == std::mem::discriminant(second))
}

/// Sends the request, and reads as much of the response as may show an error that we can mend.
async fn send(course: &Course, outgoing: &Outgoing) -> Result<Response<Box<Watched>>, Response<Body>> {
    let (job, started) = (&course.job, Instant::now());
    let (upstream, api) = (&job.call.upstream, job.call.endpoint.api);
    let sent = upstream.send(job.request(outgoing.body(job))).await;
    let refuse = |error: UpstreamError| respond::refuse(&job.app, api, &error.into());
    let (head, body) = sent.map_err(refuse)?.into_parts();
    report::note_response(job, head.status, started);
    // Responses reports an overflow inside a stream that has begun with status 200.
    let can_compact = job.mode.rewrites() && job.rewritable && job.transcript.answered_since(0);
    let may_retry = api == Api::Responses && (can_compact || job.compacts_when_refused());
    // Boxed, because it is large and moves often.
    let mut watched =
        Box::new(Watched::new(&head, body, Learner::new(course, outgoing, head.status), may_retry));
    if watched.is_holding() {
        Box::pin(watched.hold()).await.map_err(refuse)?;
    }
    Ok(Response::from_parts(head, watched))
}

impl Course {
    fn relay(&self, response: Response<Box<Watched>>, sent: &Outgoing) -> Response<Body> {
        self.finish(response.map(BodyExt::boxed_unsync), sent)
    }
}
