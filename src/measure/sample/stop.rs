//! Why a benchmark gets no more rounds.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StopReason {
    Settled,
    Failed,
    Rounds,
    Budget,
    Timeout,
    /// The run holds as many samples as can be stored.
    Full,
}
