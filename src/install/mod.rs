//! Getting an installation going: registering the App, and checking that all is well.

pub mod doctor;
pub mod files;
pub mod manifest;
pub mod register;
