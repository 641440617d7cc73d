//! The checks that what is measured is the real program.
//!
//! `own_code` sees that each side ran its own files, and `builds` says what to change where it did not,
//! or where a change rests on a kept build. `figures` tells whether a shortcut gives what the plain
//! command does.

pub mod builds;
pub mod figures;
pub mod own_code;

use crate::rig::{RigError, Stray};

/// Why measuring stopped before its end.
pub enum Interruption {
    Rig(RigError),
    /// This `[[benchmark]]` used files that are not its side's own.
    Strays(String, Vec<Stray>),
    /// A change was found, but a side's build is from an earlier job.
    Unconfirmed,
}

impl From<RigError> for Interruption {
    fn from(error: RigError) -> Self {
        Interruption::Rig(error)
    }
}
