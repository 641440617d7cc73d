//! EC2's errors, sorted by what to do about them, and the retrying of those that pass.

use std::time::{Duration, Instant};

use aws_sdk_ec2::config::http::HttpResponse;
use aws_sdk_ec2::error::{DisplayErrorContext, ProvideErrorMetadata, SdkError};

use crate::rig::RigError;

const ATTEMPTS: u32 = 5;
const FIRST_PAUSE: Duration = Duration::from_millis(200);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// How long AWS says that something new may take to be known everywhere.
const SPREADING: Duration = Duration::from_mins(5);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// The call may or may not have had its effect.
    Unanswered,
    Throttled,
    /// Another zone may have some.
    NoCapacity,
    /// Another zone may do it, but this one never will.
    Unsupported,
    Quota,
    /// For something new, this may only mean not yet.
    NotFound,
    Duplicate,
    InUse,
    /// What a dry run gives where the call would have worked.
    WouldWork,
    /// The operator's settings or permissions are wrong.
    Refused,
}

/// It leaves out AWS's message, which may name the account, and goes to the server's log.
#[derive(Debug, thiserror::Error)]
#[error("EC2's {action} failed with {code}")]
pub struct AwsError {
    action: &'static str,
    code: String,
    pub kind: Kind,
}

fn kind(code: &str, server_error: bool) -> Kind {
    match code {
        "InsufficientInstanceCapacity"
        | "InsufficientCapacity"
        | "InsufficientFreeAddressesInSubnet" => Kind::NoCapacity,
        "Unsupported" => Kind::Unsupported,
        "RequestLimitExceeded" | "Throttling" => Kind::Throttled,
        "InvalidInstanceID.NotFound"
        | "InvalidGroup.NotFound"
        | "InvalidPlacementGroup.Unknown" => Kind::NotFound,
        "DependencyViolation" | "InvalidGroup.InUse" | "InvalidPlacementGroup.InUse" => Kind::InUse,
        "DryRunOperation" => Kind::WouldWork,
        _ if code.ends_with("LimitExceeded") => Kind::Quota,
        _ if code.ends_with(".Duplicate") => Kind::Duplicate,
        _ if server_error || code.starts_with("Idempotent") => Kind::Unanswered,
        _ => Kind::Refused,
    }
}

impl AwsError {
    pub fn new<E>(action: &'static str, error: &SdkError<E, HttpResponse>) -> AwsError
    where
        E: ProvideErrorMetadata + std::error::Error + 'static,
    {
        let server_error = error.raw_response().is_some_and(|raw| raw.status().is_server_error());
        let (code, kind) = match error.code() {
            Some(code) => (code, kind(code, server_error)),
            None => ("no answer (the network, or no credentials)", Kind::Unanswered),
        };
        if !matches!(kind, Kind::NotFound | Kind::InUse | Kind::Duplicate | Kind::WouldWork) {
            let cause = DisplayErrorContext(error).to_string();
            tracing::warn!(
                action,
                code,
                cause = error.message().unwrap_or(&cause),
                "EC2 call failed"
            );
        }
        AwsError { action, code: code.to_owned(), kind }
    }
}

impl From<AwsError> for RigError {
    fn from(error: AwsError) -> RigError {
        let wait = |what, seconds| RigError::Wait {
            reason: format!("{what} ({})", error.code),
            retry_after: Duration::from_secs(seconds),
        };
        match error.kind {
            Kind::NoCapacity => wait("EC2 has no capacity for the rig's instance type", 60),
            Kind::Quota => wait("the AWS account is at its EC2 quota", 30),
            Kind::Throttled => wait("EC2 is throttling requests", 15),
            Kind::Refused | Kind::Unsupported => {
                RigError::Refused(format!("{error}; the server's log has the details"))
            }
            _ => RigError::Failed(error.to_string()),
        }
    }
}

/// Repeats a call that got no answer, was throttled, or met one of `passing`.
pub async fn retry<T, E, F>(
    action: &'static str,
    passing: &[Kind],
    call: impl Fn() -> F,
) -> Result<T, AwsError>
where
    E: ProvideErrorMetadata + std::error::Error + 'static,
    F: Future<Output = Result<T, SdkError<E, HttpResponse>>>,
{
    let (began, mut pause, mut troubles, mut in_doubt) = (Instant::now(), FIRST_PAUSE, 0, false);
    loop {
        let mut error = match call().await {
            Ok(answer) => return Ok(answer),
            Err(error) => AwsError::new(action, &error),
        };
        in_doubt |= error.kind == Kind::Unanswered;
        let is_trouble = matches!(error.kind, Kind::Unanswered | Kind::Throttled);
        troubles += u32::from(is_trouble);
        let may_pass = match is_trouble {
            true => troubles < ATTEMPTS,
            false => passing.contains(&error.kind) && began.elapsed() < SPREADING,
        };
        if !may_pass {
            // These refusals say nothing of what became of an earlier attempt.
            if in_doubt && matches!(error.kind, Kind::Throttled | Kind::Refused) {
                error.kind = Kind::Unanswered;
            }
            return Err(error);
        }
        tokio::time::sleep(pause.mul_f64(rand::random_range(0.5..1.0))).await;
        pause = LONGEST_PAUSE.min(pause * 2);
    }
}

/// Turns an error of `kind` into no answer.
pub fn unless<T>(kind: Kind, result: Result<T, AwsError>) -> Result<Option<T>, AwsError> {
    match result {
        Err(error) if error.kind == kind => Ok(None),
        result => result.map(Some),
    }
}
