//! `benchbot setup`: registers the GitHub App and writes the operator's files.

pub mod files;
mod register;

use std::path::PathBuf;
use std::process::ExitCode;

use anstream::println;
use anyhow::{Result, bail, ensure};
use url::Url;

use self::files::{CONFIG, Folder, SECRET};
use self::register::{AppSettings, Registration};
use crate::address::{below, http_url, is_loopback};
use crate::bot::codeowners::is_name;
use crate::github::manifest::App;
use crate::github::probe;
use crate::random::random_secret;

#[derive(clap::Args)]
pub struct Args {
    /// Where GitHub will reach this server, such as https://bench.example.org
    #[arg(long, value_name = "URL", value_parser = public_url)]
    public_url: Url,
    /// The organisation that owns the repositories [default: your own account]
    #[arg(long, value_parser = organisation)]
    org: Option<String>,
    /// Let other accounts install the App, and people outside the organisation sign in
    #[arg(long)]
    any_account: bool,
    /// The folder for the config, the key and the secrets
    #[arg(long, default_value = ".")]
    dir: PathBuf,
    /// The address of GitHub, or of your Enterprise Server
    #[arg(long, value_name = "URL", default_value = "https://github.com", value_parser = http_url)]
    web_url: Url,
    /// The address of its REST API [default: follows from --web-url]
    #[arg(long, value_name = "URL", value_parser = http_url)]
    api_url: Option<Url>,
    /// The loopback port for your browser's visit [default: any free one]
    #[arg(long)]
    port: Option<u16>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let folder = Folder::prepare(&args.dir)?;
    let settings = AppSettings {
        name: app_name(args.org.as_deref()),
        org: args.org,
        is_public: args.any_account,
        public_url: args.public_url,
        api_url: args.api_url.map_or_else(|| api_of(&args.web_url), Ok)?,
        web_url: args.web_url,
    };
    super::block_on(async {
        // GitHub gives the key only through its API, and only once.
        if let Err(error) = probe::time_at(settings.api_url.as_str()).await {
            let (url, fix) = (&settings.api_url, probe::advice(&error));
            bail!("cannot reach {url}, so no App was registered: {error:#}\nTo fix this, {fix}");
        }
        let flow = Registration::begin(&settings, args.port.unwrap_or(0)).await?;
        let port = flow.start.port().unwrap_or(80);
        println!("Open this page in a browser that is signed in to GitHub:\n\n  {}\n", flow.start);
        println!("If that browser is on another machine, first run this there:\n");
        println!("  ssh -L {port}:127.0.0.1:{port} THIS_HOST");
        flow.finish(|app| {
            let secret = app.webhook_secret.clone().unwrap_or_else(random_secret);
            folder.save(&settings, &app, &secret)?;
            next_steps(&settings, &app, &args.dir);
            Ok(ExitCode::SUCCESS)
        })
        .await
    })
}

fn next_steps(settings: &AppSettings, app: &App, dir: &std::path::Path) {
    let (config, secret) = (dir.join(CONFIG), dir.join(SECRET));
    let (config, secret) = (config.display(), secret.display());
    println!("\nRegistered App {} and wrote {config}. Next:\n", app.id);
    if app.webhook_secret.is_none() {
        println!(
            "  - Copy the text of {secret} into \"Webhook secret\" in the App's settings, or benchbot will reject every webhook"
        );
    }
    println!("  - Start it:   benchbot serve --config {config}");
    println!("  - Expose it:  have a reverse proxy pass {} to 127.0.0.1:8080", settings.public_url);
    println!("  - Install it: {}", below(&app.html_url, "installations/new"));
    println!("  - Check it:   benchbot doctor --config {config}");
}

/// Only a suggestion: names are unique across GitHub, and have at most 34 characters.
fn app_name(org: Option<&str>) -> String {
    format!("benchbot-{:.25}", org.unwrap_or(&random_secret()[..6]))
}

fn api_of(web: &Url) -> Result<Url> {
    match web.host_str() {
        Some(host) if host == "github.com" || host.ends_with(".ghe.com") => {
            Ok(format!("https://api.{host}").parse()?)
        }
        _ => Ok(below(web, "api/v3")),
    }
}

fn public_url(text: &str) -> Result<Url> {
    let url = http_url(text)?;
    ensure!(
        !is_loopback(&url),
        "GitHub cannot deliver webhooks to an address that only this machine can reach; give a public name or a tunnel's URL"
    );
    Ok(url)
}

fn organisation(text: &str) -> Result<String> {
    ensure!(is_name(text), "give the name as it is in the organisation's URL");
    Ok(text.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_api_is_found_from_the_web_address() {
        for (web, api) in [
            ("https://GitHub.com/", "https://api.github.com/"),
            ("https://acme.ghe.com", "https://api.acme.ghe.com/"),
            ("https://git.example.org", "https://git.example.org/api/v3"),
        ] {
            assert_eq!(api_of(&web.parse().unwrap()).unwrap().as_str(), api);
        }
    }
}
