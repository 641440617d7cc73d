//! What people read: a run file as a comment, or in a terminal.

pub mod text;
