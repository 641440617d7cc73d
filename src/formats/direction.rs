//! Which way is better, from a metric's unit or else its name. Every format asks here.

use super::scan::{byte_unit, pattern, time_unit};
use crate::model::{Better, is_rate};

/// None unless the words leave no doubt: a `score` or a `%` can be either.
pub fn direction(metric: &str, unit: &str) -> Option<Better> {
    of_label(unit).or_else(|| of_label(metric))
}

fn of_label(label: &str) -> Option<Better> {
    let label = pattern!(r"(\p{Ll})(\p{Lu}\p{Ll})").replace_all(label, "$1 $2");
    let mut parts = pattern!(r"/|(?i:[\s_-]per[\s_-])").splitn(&label, 2);
    let (what, per) = (parts.next()?, parts.next());
    let words = || what.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    let has = |kind: &regex::Regex| words().any(|word| kind.is_match(word));
    // Alone, `m`, `h`, `d` and `min` are as likely something else.
    let is_time = |word: &str| time_unit(word).is_some() && !["m", "h", "d", "min"].contains(&word);
    let is_wait =
        words().any(is_time) || has(pattern!("(?i)^(?:time|latency|duration|delay|pause|wait)s?$"));
    let is_fault = has(pattern!("(?i)^(?:error|err|failure|timeout|retry|retrie|drop)s?$"));
    let is_work = has(pattern!(
        "(?i)^(?:alloc|allocation|malloc|cycle|instruction|miss|misse|fault|syscall|gc|collection)s?$"
    ));
    let is_size =
        words().any(|word| byte_unit(word).is_some()) || has(pattern!("(?i)^(?:rss|heap|memory)$"));
    let is_gain = has(pattern!("(?i)^(?:throughput|bandwidth|speedup|accuracy|recall|ipc)$"));
    let is_doubtful = has(pattern!(
        "(?i)^(?:score|hit|ratio|free|saved|available|processed|success|successe|uptime|idle)s?$"
    ));
    let per = per.map(|per| per.trim().to_lowercase());
    if is_wait && !is_doubtful || is_fault {
        Some(Better::Lower)
    } else if is_rate(&label) || per.as_deref() == Some("cycle") {
        // Faster code also allocates and misses more often in a second.
        (!is_work).then_some(Better::Higher)
    } else if is_gain {
        Some(Better::Higher)
    } else {
        let is_each = matches!(per.as_deref(), Some("op" | "iter" | "iteration"));
        (!is_doubtful && (is_work || is_size || is_each)).then_some(Better::Lower)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rates_and_costs_are_known_however_they_are_spelt_and_nothing_else_is() {
        let higher = "ops/sec,lines/min,Rows / S,frames per second,FPS,kqps,Gbps,Gbit/s,IOPS,GFLOPS,\
            kHz,items_per_second,ItemsPerSecond,bytes/cycle,hits/s,speedup,B/ns";
        let lower = "ms/token,cycles/byte,B/row,p99-ns,lookups/op,peak RSS,cache_misses,errors/s,\
            total_bytes,AllocCount,latency";
        let unknown = ",%,score,ops,count,hits/op,allocs/s,free_bytes,m,points,compression ratio";
        for (labels, better) in
            [(higher, Some(Better::Higher)), (lower, Some(Better::Lower)), (unknown, None)]
        {
            for label in labels.split(',') {
                assert_eq!(
                    (direction("value", label), direction(label, "")),
                    (better, better),
                    "{label}"
                );
            }
        }
    }
}
