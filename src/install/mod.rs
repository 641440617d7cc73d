//! Getting an installation going: registering the App, and checking that all is well.

pub mod manifest;
