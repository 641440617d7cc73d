//! The log of calls, and GitHub's bad days on demand.

use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::middleware::Next;
use axum::response::{Html, IntoResponse, Response};
use benchbot::internals::clock::{after, between};
use benchbot::internals::fake_github::refusal::Refusal;
use benchbot::internals::fake_github::{API, Hub};
use jiff::Timestamp;

use super::TestGitHub;

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    /// Answers with this status and changes nothing.
    Fail(u16),
    /// Makes the change, then answers 502.
    ApplyThenFail,
    /// Makes the change and never answers.
    ApplyThenHang,
    /// Waits so long by the stand-in's clock, and then answers as usual.
    Slow(Duration),
    /// Refuses this and every other API call for so long, with `x-ratelimit-reset`.
    PrimaryLimit(Duration),
    /// The same with `retry-after`.
    SecondaryLimit(Duration),
}

#[derive(Clone, Debug)]
pub struct Call {
    /// Such as `POST /repos/acme/widget/check-runs`, without the query.
    pub line: String,
    /// False for Git and web pages.
    pub api: bool,
    /// None until it is answered.
    pub status: Option<u16>,
    pub at: Timestamp,
}

#[derive(Default)]
pub struct Traffic {
    calls: Vec<Call>,
    traps: Vec<Trap>,
    /// The rate limit in force, and its end.
    limit: Option<(Fault, Timestamp)>,
    observer: Option<Arc<Observer>>,
}

type Observer = dyn Fn(&Call) -> ControlFlow<()> + Send + Sync;

struct Trap {
    lines: globset::GlobMatcher,
    fault: Fault,
    times: usize,
}

impl TestGitHub {
    /// The next `times` calls whose line matches a glob such as `POST */comments` meet `fault`.
    pub fn inject(&self, glob: &str, fault: Fault, times: usize) {
        let lines = globset::Glob::new(glob).expect("not a glob").compile_matcher();
        self.traffic.lock().unwrap().traps.push(Trap { lines, fault, times });
    }

    /// Shows `observer` each call twice: before it is applied, with no status, and before its answer
    /// leaves. `Break` ends the call there with a 502.
    pub fn observe(&self, observer: impl Fn(&Call) -> ControlFlow<()> + Send + Sync + 'static) {
        self.traffic.lock().unwrap().observer = Some(Arc::new(observer));
    }

    /// Withdraws every injected fault.
    pub fn heal(&self) {
        let traffic = &mut self.traffic.lock().unwrap();
        traffic.traps.clear();
        traffic.limit = None;
    }

    /// Every request so far, oldest first.
    pub fn calls(&self) -> Vec<Call> {
        self.traffic.lock().unwrap().calls.clone()
    }
}

impl Traffic {
    /// Logs the call and says where, and which fault it meets. A limit has the time left in it.
    fn arrive(&mut self, call: Call) -> (usize, Option<Fault>) {
        let fault = match self.limit.filter(|(_, end)| call.api && call.at < *end) {
            Some((Fault::PrimaryLimit(_), end)) => Some(Fault::PrimaryLimit(between(call.at, end))),
            Some((_, end)) => Some(Fault::SecondaryLimit(between(call.at, end))),
            None => self.spring(&call),
        };
        self.calls.push(call);
        (self.calls.len() - 1, fault)
    }

    fn spring(&mut self, call: &Call) -> Option<Fault> {
        let mut traps = self.traps.iter_mut();
        let trap = traps.find(|trap| trap.times > 0 && trap.lines.is_match(&call.line))?;
        trap.times -= 1;
        if let Fault::PrimaryLimit(span) | Fault::SecondaryLimit(span) = trap.fault {
            self.limit = Some((trap.fault, after(call.at, span)));
        }
        Some(trap.fault)
    }
}

pub async fn intercept(
    State((hub, traffic)): State<(Arc<Hub>, Arc<Mutex<Traffic>>)>,
    request: Request,
    next: Next,
) -> Response {
    let path = request.uri().path();
    let mut call = Call {
        line: format!("{} {}", request.method(), path.trim_start_matches(API)),
        api: path.starts_with(API),
        status: None,
        at: hub.state().now(),
    };
    let observer = traffic.lock().unwrap().observer.clone();
    let stopped = |call: &Call| observer.as_ref().is_some_and(|see| see(call).is_break());
    if stopped(&call) {
        return failure(502);
    }
    let arrived = hub.state().clock.now();
    let (index, fault) = traffic.lock().unwrap().arrive(call.clone());
    if let Some(Fault::Slow(span)) = fault {
        let waited = hub.state().clock.sleep_until(after(arrived, span));
        waited.await;
    }
    let response = answer(&call, fault, request, next).await;
    call.status = Some(response.status().as_u16());
    traffic.lock().unwrap().calls[index].status = call.status;

    if stopped(&call) { failure(502) } else { response }
}

async fn answer(call: &Call, fault: Option<Fault>, request: Request, next: Next) -> Response {
    match fault {
        None | Some(Fault::Slow(_)) => next.run(request).await,
        Some(Fault::Fail(status)) => failure(status),
        Some(Fault::ApplyThenFail) => {
            next.run(request).await;
            failure(502)
        }
        Some(Fault::ApplyThenHang) => {
            next.run(request).await;
            std::future::pending().await
        }
        Some(Fault::PrimaryLimit(span)) => {
            let reset = after(call.at, span).as_second().to_string();
            let headers = [("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", &reset)];
            (headers, Refusal::forbidden("API rate limit exceeded for installation"))
                .into_response()
        }
        Some(Fault::SecondaryLimit(span)) => {
            let headers = [("retry-after", span.as_secs().to_string())];
            (headers, Refusal::forbidden("You have exceeded a secondary rate limit"))
                .into_response()
        }
    }
}

/// A 5xx comes from a proxy in front of the API, and so is not JSON.
fn failure(status: u16) -> Response {
    let status = StatusCode::from_u16(status).expect("not an HTTP status");
    if status.is_server_error() {
        return (status, Html("<h1>Server Error</h1>")).into_response();
    }
    Refusal(status, status.canonical_reason().unwrap_or("Error").into()).into_response()
}
