//! The `bencher` crate, which prints as libtest does but takes none of its options.

pub use super::libtest::read;
use super::select::{Command, Harness, Selection, Start};

pub const HARNESS: Harness = Harness::new(Start::Launcher(["cargo", "bench"]), select);

/// It takes one filter, which is any part of a name.
fn select(command: &mut Command, selection: &Selection<'_>) {
    if let [name] = selection.names {
        command.remove_rust_filters();
        command.add([name]);
    }
}
