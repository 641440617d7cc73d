//! The program that the tests run.

/// `BENCHBOT_UNDER_TEST` is the absolute path of another build of it, such as a release's.
pub const EXE: &str = match option_env!("BENCHBOT_UNDER_TEST") {
    Some(other) => other,
    None => env!("CARGO_BIN_EXE_benchbot"),
};
