//! The HTTP side of the server: the webhook, the API, the dashboard's pages and signing in.

pub mod api;
mod cookies;
mod error;
mod http;
mod metrics;
pub mod pages;
mod server;
mod sessions;
mod site;
mod visitor;
mod webhook;

pub use self::server::Server;
