//! Why a benchmark gets no more rounds.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StopReason {
    Settled,
    Failed,
    Rounds,
    Budget,
    /// The budget had no room for it, so it has no rounds.
    NoTime,
    Timeout,
    /// The run holds as many samples as can be stored.
    Full,
}
