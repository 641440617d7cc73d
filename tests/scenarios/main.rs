//! Stories told through signed webhooks, real HTTP, Git, the store and the sandbox.

#[path = "../support/clock.rs"]
mod clock;
mod standin;
