//! Whether a failed request goes out again, and when.

use std::time::Duration;

use http::HeaderMap;
use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;

use super::failure::Failure;
use super::refusal::Cause;

const FIRST_WAIT: Duration = Duration::from_millis(500);
const MAX_BACK_OFF: Duration = Duration::from_secs(30);

/// Per-minute limits fit under this. A person would rather hear of a longer wait than sit it out.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(120);

/// Enough for a blip. More would only delay the news that the server is not running.
const CONNECT_RETRIES: u32 = 2;

/// The wait before the next attempt, when `retried` of `retries` are used. If there is to be none,
/// the error is what to add to the failure's explanation.
pub fn wait(failure: &Failure, retried: u32, retries: u32) -> Result<Duration, String> {
    let (allowed, asked) = match failure {
        Failure::Refused(refusal) if refusal.cause == Cause::Passing => {
            (retries, refusal.retry_after)
        }
        Failure::Unreachable { timed_out: false, .. } => (retries.min(CONNECT_RETRIES), None),
        Failure::Silent | Failure::Broken(_) | Failure::Unfinished | Failure::Garbled(_) => {
            (retries, None)
        }
        _ => return Err(String::new()),
    };
    // Jitter keeps runs that failed together from coming back together.
    let jitter: f64 = rand::random();
    match asked {
        Some(asked) if asked > MAX_RETRY_AFTER => Err(format!(
            "; it asks for a wait of {} s, and Bothy waits at most {} s",
            asked.as_secs(),
            MAX_RETRY_AFTER.as_secs()
        )),
        _ if allowed == 0 => Err(String::new()),
        _ if retried >= allowed => Err(format!(" (tried {} times)", retried + 1)),
        Some(asked) => Ok(asked.mul_f64(1.0 + jitter / 10.0)),
        None => {
            let full = FIRST_WAIT.saturating_mul(2u32.saturating_pow(retried)).min(MAX_BACK_OFF);
            Ok(full.mul_f64(1.0 - jitter / 2.0))
        }
    }
}

/// The wait that a response asks for: in milliseconds, in seconds or as a date.
pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = |name| headers.get(name)?.to_str().ok();
    let number = |name| text(name)?.parse::<f64>().ok().filter(|number| *number >= 0.0);
    let until_date = || {
        let date = DateTimeParser::new().parse_timestamp(text("retry-after")?).ok()?;
        Some(date.duration_since(Timestamp::now()).as_secs_f64().max(0.0))
    };
    let milliseconds = number("retry-after-ms").map(|ms| ms / 1000.0);
    let seconds = milliseconds.or_else(|| number("retry-after")).or_else(until_date)?;
    Some(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX))
}
